//! Puts a bundle into a prefix, or mends the copy that is there.

use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::activate::has_compiler;
use super::{Locked, PrefixError};
use crate::bundle::Inventory;
use crate::events::bullets;
use crate::store::Entry;
use crate::tree::{Access, Difference, Digest, Selection, Tree};
use crate::{checkpoint, os};

#[derive(Debug, Serialize)]
pub struct Installed {
    pub name: String,
    pub path: PathBuf,
    pub active: bool,
    /// How many files were written.
    pub written: usize,
}

impl Locked<'_> {
    /// A path beside the installed versions, not yet existing, at which to unpack a bundle.
    pub fn incoming(&self) -> io::Result<PathBuf> {
        os::create_public_folders(&self.prefix.private("staging"))?;
        Ok(self.prefix.private("staging/incoming"))
    }

    /// Installs and activates the bundle in `source`: a copy of it, or itself if it is `incoming`
    /// and so already checked against its inventory.
    pub fn install(&mut self, source: &Path) -> Result<Installed, PrefixError> {
        let (prefix, inventory) = (self.prefix, Inventory::read(source)?);
        let name = inventory.name();
        let path = prefix.folder(&name);
        prefix.check_place()?;
        prefix.check_host(&inventory.description)?;
        prefix.check_links(source)?;
        let written = if self.state.versions.contains(&name) {
            self.mend(&name, source, &inventory.tree)?.len()
        } else if path.symlink_metadata().is_ok() {
            return Err(PrefixError::NotOurs { path });
        } else {
            self.add(&name, source, &inventory.tree)?;
            inventory.tree.nodes.len()
        };
        let kept = prefix
            .active()
            .filter(|active| has_compiler(&prefix.folder(active)) && !has_compiler(&path));
        match &kept {
            Some(active) => prefix.reporter.note(format!("`{active}` stays active, since `{name}` has no compiler; `ponypack switch {name}` changes that")),
            None => self.promote(&name)?,
        }
        if prefix.active_compiler().is_none() {
            prefix.reporter.note(format!("`{name}` has no compiler; `--ponyc` names one"));
        }
        Ok(Installed { name, path, active: kept.is_none(), written })
    }

    /// Mends every installed version from the bundle that `supply` finds for its name, and
    /// tells `mended` what was wrong with each. One that is past mending stops none of the others.
    pub fn repair(
        &mut self,
        supply: impl Fn(&str) -> Option<Entry>,
        mut mended: impl FnMut(&str, &str),
    ) -> Result<(), PrefixError> {
        let mut outcome = Ok(());
        for name in &self.state.versions {
            os::remove_all(&self.stamp_path(name))?;
            let folder = self.prefix.folder(name);
            let problems = match Inventory::read(&folder) {
                Ok(inventory) => bullets(&damage(&inventory.tree, &folder)?),
                Err(error) => format!("- {error}"),
            };
            if !problems.is_empty() {
                let Some(source) = supply(name) else {
                    let lost = PrefixError::Irreparable { name: name.clone(), problems };
                    outcome = outcome.and(Err(lost));
                    continue;
                };
                let tree = Inventory::read(&source.path())?.tree;
                mended(name, &bullets(&self.mend(name, &source.path(), &tree)?));
            }
        }
        match self.prefix.active().filter(|active| self.prefix.folder(active).exists()) {
            Some(active) if self.state.versions.contains(&active) => {
                self.prefix.activate(&active)?
            }
            Some(_) => {}
            None => {
                if let Some(name) =
                    self.state.history.last().cloned().or_else(|| self.successor(None))
                {
                    self.promote(&name)?;
                    mended(&name, "- no version was active");
                }
            }
        }
        outcome
    }

    fn add(&mut self, name: &str, source: &Path, tree: &Tree) -> Result<(), PrefixError> {
        let (_task, incoming) = (self.prefix.reporter.task("installing", name), self.incoming()?);
        if source != incoming {
            tree.copy(source, &incoming, Access::Writable)?;
        }
        checkpoint::reach("install.sync")?;
        os::sync_tree(&incoming)?;
        self.state.versions.insert(name.into());
        self.state.write(self.prefix)?;
        checkpoint::reach("install.rename")?;
        os::rename(&incoming, &self.prefix.folder(name))?;
        checkpoint::reach("install.renamed")?;
        self.stamp(name)
    }

    /// Replaces each file that is missing or changed, one rename at a time. Others' files stay.
    fn mend(&self, name: &str, source: &Path, tree: &Tree) -> Result<Vec<Difference>, PrefixError> {
        let folder = self.prefix.folder(name);
        if fs_err::read_to_string(self.stamp_path(name)).ok() == Some(stamp(&folder)?) {
            return Ok(Vec::new());
        }
        let (damage, aside) = (damage(tree, &folder)?, self.prefix.private("staging/mended"));
        let nodes =
            damage.iter().filter_map(|difference| tree.nodes.get_key_value(difference.path()));
        let wanted =
            Tree { nodes: nodes.map(|(path, node)| (path.clone(), node.clone())).collect() };
        if !wanted.nodes.is_empty() {
            os::remove_all(&aside)?;
            wanted.copy(source, &aside, Access::Writable)?;
            os::sync_tree(&aside)?;
        }
        for path in wanted.nodes.keys() {
            // A folder that has become a link would send the file somewhere else.
            if let Some(link) = path
                .ancestors()
                .map(|parent| folder.join(parent))
                .find(|parent| parent.is_symlink())
            {
                return Err(PrefixError::NotOurs { path: link });
            }
            let place = path.under(&folder);
            if place.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                return Err(PrefixError::NotOurs { path: place });
            }
            os::create_public_folders(&folder.join(path.ancestors().last().unwrap_or_default()))?;
            checkpoint::reach("install.mend")?;
            os::rename(&path.under(&aside), &place)?;
        }
        self.stamp(name)?;
        Ok(damage)
    }

    /// Remembers a whole version's inodes and change times, so that it need not be read again.
    fn stamp(&self, name: &str) -> Result<(), PrefixError> {
        // They would mean nothing in a package, and make it differ from run to run.
        if !self.prefix.is_staged() {
            fs_err::write(self.stamp_path(name), stamp(&self.prefix.folder(name))?)?;
        }
        Ok(())
    }

    pub(super) fn stamp_path(&self, name: &str) -> PathBuf {
        self.prefix.private(&format!("{name}.stamp"))
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // Whatever stays is removed by the next one to take the lock.
        let _ = os::remove_all(&self.prefix.private("staging"));
    }
}

fn damage(tree: &Tree, folder: &Path) -> Result<Vec<Difference>, PrefixError> {
    let differences = tree.differences(&Tree::scan(folder)?);
    Ok(differences
        .into_iter()
        .filter(|difference| !matches!(difference, Difference::Extra(_)))
        .collect())
}

fn stamp(folder: &Path) -> Result<String, PrefixError> {
    let files = Tree::list(folder, &Selection::default())?;
    Ok(Digest::of_value(&Vec::from_iter(
        files.iter().map(|(path, metadata)| (path, os::change_stamp(metadata))),
    ))
    .to_string())
}
