//! `lib/pony/.ponypack/state.json`: which folders are ours, and the order in which they were active.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Prefix, PrefixError};
use crate::bundle::Inventory;
use crate::{checkpoint, os};

const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct State {
    format: u32,
    #[serde(default)]
    pub versions: BTreeSet<String>,
    /// Oldest first.
    #[serde(default)]
    pub history: Vec<String>,
    /// An uninstalled version whose files are not all gone yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaving: Option<String>,
}

impl State {
    /// A name is written before its folder appears, so only those whose folder exists count.
    pub fn read(prefix: &Prefix) -> Result<Self, PrefixError> {
        let path = prefix.private("state.json");
        let json = match fs_err::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            json => json?,
        };
        let mut state = serde_json::from_slice(&json).unwrap_or_else(|_| Self::recover(prefix));
        if state.format != FORMAT {
            return Err(PrefixError::State {
                path,
                problem: format!("it has format {}", state.format),
            });
        }
        state.versions.retain(|name| prefix.folder(name).is_dir());
        state
            .leaving
            .take_if(|name| Path::new(name).file_name().is_none_or(|last| last != &**name));
        state.history.retain(|name| state.versions.contains(name));
        Ok(state)
    }

    pub fn write(&self, prefix: &Prefix) -> io::Result<()> {
        checkpoint::reach("prefix.state")?;
        os::write_atomically(&prefix.private("state.json"), &serde_json::to_vec_pretty(self)?)
    }

    /// Without the file, a folder is ours if its inventory gives its name.
    fn recover(prefix: &Prefix) -> Self {
        let folders = fs_err::read_dir(prefix.folder("")).into_iter().flatten().flatten();
        let named = folders.filter_map(|folder| {
            Some(Inventory::read(&folder.path()).ok()?.name())
                .filter(|name| **name == folder.file_name())
        });
        Self {
            format: FORMAT,
            versions: named.collect(),
            history: prefix.active().into_iter().collect(),
            leaving: None,
        }
    }
}
