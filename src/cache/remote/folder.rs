//! A cache in a folder, which any web server can publish as it is.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use url::Url;

use super::{Blob, CacheError, Entry, Remote, bad_url, blob_path, entry_path, read_document};
use crate::os;
use crate::tree::Digest;

pub struct Folder(PathBuf);

impl Folder {
    pub fn new(url: &Url) -> Result<Self, CacheError> {
        url.to_file_path().map(Self).map_err(|()| bad_url(url, "it names no local folder"))
    }

    fn put(&self, object: &str, content: &mut impl Read) -> Result<(), CacheError> {
        let path = self.0.join(object);
        let folder = path.with_file_name("");
        fs_err::create_dir_all(&folder)?;
        os::write_atomically_from(&path, content)?;
        Ok(os::sync_folder(&folder)?)
    }
}

impl Remote for Folder {
    fn entry(&self, name: &str) -> Result<Option<Vec<u8>>, CacheError> {
        match fs_err::File::open(self.0.join(entry_path(name))) {
            Err(_) if !self.0.is_dir() => Err(CacheError::NoFolder),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => Ok(Some(read_document(file?)?)),
        }
    }

    fn open_blob(&self, sha256: &Digest) -> Result<Box<dyn Read + '_>, CacheError> {
        Ok(Box::new(fs_err::File::open(self.0.join(blob_path(sha256)))?))
    }

    fn has_blob(&self, blob: &Blob) -> Result<bool, CacheError> {
        Ok(self
            .0
            .join(blob_path(&blob.sha256))
            .metadata()
            .is_ok_and(|found| found.len() == blob.size))
    }

    fn put_blob(&self, blob: &Blob, file: &Path) -> Result<(), CacheError> {
        self.put(&blob_path(&blob.sha256), &mut fs_err::File::open(file)?)
    }

    fn put_entry(&self, name: &str, mut sealed: &[u8], _: &Entry) -> Result<(), CacheError> {
        self.put(&entry_path(name), &mut sealed)
    }
}
