//! Finds an official release through GitHub's REST API, and the archive of it that runs on a host.

use reqwest::StatusCode;
use semver::{Op, Version, VersionReq};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::catalogue::{CATALOGUE, System};
use super::{Libc, PonycError};
use crate::net::{Net, NetError, redacted};
use crate::platform::Platform;
use crate::tree::Selection;

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 20;
const LISTING_LIMIT: u64 = 32 << 20;

#[derive(Debug, Deserialize)]
pub(super) struct Release {
    tag_name: String,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    prerelease: bool,
    assets: Vec<Asset>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Asset {
    pub name: String,
    pub browser_download_url: Url,
}

/// The one version that a requirement allows, if it is of that kind.
pub(super) fn exact(requirement: &VersionReq) -> Option<Version> {
    let [only] = &requirement.comparators[..] else { return None };
    let version =
        Version { pre: only.pre.clone(), ..Version::new(only.major, only.minor?, only.patch?) };
    (only.op == Op::Exact).then_some(version)
}

/// The newest release that has archives and meets `requirement`.
pub(super) fn find(
    net: &Net,
    releases: &Url,
    requirement: &VersionReq,
) -> Result<(Version, Release), PonycError> {
    let exact = exact(requirement);
    let mut found = Vec::new();
    if let Some(version) = &exact {
        let mut url = releases.clone();
        url.set_path(&format!("{}/tags/{version}", releases.path().trim_end_matches('/')));
        match get(net, &url) {
            Err(PonycError::Net(NetError::Status { status: StatusCode::NOT_FOUND, .. })) => {}
            release => found.push(release?),
        }
    } else {
        for page in 1..=MAX_PAGES {
            let mut url = releases.clone();
            url.query_pairs_mut()
                .append_pair("per_page", &PAGE_SIZE.to_string())
                .append_pair("page", &page.to_string());
            let listed: Vec<Release> = get(net, &url)?;
            let is_last = listed.len() < PAGE_SIZE;
            found.extend(listed.into_iter().filter(|release| !release.prerelease));
            if is_last {
                break;
            }
        }
    }
    let published =
        found.into_iter().filter(|release| !release.draft && !release.assets.is_empty());
    let mut published: Vec<(Version, Release)> =
        published.filter_map(|release| Some((release.tag_name.parse().ok()?, release))).collect();
    published.sort_by(|(first, _), (second, _)| second.cmp(first));
    let newest = published
        .first()
        .map(|(version, _)| format!("the newest is {version}; "))
        .unwrap_or_default();
    let wanted = published.into_iter().find(|(version, _)| requirement.matches(version));
    wanted.ok_or_else(|| PonycError::NoSuchRelease { requirement: requirement.to_string(), newest })
}

fn get<T: DeserializeOwned>(net: &Net, url: &Url) -> Result<T, PonycError> {
    serde_json::from_slice(&net.get(url, LISTING_LIMIT)?)
        .map_err(|source| PonycError::BadListing { url: redacted(url), source })
}

impl Release {
    /// Of the archives that run there, the one with the oldest C library: it serves the most
    /// machines that share a lock. `libc` is `None` where the host's is unknown.
    pub(super) fn archive_for(
        &self,
        version: &Version,
        host: &Platform,
        libc: Option<Libc>,
    ) -> Result<&Asset, PonycError> {
        let mut built: Vec<(&System, &Asset)> = Vec::new();
        for system in CATALOGUE.system.iter().filter(|system| {
            system.os == host.os
                && (system.libc == Some(Libc::Musl)) == host.name.ends_with("-musl")
        }) {
            for (word, _) in CATALOGUE.cpus.iter().filter(|(_, cpu)| **cpu == host.cpu) {
                let names = Selection::new(&[format!("ponyc-{word}-{}", system.name)], &[""; 0])?;
                let assets = self.assets.iter().filter(|asset| names.matches(&asset.name));
                built.extend(assets.min_by_key(|asset| &asset.name).map(|asset| (system, asset)));
            }
        }
        let runs = |system: &System| {
            system.libc.zip(libc).is_none_or(|(needed, present)| needed.is_met_by(present))
        };
        if let Some((_, asset)) = built.iter().find(|(system, _)| runs(system)) {
            return Ok(asset);
        }
        let nearest = built.first().and_then(|(system, _)| system.libc);
        Err(PonycError::NoReleaseForHost {
            version: version.to_string(),
            host: format!(
                "{} {}{}",
                host.cpu,
                host.os,
                libc.map(|libc| format!(" with {libc}")).unwrap_or_default()
            ),
            nearest: nearest.map(|libc| format!(": the nearest needs {libc}")).unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::binary::LibcVersion;

    fn choose(libc: Option<Libc>) -> Result<String, String> {
        let names = [
            "arm64-unknown-linux-ubuntu22.04.tar.gz",
            "x86-64-unknown-linux-ubuntu26.04.tar.gz",
            "x86-64-unknown-linux-ubuntu24.04.tar.gz.sha512",
            "x86-64-unknown-linux-ubuntu24.04.tar.gz",
            "x86-64-unknown-linux-alpine3.24.tar.gz",
            "x86-64-unknown-linux-alpine3.23.tar.gz",
            "x86-64-apple-darwin.tar.gz",
        ];
        let assets = names.map(|name| Asset {
            name: format!("ponyc-{name}"),
            browser_download_url: "http://localhost/".parse().unwrap(),
        });
        let release = Release {
            tag_name: String::new(),
            draft: false,
            prerelease: false,
            assets: assets.into(),
        };
        let chosen = release.archive_for(
            &Version::new(0, 69, 1),
            Platform::named(if libc == Some(Libc::Musl) {
                "x86_64-linux-musl"
            } else {
                "x86_64-linux-gnu"
            })
            .unwrap(),
            libc,
        );
        chosen
            .map(|asset| asset.name.replace("ponyc-x86-64-unknown-linux-", ""))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn an_archive_is_chosen_by_cpu_and_libc() {
        let glibc = |minor| Some(Libc::Glibc(LibcVersion(2, minor)));
        for libc in [glibc(39), glibc(44), None] {
            assert_eq!(choose(libc).unwrap(), "ubuntu24.04.tar.gz");
        }
        assert_eq!(choose(Some(Libc::Musl)).unwrap(), "alpine3.23.tar.gz");
        assert_eq!(
            choose(glibc(36)).unwrap_err(),
            "no official build of ponyc 0.69.1 runs on x86_64 linux with glibc 2.36: the nearest needs glibc 2.39"
        );
    }
}
