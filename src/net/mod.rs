//! HTTP and `file:` access, with bounded retries. Proxies and CA roots are the system's.

mod download;
pub mod login;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use hyper_util::client::proxy::matcher::Matcher;
use miette::Diagnostic;
use reqwest::StatusCode;
use reqwest::blocking::{Client, Request, RequestBuilder, Response};
use reqwest::header::{CONTENT_LENGTH, HeaderMap, RETRY_AFTER};
use thiserror::Error;
use url::{Host, Url};

pub use download::Download;

pub const USER_AGENT: &str = concat!("ponypack/", env!("CARGO_PKG_VERSION"));

/// Tries without progress before giving up.
const ATTEMPTS: u32 = 4;
/// In bytes a second.
const SLOWEST_UPLOAD: u64 = 50_000;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, Error, Diagnostic)]
pub enum NetError {
    #[error("{url} is needed, but the network is off")]
    #[diagnostic(help("run `ponypack fetch` while online, or drop `--offline`"))]
    Offline { url: String },
    #[error("{url} answered {status}")]
    Status { url: String, status: StatusCode },
    #[error("cannot reach {url}")]
    #[diagnostic(help(
        "check the connection; `HTTPS_PROXY`, `NO_PROXY` and `SSL_CERT_FILE` are honoured"
    ))]
    Request { url: String, source: reqwest::Error },
    #[error("cannot set up HTTP")]
    #[diagnostic(help(
        "install the system's CA certificates, or name a bundle in `SSL_CERT_FILE`"
    ))]
    Client(#[source] reqwest::Error),
    #[error("cannot read {url}")]
    Io { url: String, source: io::Error },
}

impl NetError {
    pub fn is_not_found(&self) -> bool {
        match self {
            Self::Status { status, .. } => *status == StatusCode::NOT_FOUND,
            Self::Io { source, .. } => source.kind() == io::ErrorKind::NotFound,
            _ => false,
        }
    }
}

/// A URL for messages and records: without the credentials that its user part or query may hold.
pub fn redacted(url: &Url) -> String {
    let mut shown = url.clone();
    let _ = shown.set_username("");
    let _ = shown.set_password(None);
    shown.set_query(None);
    shown.into()
}

/// `Url::to_file_path` alone would also take `http://localhost/x`.
pub fn local_path(url: &Url) -> Option<PathBuf> {
    url.to_file_path().ok().filter(|_| url.scheme() == "file")
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether a request stays on this machine: it is for loopback, and no proxy takes it.
pub fn is_local(url: &Url) -> bool {
    let is_direct = |uri| Matcher::from_system().intercept(&uri).is_none();
    is_loopback(url) && redacted(url).parse().is_ok_and(is_direct)
}

/// A URL as it is, or a path that `place` puts on this machine. A mistyped URL is no path.
pub fn location(text: &str, place: impl Fn(&str) -> PathBuf) -> io::Result<Url> {
    if text.contains("://") || text.starts_with("file:") {
        return Url::parse(text)
            .map_err(|error| io::Error::other(format!("a URL is malformed: {error}")));
    }
    let first = text.split('/').next().unwrap_or_default();
    let has_slipped = first.contains(':')
        || text
            .split_once("//")
            .is_some_and(|(word, _)| ["http", "https", "oci", "s3"].contains(&word));
    if has_slipped && !place(first).exists() && !Path::new(text).is_absolute() {
        // The text is left out, since it may hold a login.
        return Err(io::Error::other(
            "an address lacks the `://` of its scheme; start a URL as in `https://`, or a path with `./`",
        ));
    }
    Url::from_file_path(std::path::absolute(crate::os::expand_home(&place(text))?)?)
        .map_err(|()| io::Error::other(format!("`{text}` is not a path")))
}

#[derive(Debug)]
pub struct Net {
    offline: bool,
    stall: Duration,
    /// Made on first use, since loading CA roots costs more than a whole build with nothing to do.
    client: OnceLock<Client>,
}

impl Net {
    /// `stall` is how long a connection may stay silent.
    pub fn new(offline: bool, stall: Duration) -> Self {
        Self { offline, stall, client: OnceLock::new() }
    }

    pub fn stall(&self) -> Duration {
        self.stall
    }

    pub fn is_offline(&self) -> bool {
        self.offline
    }

    /// Sends a request, again after a failed connection, a 429 or a 5xx. Any status is returned.
    pub fn send(
        &self,
        url: &Url,
        request: impl Fn(&Client, Url) -> RequestBuilder,
    ) -> Result<Response, NetError> {
        if self.offline {
            return Err(NetError::Offline { url: redacted(url) });
        }
        let client = self.client()?;
        let outcome = retry(
            || client.execute(self.with_time_to_upload(request(client, url.clone()).build()?)),
            |outcome| match outcome {
                Ok(response) => {
                    is_passing(response.status()).then(|| retry_after(response).unwrap_or_default())
                }
                Err(error) => {
                    (!error.is_builder() && !error.is_redirect()).then_some(Duration::ZERO)
                }
            },
        );
        outcome
            .map_err(|error| NetError::Request { url: redacted(url), source: error.without_url() })
    }

    /// The client's timeout covers the whole of an upload, so it grows with the size.
    fn with_time_to_upload(&self, mut request: Request) -> Request {
        let size = request.headers().get(CONTENT_LENGTH);
        if let Some(size) = size.and_then(|size| size.to_str().ok()?.parse::<u64>().ok()) {
            *request.timeout_mut() = Some(self.stall + Duration::from_secs(size / SLOWEST_UPLOAD));
        }
        request
    }

    /// Reads a URL from `offset` on, reconnecting where it was cut.
    pub fn open(&self, url: &Url, offset: u64) -> Result<Download<'_>, NetError> {
        self.open_with(url, offset, HeaderMap::new())
    }

    pub fn open_with(
        &self,
        url: &Url,
        offset: u64,
        headers: HeaderMap,
    ) -> Result<Download<'_>, NetError> {
        Download::start(self, url, offset, headers)
    }

    /// Reads a small document whole, and refuses one of more than `limit` bytes.
    pub fn get(&self, url: &Url, limit: u64) -> Result<Vec<u8>, NetError> {
        use io::Read;
        let failed = |source| NetError::Io { url: redacted(url), source };
        let mut content = Vec::new();
        self.open(url, 0)?.take(limit + 1).read_to_end(&mut content).map_err(failed)?;
        if content.len() as u64 > limit {
            return Err(failed(io::Error::other(format!("it is larger than {limit} bytes"))));
        }
        Ok(content)
    }

    fn client(&self) -> Result<&Client, NetError> {
        static MAKING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _alone = MAKING.lock();
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        // Hashes are of the bytes as served, so nothing may be decoded on the way.
        let builder =
            Client::builder().user_agent(USER_AGENT).no_gzip().no_zstd().no_brotli().no_deflate();
        let client =
            builder.referer(false).timeout(self.stall).build().map_err(NetError::Client)?;
        Ok(self.client.get_or_init(|| client))
    }
}

/// Repeats `attempt` a few times at most, for as long as `again` gives the least time to wait.
pub fn retry<T>(mut attempt: impl FnMut() -> T, again: impl Fn(&T) -> Option<Duration>) -> T {
    for number in 1..ATTEMPTS {
        let outcome = attempt();
        let Some(least) = again(&outcome) else { return outcome };
        drop(outcome);
        std::thread::sleep(least.clamp(pause(number), LONGEST_PAUSE));
    }
    attempt()
}

fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
}

fn pause(attempt: u32) -> Duration {
    FIRST_PAUSE * 2u32.pow(attempt - 1)
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until_date =
        || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}
