//! `ponypack.lock`: the exact files behind every request that a source makes by name.
//!
//! It holds no registry's address, and its order is fixed, so that diffs are small.

mod pins;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use pins::{LockError, Mode, Pins};

use crate::git::Commit;
use crate::project::{Document, Mistake};
use crate::tree::Digest;

const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Request {
    Conda { channel: String, subdir: String, specs: Vec<String>, dependencies: bool },
    Debian { arch: String, names: Vec<String> },
    Ponyc { requirement: String, host: String },
    Url { url: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// Its path within its conda channel, or the URL of a release of ponyc.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub sha256: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
}

/// A branch or a tag, by its full name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    pub repository: String,
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lock {
    pub pins: BTreeMap<Request, Vec<Package>>,
    pub commits: BTreeMap<Reference, Commit>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    #[serde(default)]
    pin: Vec<Pin>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    git: Vec<GitPin>,
}

#[derive(Serialize, Deserialize)]
struct GitPin {
    #[serde(flatten)]
    reference: Reference,
    commit: Commit,
}

#[derive(Serialize, Deserialize)]
struct Pin {
    #[serde(flatten)]
    request: Request,
    package: Vec<Package>,
}

impl Lock {
    pub fn parse(document: &Document) -> Result<Self, Box<Mistake>> {
        #[derive(Deserialize)]
        struct Header {
            format: toml::Spanned<u32>,
        }
        match document.parse::<File>() {
            Ok(file) if file.format == FORMAT => Ok(Self {
                pins: file.pin.into_iter().map(|pin| (pin.request, pin.package)).collect(),
                commits: file.git.into_iter().map(|pin| (pin.reference, pin.commit)).collect(),
            }),
            outcome => {
                let damaged = |mistake: Box<Mistake>| {
                    mistake.with_help(
                        "restore the file, or write it anew with `ponypack lock --update`",
                    )
                };
                let format = document.parse::<Header>().map_err(damaged)?.format;
                let message = format!("this ponypack reads lock files of format {FORMAT} only");
                let newer =
                    || document.mistake(format.span(), message, Some("upgrade ponypack".into()));
                Err(outcome
                    .err()
                    .filter(|_| *format.get_ref() == FORMAT)
                    .map_or_else(newer, damaged))
            }
        }
    }

    pub fn to_toml(&self) -> String {
        let pin = self
            .pins
            .iter()
            .map(|(request, package)| Pin { request: request.clone(), package: package.clone() })
            .collect();
        let git = self
            .commits
            .iter()
            .map(|(reference, commit)| GitPin { reference: reference.clone(), commit: *commit })
            .collect();
        let body = toml::to_string(&File { format: FORMAT, pin, git })
            .expect("a lock holds only strings and tables");
        format!("# Written by `ponypack lock`. Commit it; do not edit it.\n{body}")
    }
}

impl Request {
    /// A query may choose the file, and it may hold a credential, so only its hash is kept.
    pub fn url(url: &url::Url) -> Self {
        let query = url.query().map(|query| format!("?{}", Digest::of(query.as_bytes()).short()));
        Self::Url { url: crate::net::redacted(url) + &query.unwrap_or_default() }
    }
}

impl std::fmt::Display for Request {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Conda { channel, subdir, specs, .. } => {
                write!(formatter, "`{}` from {channel}/{subdir}", specs.join("`, `"))
            }
            Self::Debian { arch, names } => {
                write!(formatter, "`{}` from Debian for {arch}", names.join("`, `"))
            }
            Self::Ponyc { requirement, host } => {
                write!(formatter, "ponyc `{requirement}` for {host}")
            }
            Self::Url { url } => url.fmt(formatter),
        }
    }
}
