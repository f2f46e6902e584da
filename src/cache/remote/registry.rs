//! Authorised requests to one repository of an OCI registry.

use std::io::Read;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use url::Url;

use super::credentials::{self, Login};
use super::{CacheError, bad_url, is_loopback, read_document, successful};
use crate::net::{Net, NetError};

pub struct Registry<'a> {
    net: &'a Net,
    /// `https://HOST/v2/REPOSITORY/`
    base: Url,
    repository: String,
    authorization: Mutex<Option<HeaderValue>>,
}

impl<'a> Registry<'a> {
    /// As with Docker, a registry on this machine is spoken to without TLS.
    pub fn new(url: &Url, net: &'a Net) -> Result<Self, CacheError> {
        let repository = url.path().trim_matches('/').to_owned();
        let is_allowed = |letter: char| {
            letter.is_ascii_lowercase() || letter.is_ascii_digit() || "._-/".contains(letter)
        };
        if repository.is_empty() || !repository.chars().all(is_allowed) {
            return Err(bad_url(
                url,
                "it must end in a repository's name, in lower case and without a tag",
            ));
        } else if url.authority().contains('@') {
            return Err(bad_url(
                url,
                "a registry's login comes from `docker login`, not from the URL",
            ));
        }
        let with_scheme = |scheme| {
            Url::parse(&format!("{scheme}://{}/v2/{repository}/", url.authority()))
                .map_err(|error| bad_url(url, error))
        };
        let base = with_scheme(if is_loopback(&with_scheme("https")?) { "http" } else { "https" })?;
        Ok(Self { net, base, repository, authorization: Mutex::default() })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        url
    }

    /// Answers a challenge once, which also renews a token that has run out.
    pub fn send(
        &self,
        method: &Method,
        url: &Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, CacheError> {
        let attempt = || {
            self.net.send(url, |client, url| {
                fill(client.request(method.clone(), url.clone()).headers(self.headers(&url)))
            })
        };
        let response = attempt()?;
        // Only the registry itself may say where its login goes, not a host that it redirects to.
        if response.status() != StatusCode::UNAUTHORIZED
            || response.url().origin() != self.base.origin()
        {
            return Ok(response);
        }
        let challenge = response
            .headers()
            .get(WWW_AUTHENTICATE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        let is_write = !matches!(*method, Method::GET | Method::HEAD);
        *self.authorization() = self.answer(challenge, is_write)?;
        Ok(attempt()?)
    }

    pub fn open(&self, url: &Url) -> Result<impl Read + use<'a>, CacheError> {
        let attempt = || self.net.open_with(url, 0, self.headers(url));
        match attempt() {
            Err(NetError::Status { status: StatusCode::UNAUTHORIZED, .. }) => {
                self.send(&Method::HEAD, url, |request| request)?;
                Ok(attempt()?)
            }
            other => Ok(other?),
        }
    }

    /// An upload may be sent on to another host, which gets no login.
    fn headers(&self, url: &Url) -> HeaderMap {
        let authorization =
            self.authorization().clone().filter(|_| url.origin() == self.base.origin());
        authorization.map(|value| (AUTHORIZATION, value)).into_iter().collect()
    }

    fn authorization(&self) -> MutexGuard<'_, Option<HeaderValue>> {
        self.authorization.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, challenge: &str, is_write: bool) -> Result<Option<HeaderValue>, CacheError> {
        let basic =
            credentials::registry(self.base.authority()).and_then(|Login { user, password }| {
                secret(&format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            });
        if !challenge.to_ascii_lowercase().starts_with("bearer ") {
            return Ok(basic);
        }
        let realm = parameter(challenge, "realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm = realm
            .filter(|realm| {
                realm.scheme() == "https" || (is_loopback(realm) && is_loopback(&self.base))
            })
            .ok_or(CacheError::Protocol("the registry names no token service with TLS"))?;
        let scope = format!(
            "repository:{}:{}",
            self.repository,
            if is_write { "pull,push" } else { "pull" }
        );
        realm
            .query_pairs_mut()
            .append_pair("scope", &scope)
            .extend_pairs(parameter(challenge, "service").map(|name| ("service", name)));
        let headers: HeaderMap = basic.map(|value| (AUTHORIZATION, value)).into_iter().collect();
        let response = successful(
            self.net.send(&realm, |client, url| client.get(url).headers(headers.clone()))?,
            &realm,
        )?;
        let grant: Value = serde_json::from_slice(&read_document(response)?).unwrap_or_default();
        let token = grant["token"].as_str().or(grant["access_token"].as_str());
        Ok(secret(&format!(
            "Bearer {}",
            token.ok_or(CacheError::Protocol("the registry's token service gave no token"))?
        )))
    }
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    challenge.split_once(&format!("{name}=\""))?.1.split('"').next()
}
