//! Which caches a run asks, and whose signatures it takes.

use std::collections::BTreeSet;
use std::sync::Mutex;

use url::Url;

use super::{CacheError, credentials};
use crate::events::Reporter;
use crate::net::location;
use crate::project::{Project, ProjectError};
use crate::signing::PublicKey;

#[derive(Debug, Default)]
pub struct Settings {
    pub urls: Vec<Url>,
    /// The keys that the user trusts.
    pub keys: Vec<PublicKey>,
    /// The keys that only the manifest names. What they sign must not reach other projects through
    /// the shared store.
    pub manifest_keys: Vec<PublicKey>,
    /// The ids of the entries that this run has pulled so far.
    pub(super) pulled: Mutex<BTreeSet<String>>,
}

impl Settings {
    /// `urls` and `keys` are the user's, as typed, and come before the manifest's.
    pub fn new(
        urls: &[String],
        keys: &[String],
        project: &Project,
        reporter: &Reporter,
    ) -> Result<Self, CacheError> {
        // With no key left, a cache is refused, so an empty one weakens nothing here.
        let keys = keys.iter().filter(|key| !key.is_empty()).map(|key| PublicKey::load(key));
        let mut settings = Self { keys: keys.collect::<Result<_, _>>()?, ..Self::default() };
        for url in urls.iter().filter(|url| !url.is_empty()) {
            settings.urls.push(location(url, |path| path.into())?);
        }
        let (given, document) = (&project.manifest.cache, &project.document);
        for url in &given.urls {
            let located = document.location(url).map_err(ProjectError::from)?;
            settings.urls.push(without_stray_login(located, reporter));
        }
        for key in &given.trusted_keys {
            let help = Some("give the line that `ponypack key generate` printed".into());
            let mistake = |_| {
                ProjectError::from(document.mistake(
                    key.span(),
                    "this is not a minisign public key",
                    help,
                ))
            };
            settings.manifest_keys.push(key.get_ref().parse().map_err(mistake)?);
        }
        Ok(settings)
    }

    pub fn all_keys(&self) -> Vec<PublicKey> {
        [&self.keys[..], &self.manifest_keys].concat()
    }
}

/// A manifest may name any endpoint, which would then see the user's AWS key and session token.
/// So a bucket at one that is not the user's own is read as a web server's folder.
fn without_stray_login(url: Url, reporter: &Reporter) -> Url {
    let endpoint = url.query_pairs().find(|(name, _)| url.scheme() == "s3" && name == "endpoint");
    let Some(endpoint) = endpoint.and_then(|(_, endpoint)| Url::parse(&endpoint).ok()) else {
        return url;
    };
    let own = credentials::aws_endpoint().and_then(|own| Url::parse(&own).ok());
    if own.is_some_and(|own| own.origin() == endpoint.origin()) {
        return url;
    } else if credentials::aws().is_some() {
        let origin = endpoint.origin().ascii_serialization();
        reporter.note(format!("only the manifest names {origin}, so it is read without your AWS login; set `AWS_ENDPOINT_URL` to it to log in"));
    }
    let (root, bucket) =
        (endpoint.path().trim_end_matches('/'), url.host_str().unwrap_or_default());
    let mut plain = endpoint.clone();
    plain.set_path(&format!("{root}/{bucket}{}", url.path()));
    plain
}
