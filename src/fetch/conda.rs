//! conda channels by name, through the rattler crates. No other module uses them.

use std::error::Error;
use std::io;
use std::time::Duration;

use rattler_conda_types::{
    Channel, ChannelConfig, GenericVirtualPackage, MatchSpec, Matches, ParseStrictness,
    RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::{Gateway, GatewayError};
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use url::Url;

use super::Fetcher;
use crate::lock::Package;
use crate::net;
use crate::tree::Digest;

/// What a solve may assume of the system, by subdir. It is not asked, so that every machine
/// writes the same lock.
const VIRTUAL_PACKAGES: &str = include_str!("../../recipes/conda/virtual-packages.toml");

#[derive(Debug, thiserror::Error)]
#[error("no package matches `{0}`")]
pub(super) struct NoMatch(pub String);

impl Fetcher {
    pub(super) fn channel_url(&self, name: &str) -> io::Result<Url> {
        Ok(self.channel(name)?.base_url.into())
    }

    fn channel(&self, name: &str) -> io::Result<Channel> {
        let mut config = ChannelConfig::default_with_root_dir(self.store.home().into());
        if let Some(mirror) = &self.mirrors.conda {
            config.channel_alias = super::below(mirror, "");
        }
        Channel::from_str(name, &config).map_err(io::Error::other)
    }

    pub(super) fn resolve_conda(
        &self,
        channel: &str,
        subdir: &str,
        specs: &[String],
        dependencies: bool,
    ) -> Result<Vec<Package>, Box<dyn Error>> {
        let specs = specs
            .iter()
            .map(|spec| MatchSpec::from_str(spec, ParseStrictness::Lenient))
            .collect::<Result<Vec<_>, _>>()?;
        let client = reqwest::Client::builder()
            .user_agent(net::USER_AGENT)
            .read_timeout(self.net.stall())
            .build()?;
        let cache = self.store.indexes_folder().join("conda");
        fs_err::create_dir_all(&cache)?;
        // rattler writes a mirror's address there, with any login that it holds.
        crate::os::set_mode(&cache, 0o700)?;
        let subdirs = std::collections::BTreeSet::from([subdir.parse()?, Subdir::NoArch]);
        let (channel, runtime) = (self.channel(channel)?, tokio::runtime::Runtime::new()?);
        let ask = || {
            let gateway =
                Gateway::builder().with_client(client.clone()).with_cache_dir(&cache).finish();
            let query = gateway.query([channel.clone()], subdirs.iter().copied(), specs.clone());
            runtime.block_on(async { query.recursive(dependencies).await }).map_err(Box::new)
        };
        let may_pass = |outcome: &Result<_, Box<GatewayError>>| {
            outcome
                .as_ref()
                .is_err_and(|error| !matches!(**error, GatewayError::SubdirNotFoundError(_)))
        };
        let index =
            net::retry(ask, |outcome| may_pass(outcome).then_some(Duration::ZERO))?.repodata;
        let newest = |spec: &MatchSpec| {
            let records = index.iter().flat_map(|part| part.iter());
            let found = records.filter(|record| spec.matches(*record)).max();
            found.cloned().ok_or_else(|| NoMatch(spec.to_string()))
        };
        let mut records = specs.iter().map(newest).collect::<Result<Vec<_>, _>>()?;
        if dependencies {
            let task = SolverTask {
                specs,
                virtual_packages: virtual_packages(subdir)?,
                ..SolverTask::from_iter(&index)
            };
            records = resolvo::Solver.solve(task)?.records;
        }
        records.sort();
        records.into_iter().map(package).collect()
    }
}

fn virtual_packages(subdir: &str) -> Result<Vec<GenericVirtualPackage>, Box<dyn Error>> {
    let table: std::collections::BTreeMap<String, std::collections::BTreeMap<String, String>> =
        toml::from_str(VIRTUAL_PACKAGES)?;
    let assumed = table.get(subdir).into_iter().flatten();
    assumed
        .map(|(name, version)| {
            Ok(GenericVirtualPackage {
                name: name.parse()?,
                version: version.parse()?,
                build_string: "0".parse()?,
            })
        })
        .collect()
}

fn package(found: RepoDataRecord) -> Result<Package, Box<dyn Error>> {
    let record = found.package_record;
    let file = format!("{}/{}", record.subdir, found.identifier);
    let sha256 = Digest(
        record.sha256.ok_or_else(|| format!("the channel gives no SHA-256 for `{file}`"))?.into(),
    );
    Ok(Package {
        name: record.name.as_normalized().into(),
        version: record.version.to_string(),
        file: Some(file),
        sha256,
        license: record.license,
    })
}
