//! Other machines that a long build may hand its compiles to.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU16;
use std::str::FromStr;
use std::{fmt, io};

use super::BuildError;

/// A machine that takes compiles: `HOST[:PORT][/JOBS]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Worker {
    host: String,
    port: u16,
    jobs: NonZeroU16,
}

impl Worker {
    const DEFAULT_PORT: u16 = 3632;
    const DEFAULT_JOBS: &str = "4";

    /// `ADDRESS:PORT/JOBS`, as a script is given it.
    pub(super) fn resolved(&self) -> Result<String, BuildError> {
        Ok(format!("{}/{}", self.address()?, self.jobs))
    }

    /// The sandbox has no resolver, so a name is looked up outside it.
    fn address(&self) -> Result<SocketAddr, BuildError> {
        let found = (self.host.trim_matches(['[', ']']), self.port).to_socket_addrs();
        found
            .and_then(|addresses| addresses.min().ok_or(io::ErrorKind::NotFound.into()))
            .map_err(|source| BuildError::Worker { worker: self.to_string(), source })
    }
}

impl FromStr for Worker {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (place, jobs) = text.split_once('/').unwrap_or((text, Self::DEFAULT_JOBS));
            let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
                Some((host, port)) => (host, port.parse().ok()?),
                None => (place, Self::DEFAULT_PORT),
            };
            url::Host::parse(host).ok()?;
            Some(Self { host: host.into(), port, jobs: jobs.parse().ok()? })
        };
        parse().ok_or_else(|| "a worker is HOST[:PORT][/JOBS], such as `builder:3632/16`".into())
    }
}

impl fmt::Display for Worker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}/{}", self.host, self.port, self.jobs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_are_read_with_defaults() {
        let read = |text: &str| text.parse::<Worker>().map(|worker| worker.to_string()).ok();
        assert_eq!(read("builder").as_deref(), Some("builder:3632/4"));
        assert_eq!(read("127.0.0.1:9/16").as_deref(), Some("127.0.0.1:9/16"));
        assert_eq!(read("[::1]/2").as_deref(), Some("[::1]:3632/2"));
        for bad in ["", "a b", "user@host", "host:x", "host/0", "::1"] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}
