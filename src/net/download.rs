use std::io::{self, Read, Seek, SeekFrom};

use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use reqwest::header::{CONTENT_RANGE, HeaderMap, HeaderValue, RANGE, WWW_AUTHENTICATE};
use url::Url;

use super::login::{self, Login};
use super::{ATTEMPTS, Net, NetError, pause, redacted};

/// How many hosts in one chain of redirects may each ask for a login.
const MOST_LOGINS: usize = 4;

/// The bytes of a URL. A cut or stalled connection is taken up again where it stopped.
pub struct Download<'a> {
    net: &'a Net,
    url: Url,
    headers: HeaderMap,
    body: Box<dyn Read + Send>,
    position: u64,
    size: Option<u64>,
}

impl<'a> Download<'a> {
    pub(super) fn start(
        net: &'a Net,
        url: &Url,
        offset: u64,
        headers: HeaderMap,
    ) -> Result<Self, NetError> {
        let mut download = Self {
            net,
            url: url.clone(),
            headers,
            body: Box::new(io::empty()),
            position: offset,
            size: None,
        };
        download.connect()?;
        Ok(download)
    }

    /// The size of the whole file, where the server gives it.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    fn connect(&mut self) -> Result<(), NetError> {
        let failed = |source| NetError::Io { url: redacted(&self.url), source };
        if self.url.scheme() == "file" {
            let path = self
                .url
                .to_file_path()
                .map_err(|()| failed(io::Error::other("it names no local file")))?;
            let mut file = std::fs::File::open(path).map_err(failed)?;
            let metadata = file.metadata().map_err(failed)?;
            if metadata.is_dir() {
                return Err(failed(io::Error::other("it is a folder, not a file")));
            }
            self.size = Some(metadata.len());
            file.seek(SeekFrom::Start(self.position)).map_err(failed)?;
            self.body = Box::new(file);
            return Ok(());
        }
        let position = self.position;
        let mut response = self.get_from(position)?;
        let range = response.headers().get(CONTENT_RANGE).and_then(|value| value.to_str().ok());
        let resumed = response.status() == StatusCode::PARTIAL_CONTENT
            && range.is_some_and(|range| range.starts_with(&format!("bytes {position}-")));
        if resumed {
            self.size = range.and_then(|range| range.rsplit_once('/')?.1.parse().ok());
        } else {
            if matches!(
                response.status(),
                StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE
            ) {
                response = self.get_from(0)?;
            }
            if response.status() != StatusCode::OK {
                return Err(NetError::Status {
                    url: redacted(&self.url),
                    status: response.status(),
                });
            }
            self.size = response.content_length();
            // The server starts over, so pass over what was already delivered.
            io::copy(&mut (&mut response).take(position), &mut io::sink()).map_err(failed)?;
        }
        self.body = Box::new(response);
        Ok(())
    }

    /// A host that asks for a login gets its own from `.netrc`, never the headers meant for another.
    fn get_from(&self, position: u64) -> Result<Response, NetError> {
        let get = |client: &Client, url| match position {
            0 => client.get(url),
            _ => client.get(url).header(RANGE, format!("bytes={position}-")),
        };
        let mut response = self
            .net
            .send(&self.url, |client, url| get(client, url).headers(self.headers.clone()))?;
        let mut answered = Vec::new();
        while let Some(Login { user, password }) = login_asked_for(&response)
            && !answered.contains(&response.url().origin())
            && answered.len() < MOST_LOGINS
        {
            let asker = response.url().clone();
            answered.push(asker.origin());
            // Errors name the URL that was asked for: one that it redirects to may hold a secret.
            response = self.net.send(&self.url, |client, _| {
                get(client, asker.clone()).basic_auth(&user, Some(&password))
            })?;
        }
        Ok(response)
    }
}

/// A host that wants a token, as a registry does, is left to the caller.
fn login_asked_for(response: &Response) -> Option<Login> {
    let challenge = response.headers().get(WWW_AUTHENTICATE).map(HeaderValue::as_bytes);
    let wants_token =
        challenge.is_some_and(|text| text.to_ascii_lowercase().starts_with(b"bearer"));
    (response.status() == StatusCode::UNAUTHORIZED && !wants_token)
        .then(|| login::netrc(response.url()))?
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut attempt = 0;
        loop {
            let cause = match self.body.read(buffer) {
                Ok(0)
                    if !buffer.is_empty() && self.size.is_some_and(|size| self.position < size) =>
                {
                    io::ErrorKind::UnexpectedEof.into()
                }
                Ok(count) => {
                    self.position += count as u64;
                    return Ok(count);
                }
                Err(error) => error,
            };
            attempt += 1;
            if attempt == ATTEMPTS {
                // The cause is reduced to its kind, since its text can hold the whole URL.
                let (url, position, kind) = (redacted(&self.url), self.position, cause.kind());
                return Err(io::Error::other(format!(
                    "{url} was cut or stalled {ATTEMPTS} times at byte {position} ({kind})"
                )));
            }
            std::thread::sleep(pause(attempt) / 4);
            self.connect().map_err(io::Error::other)?;
        }
    }
}
