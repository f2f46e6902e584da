//! A cache with a folder's layout behind `GET`, `HEAD` and `PUT`: a web server, or an S3 bucket.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use reqwest::blocking::RequestBuilder;
use reqwest::{Method, StatusCode};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use url::Url;

use super::{
    Blob, CacheError, Entry, Remote, bad_url, blob_path, credentials, entry_path, holds, if_found,
    read_document, stored, with_body, with_file,
};
use crate::net::{Net, NetError, login};
use crate::tree::Digest;

/// Long enough to resume a slow download with the same URL.
const SIGNED_FOR: Duration = Duration::from_secs(3600);

pub struct Web<'a> {
    net: &'a Net,
    place: Place,
}

enum Place {
    /// Any login is in the URL, from which the client makes a header for that host alone.
    Plain(Url),
    /// The signature is in the query, which no redirect carries on.
    S3 { bucket: Bucket, prefix: String, credentials: Option<Credentials> },
}

impl<'a> Web<'a> {
    pub fn plain(url: &Url, net: &'a Net) -> Self {
        let mut base = url.clone();
        if base.username().is_empty()
            && let Some(login) = login::netrc(url)
        {
            // A literal `%` would be read as the start of an escape.
            let _ = base.set_username(&login.user.replace('%', "%25"));
            let _ = base.set_password(Some(&login.password.replace('%', "%25")));
        }
        Self { net, place: Place::Plain(base) }
    }

    /// `s3://BUCKET/PREFIX`, with `region` and `endpoint` in the query or in AWS's own settings.
    pub fn s3(url: &Url, net: &'a Net) -> Result<Self, CacheError> {
        if let Some((name, _)) =
            url.query_pairs().find(|(name, _)| name != "region" && name != "endpoint")
        {
            return Err(bad_url(url, format!("`{name}` is not `region` or `endpoint`")));
        } else if url.authority().contains('@') {
            return Err(bad_url(
                url,
                "a bucket's login comes from the `AWS_*` variables or `~/.aws`, not from the URL",
            ));
        }
        let option = |wanted: &str| {
            url.query_pairs().find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
        };
        let name = url.host_str().ok_or_else(|| bad_url(url, "it names no bucket"))?;
        let region =
            option("region").or_else(credentials::aws_region).unwrap_or_else(|| "us-east-1".into());
        if !region.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter)) {
            return Err(bad_url(url, format!("`{region}` is not the name of a region")));
        }
        let own_endpoint = option("endpoint").or_else(credentials::aws_endpoint);
        // A dot in the bucket's name would not match Amazon's wildcard certificate.
        let style = if own_endpoint.is_some() || name.contains('.') {
            UrlStyle::Path
        } else {
            UrlStyle::VirtualHost
        };
        let endpoint = own_endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
        let endpoint = format!("{}/", endpoint.trim_end_matches('/')).parse();
        let endpoint = endpoint
            .map_err(|error| bad_url(url, format!("its endpoint is not a URL: {error}")))?;
        let bucket = Bucket::new(endpoint, style, name.to_owned(), region)
            .map_err(|error| bad_url(url, error))?;
        let prefix = percent_encoding::percent_decode_str(url.path())
            .decode_utf8_lossy()
            .trim_matches('/')
            .to_owned();
        Ok(Self { net, place: Place::S3 { bucket, prefix, credentials: credentials::aws() } })
    }

    fn url(&self, method: &Method, object: &str) -> Url {
        match &self.place {
            Place::Plain(base) => {
                let mut url = base.clone();
                url.set_path(&format!("{}/{object}", base.path().trim_end_matches('/')));
                url
            }
            Place::S3 { bucket, prefix, credentials } => {
                let object = format!("{prefix}/{object}");
                let (object, credentials) = (object.trim_start_matches('/'), credentials.as_ref());
                match *method {
                    Method::HEAD => bucket.head_object(credentials, object).sign(SIGNED_FOR),
                    Method::PUT => bucket.put_object(credentials, object).sign(SIGNED_FOR),
                    _ => bucket.get_object(credentials, object).sign(SIGNED_FOR),
                }
            }
        }
    }

    fn get(&self, object: &str) -> Result<impl Read + use<'a>, CacheError> {
        self.net.open(&self.url(&Method::GET, object), 0).map_err(|error| match error {
            NetError::Status { status: StatusCode::MOVED_PERMANENTLY | StatusCode::BAD_REQUEST, .. }
                if matches!(self.place, Place::S3 { .. }) =>
            {
                CacheError::Protocol("S3 refused the request, as it does for a bucket in another region (add `?region=NAME`) and for an expired session token")
            }
            error => error.into(),
        })
    }

    fn put(
        &self,
        object: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<(), CacheError> {
        let url = self.url(&Method::PUT, object);
        let response = self.net.send(&url, |client, url| fill(client.put(url)))?;
        stored(response, &url, &url)
    }
}

impl Remote for Web<'_> {
    fn entry(&self, name: &str) -> Result<Option<Vec<u8>>, CacheError> {
        Ok(if_found(self.get(&entry_path(name)))?.map(read_document).transpose()?)
    }

    fn open_blob(&self, sha256: &Digest) -> Result<Box<dyn Read + '_>, CacheError> {
        Ok(Box::new(self.get(&blob_path(sha256))?))
    }

    fn has_blob(&self, blob: &Blob) -> Result<bool, CacheError> {
        let url = self.url(&Method::HEAD, &blob_path(&blob.sha256));
        holds(self.net.send(&url, |client, url| client.head(url))?, &url, blob)
    }

    fn put_blob(&self, blob: &Blob, file: &Path) -> Result<(), CacheError> {
        self.put(&blob_path(&blob.sha256), |request| with_file(request, file, blob.size))
    }

    fn put_entry(&self, name: &str, sealed: &[u8], _: &Entry) -> Result<(), CacheError> {
        self.put(&entry_path(name), |request| {
            with_body(request, sealed.to_vec(), sealed.len() as u64)
        })
    }
}
