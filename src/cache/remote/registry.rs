//! Authorised requests to one repository of an OCI registry.

use std::io::Read;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use http_auth::ChallengeParser;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use url::Url;

use super::{CacheError, bad_url, credentials, read_document, successful};
use crate::net::login::Login;
use crate::net::{Net, NetError, is_local, is_loopback};

pub struct Registry<'a> {
    net: &'a Net,
    /// `https://HOST/v2/REPOSITORY/`
    base: Url,
    repository: String,
    grant: Mutex<Grant>,
}

#[derive(Default)]
struct Grant {
    authorization: Option<HeaderValue>,
    is_for_push: bool,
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
        let host = url.authority();
        let with_scheme = |scheme| {
            Url::parse(&format!("{scheme}://{host}/v2/{repository}/"))
                .map_err(|error| bad_url(url, error))
        };
        let base = match with_scheme("http")? {
            plain if is_local(&plain) => plain,
            plain if is_loopback(&plain) => {
                return Err(bad_url(
                    url,
                    "`HTTP_PROXY` would see its login; add its host to `NO_PROXY`",
                ));
            }
            _ => with_scheme("https")?,
        };
        Ok(Self { net, base, repository, grant: Mutex::default() })
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        url
    }

    /// From now on every token allows a push, also one that a `HEAD` renews: the threads share it,
    /// and some registries show a repository that is not there yet to no other token.
    pub fn begin_push(&self) {
        let mut grant = self.grant();
        if !grant.is_for_push {
            *grant = Grant { authorization: None, is_for_push: true };
        }
    }

    /// Whether the token service has let us in.
    pub fn has_token(&self) -> bool {
        self.grant()
            .authorization
            .as_ref()
            .is_some_and(|value| value.as_bytes().starts_with(b"Bearer "))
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
        let authorization = self.answer(challenge)?;
        self.grant().authorization = authorization;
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
            self.grant().authorization.clone().filter(|_| url.origin() == self.base.origin());
        authorization.map(|value| (AUTHORIZATION, value)).into_iter().collect()
    }

    fn grant(&self) -> MutexGuard<'_, Grant> {
        self.grant.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, challenges: &str) -> Result<Option<HeaderValue>, CacheError> {
        let basic =
            credentials::registry(self.base.authority()).and_then(|Login { user, password }| {
                secret(&format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            });
        let mut challenges = ChallengeParser::new(challenges).map_while(Result::ok);
        let Some(bearer) = challenges.find(|one| one.scheme.eq_ignore_ascii_case("bearer")) else {
            return Ok(basic);
        };
        let parameter = |wanted| {
            let found = bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm
            .filter(|realm| realm.scheme() == "https" || (is_local(realm) && is_local(&self.base)))
            .ok_or(CacheError::Protocol("the registry names no token service with TLS"))?;
        let scope = format!(
            "repository:{}:{}",
            self.repository,
            if self.grant().is_for_push { "pull,push" } else { "pull" }
        );
        realm
            .query_pairs_mut()
            .append_pair("scope", &scope)
            .extend_pairs(parameter("service").map(|name| ("service", name)));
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
