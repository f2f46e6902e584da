//! Gets one file by its SHA-256 from the first origin that has it.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use sha2::{Digest as _, Sha256};

use super::{FetchError, Fetcher, unavailable};
use crate::events::{Task, Unit};
use crate::plan::{Item, Origin};
use crate::store::FileLock;
use crate::store::upkeep::DOWNLOADS_LEASE;
use crate::tree::Digest;
use crate::{checkpoint, os};

const BUFFER_SIZE: usize = 256 << 10;
const SIZE_LIMIT: u64 = 16 << 30;

/// Reads an archive as it arrives, and says whether that went well.
pub type Consumer<'a> = Box<dyn FnOnce(&mut dyn Read) -> bool + 'a>;

pub(super) struct Obtained {
    pub origin: String,
    /// Whether the consumer succeeded, and on the right bytes.
    pub streamed: bool,
}

impl Fetcher {
    /// Leaves the item's file among the downloads. `consumer` sees the first stream only.
    pub(super) fn obtain(
        &self,
        item: &Item,
        mut consumer: Option<Consumer<'_>>,
    ) -> Result<Obtained, FetchError> {
        let (name, wanted) = (&item.input.name, item.input.pin.digest());
        let _lock = FileLock::exclusive(
            &self.store.lock_path(&format!("{wanted}.download")),
            name,
            &self.reporter,
        )?;
        let path = self.download_path(wanted);
        if path.exists() {
            let (got, streamed) = pump(
                &mut fs_err::File::open(&path)?,
                &mut io::sink(),
                Sha256::new(),
                consumer.take(),
                |_| (),
            )?;
            if got == wanted {
                return Ok(Obtained { origin: "an earlier download".into(), streamed });
            }
            fs_err::remove_file(&path)?;
        }
        let task = self.reporter.task("downloading", name);
        let partial = path.with_extension("part");
        let mut attempts = Vec::new();
        for origin in self.mirrored(wanted).chain(item.origins.iter().cloned()) {
            let mut attempt = || {
                let resumed = partial.exists();
                let mut outcome = self.transfer(&origin, &partial, &mut consumer, &task)?;
                if resumed && outcome.0 != wanted {
                    fs_err::remove_file(&partial)?;
                    outcome = self.transfer(&origin, &partial, &mut consumer, &task)?;
                }
                let (got, streamed) = outcome;
                if got != wanted {
                    fs_err::remove_file(&partial)?;
                    return Err(FetchError::Mismatch {
                        origin: origin.to_string(),
                        kind: "SHA-256",
                        wanted,
                        got,
                    });
                }
                Ok(streamed)
            };
            match attempt() {
                Ok(streamed) => {
                    checkpoint::reach("download.rename")?;
                    os::rename(&partial, &path)?;
                    return Ok(Obtained { origin: origin.to_string(), streamed });
                }
                Err(error) => attempts.push(error),
            }
        }
        Err(unavailable(name, attempts))
    }

    /// Downloads whatever an origin serves, and keeps it under its SHA-256.
    pub fn download_unpinned(
        &self,
        name: &str,
        origin: &Origin,
        mut consumer: Option<Consumer<'_>>,
    ) -> Result<Digest, FetchError> {
        let _lease = self.store.lease(DOWNLOADS_LEASE)?;
        let task = self.reporter.task("downloading", name);
        let slot = Digest::of(origin.to_string().as_bytes());
        let _lock = FileLock::exclusive(
            &self.store.lock_path(&format!("{slot}.download")),
            name,
            &self.reporter,
        )?;
        let partial = self.download_path(slot).with_extension("part");
        // With no hash to check, nothing would show that a resumed file had changed meanwhile.
        os::remove_all(&partial)?;
        let (sha256, _) = self.transfer(origin, &partial, &mut consumer, &task)?;
        os::rename(&partial, &self.download_path(sha256))?;
        Ok(sha256)
    }

    /// Completes `partial` from an origin, and hashes the whole of it.
    fn transfer(
        &self,
        origin: &Origin,
        partial: &Path,
        consumer: &mut Option<Consumer<'_>>,
        task: &Task,
    ) -> Result<(Digest, bool), FetchError> {
        let url = match origin {
            Origin::Url(url) => url.clone(),
            Origin::Conda { channel, file } => super::below(&self.channel_url(channel)?, file),
            Origin::Git(_) => unreachable!("a commit is no file to download"),
            Origin::Debian { .. } | Origin::DebianSource { .. } => {
                self.download_with_apt(origin, partial)?;
                return Ok(pump(
                    &mut fs_err::File::open(partial)?,
                    &mut io::sink(),
                    Sha256::new(),
                    consumer.take(),
                    |_| (),
                )?);
            }
        };
        let offset = fs_err::metadata(partial).map_or(0, |metadata| metadata.len());
        let mut download = self.net.open(&url, offset)?;
        let mut file =
            fs_err::OpenOptions::new().read(true).append(true).create(true).open(partial)?;
        let mut so_far = Tee {
            source: &mut file,
            copy: &mut io::sink(),
            hasher: Sha256::new(),
            count: 0,
            progress: |_| (),
            failure: None,
        };
        io::copy(&mut so_far, &mut io::sink())?;
        let (hasher, size) = (so_far.hasher, download.size());
        let consumer = if offset == 0 { consumer.take() } else { None };
        Ok(pump(&mut download, &mut file, hasher, consumer, |count| {
            task.progress(offset + count, size, Unit::Bytes)
        })?)
    }
}

/// Reads `source` to its end through the hash, into `copy` and past the consumer.
fn pump(
    source: &mut dyn Read,
    copy: &mut dyn Write,
    hasher: Sha256,
    consumer: Option<Consumer<'_>>,
    progress: impl Fn(u64),
) -> io::Result<(Digest, bool)> {
    let mut stream = BufReader::with_capacity(
        BUFFER_SIZE,
        Tee { source, copy, hasher, count: 0, progress, failure: None },
    );
    let streamed = consumer.is_some_and(|consumer| consumer(&mut stream));
    let drained = io::copy(&mut stream, &mut io::sink());
    let tee = stream.into_inner();
    tee.failure.map_or(drained, Err)?;
    Ok((Digest(tee.hasher.finalize().into()), streamed))
}

struct Tee<'a, Progress> {
    source: &'a mut dyn Read,
    copy: &'a mut dyn Write,
    hasher: Sha256,
    count: u64,
    progress: Progress,
    /// Kept here, since a consumer would take it for a fault of the archive.
    failure: Option<io::Error>,
}

impl<Progress: Fn(u64)> Tee<'_, Progress> {
    fn pass(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.count += count as u64;
        if self.count > SIZE_LIMIT {
            return Err(io::Error::other(format!(
                "the download is past the limit of {SIZE_LIMIT} bytes"
            )));
        }
        self.copy.write_all(&buffer[..count])?;
        self.hasher.update(&buffer[..count]);
        (self.progress)(self.count);
        Ok(count)
    }
}

impl<Progress: Fn(u64)> Read for Tee<'_, Progress> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_none() {
            match self.pass(buffer) {
                Ok(count) => return Ok(count),
                Err(error) => self.failure = Some(error),
            }
        }
        Err(io::Error::other("the transfer failed"))
    }
}
