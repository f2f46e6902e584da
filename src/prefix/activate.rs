//! The links that make one version the active one.

use std::env::consts::EXE_SUFFIX;
use std::io;
use std::path::{Path, PathBuf};

use super::{Prefix, PrefixError, State};
use crate::ponyc::PROGRAMS;
use crate::{checkpoint, os};

const CURRENT: &str = "current";
const CURRENT_FROM_ROOT: &str = "lib/pony/current";

pub(super) fn has_compiler(bundle: &Path) -> bool {
    programs(bundle).next().is_some()
}

fn programs(bundle: &Path) -> impl Iterator<Item = &'static str> {
    PROGRAMS
        .into_iter()
        .filter(move |program| bundle.join(format!("bin/{program}{EXE_SUFFIX}")).exists())
}

impl Prefix {
    pub fn active(&self) -> Option<String> {
        os::read_pointer(&self.folder(CURRENT)).ok()?.into_os_string().into_string().ok()
    }

    /// The active bundle's folder, if it has a compiler.
    pub fn active_compiler(&self) -> Option<PathBuf> {
        self.active().map(|name| self.folder(&name)).filter(|bundle| has_compiler(bundle))
    }

    /// Fails if activating `bundle` would replace something that is not ours.
    pub(super) fn check_links(&self, bundle: &Path) -> Result<(), PrefixError> {
        let is_present = |path: &PathBuf| path.symlink_metadata().is_ok();
        let ours = State::read(self)?.versions;
        let is_ours = self.active().is_some_and(|name| {
            ours.contains(&name) || !(name.contains(['/', '\\']) || self.folder(&name).exists())
        });
        let current = Some(self.folder(CURRENT)).filter(|_| !is_ours);
        let strangers = programs(bundle)
            .filter(|program| !self.is_linked(program))
            .map(|program| os::entry_point(&self.bin(), program));
        strangers
            .chain(current)
            .find(is_present)
            .map_or(Ok(()), |path| Err(PrefixError::NotOurs { path }))
    }

    pub(super) fn activate(&self, name: &str) -> Result<(), PrefixError> {
        let bundle = self.folder(name);
        self.check_links(&bundle)?;
        // These lead through `current`, so they change nothing until it does.
        for program in programs(&bundle).filter(|program| !self.is_linked(program)) {
            os::create_public_folders(&self.bin())?;
            os::write_entry_point(&self.bin(), &self.current_from_bin(), program)?;
        }
        if self.active().as_deref() != Some(name) {
            checkpoint::reach("prefix.switch")?;
            os::write_pointer(Path::new(name), &self.folder(CURRENT))?;
            os::sync_folder(&self.folder(""))?;
            checkpoint::reach("prefix.switched")?;
        }
        Ok(self.remove_dangling_links()?)
    }

    pub(super) fn deactivate(&self) -> io::Result<()> {
        fs_err::remove_file(self.folder(CURRENT))?;
        self.remove_dangling_links()
    }

    fn remove_dangling_links(&self) -> io::Result<()> {
        let active = self.active().map(|name| self.folder(&name));
        let present = Vec::from_iter(active.iter().flat_map(|bundle| programs(bundle)));
        let dangling = PROGRAMS
            .into_iter()
            .filter(|program| self.is_linked(program) && !present.contains(program));
        dangling
            .map(|program| os::entry_point(&self.bin(), program))
            .try_for_each(fs_err::remove_file)
    }

    fn is_linked(&self, program: &str) -> bool {
        os::is_entry_point(&self.bin(), &self.current_from_bin(), program)
    }

    /// Where `bin` is itself a link, as among dotfiles, `..` leads from the folder behind it.
    fn current_from_bin(&self) -> String {
        let (Ok(bin), Ok(root)) = (os::real_path(&self.bin()), os::real_path(&self.root)) else {
            return format!("../{CURRENT_FROM_ROOT}");
        };
        let shared = bin.iter().zip(&root).take_while(|(one, other)| one == other).count();
        let down = root.iter().skip(shared).map(|part| format!("{}/", part.to_string_lossy()));
        "../".repeat(bin.iter().count() - shared) + &String::from_iter(down) + CURRENT_FROM_ROOT
    }
}
