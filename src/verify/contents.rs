//! Reads each file for a wrong machine type, or for anything that leads outside the bundle.

use std::path::Path;

use memchr::memmem::Finder;
use rayon::prelude::*;

use super::VerifyError;
use crate::bundle::binary::Binary;
use crate::bundle::{Inventory, runs_on_host, script};
use crate::platform::Platform;
use crate::tree::{Resolved, TreePath, map_file};

/// How ELF and Mach-O files name their own folder.
const ORIGINS: [&str; 4] = ["$ORIGIN", "${ORIGIN}", "@loader_path", "@executable_path"];

pub(super) fn problems(
    folder: &Path,
    inventory: &Inventory,
    home: Option<&Path>,
) -> Result<Vec<String>, VerifyError> {
    let private = Vec::from_iter(
        home.into_iter()
            .flat_map(|home| ["store/", "builds/", "staging/"].map(|part| home.join(part))),
    );
    let finders =
        Vec::from_iter(private.iter().map(|path| Finder::new(path.as_os_str().as_encoded_bytes())));
    let platforms = inventory.description.platforms()?;
    let files: Vec<&TreePath> = inventory.tree.files().map(|(path, _)| path).collect();
    let found = files.into_par_iter().map(|path| {
        let data = map_file(&path.under(folder))?;
        let file = File { path, inventory, platform: platform_of(path, inventory, &platforms) };
        let mut problems = file.problems(&data);
        problems.extend(
            finders
                .iter()
                .zip(&private)
                .filter(|(finder, _)| finder.find(&data).is_some())
                .map(|(_, path)| format!("holds the path `{}`", path.display())),
        );
        Ok(problems.into_iter().map(|problem| format!("`{path}` {problem}")).collect())
    });
    Ok(found.collect::<Result<Vec<Vec<String>>, VerifyError>>()?.concat())
}

/// A cross target owns the folders that bear its name or triple; all else is the host's.
fn platform_of(
    path: &TreePath,
    inventory: &Inventory,
    platforms: &[&'static Platform],
) -> &'static Platform {
    let owns = |target: &&&Platform| {
        path.below(&inventory.description.runtime_folder(target)).is_some()
            || path.split('/').any(|part| part == target.name || part == target.triple)
    };
    platforms[1..].iter().find(owns).unwrap_or(&platforms[0])
}

struct File<'a> {
    path: &'a TreePath,
    inventory: &'a Inventory,
    platform: &'static Platform,
}

impl File<'_> {
    fn problems(&self, data: &[u8]) -> Vec<String> {
        match Binary::parse(data) {
            Err(error) => vec![format!("is a broken binary: {error}")],
            Ok(Some(binary)) => self.binary_problems(&binary),
            Ok(None) if self.path.ends_with(".cfg") => {
                self.configuration_problems(&String::from_utf8_lossy(data))
            }
            Ok(None)
                if [".a", ".so", ".o", ".lib"].iter().any(|ending| self.path.ends_with(ending)) =>
            {
                match script::inputs(data) {
                    Some(inputs) => inputs
                        .iter()
                        .filter(|input| !self.resolves(input))
                        .map(|input| format!("names `{input}`, which is not in the bundle"))
                        .collect(),
                    None => vec!["is neither a binary nor a linker script".into()],
                }
            }
            Ok(None) => Vec::new(),
        }
    }

    fn binary_problems(&self, binary: &Binary) -> Vec<String> {
        let Platform { name, machine: wanted, .. } = self.platform;
        let wrong = binary.machines.iter().filter(|machine| *machine != wanted);
        let mut problems: Vec<String> = wrong
            .map(|machine| format!("has machine type {machine}, but {name} needs {wanted}"))
            .collect();
        let mut folders = Vec::new();
        for run_path in &binary.run_paths {
            let relative = ORIGINS.iter().find_map(|origin| run_path.strip_prefix(origin));
            match relative.map(|relative| self.inventory.tree.resolve(&self.beside(relative))) {
                Some(Resolved::Inside(folder)) => folders.push(folder),
                _ => problems
                    .push(format!("looks for libraries in `{run_path}`, outside the bundle")),
            }
        }
        // A compiler built for musl takes its libraries from the host, as upstream's does.
        let on_musl = self
            .inventory
            .description
            .ponyc
            .as_ref()
            .is_some_and(|compiler| compiler.libc == Some(crate::ponyc::Libc::Musl));
        if runs_on_host(self.path) && !(on_musl && binary.glibc.is_none()) {
            let is_at_hand = |library: &String| {
                self.platform.has_library(library)
                    || folders.iter().any(|folder| self.has(&format!("{folder}/{library}")))
            };
            let strays = binary.needed.iter().filter(|library| !is_at_hand(library));
            problems.extend(strays.map(|library| {
                format!("needs `{library}`, which neither the bundle nor the C library has")
            }));
            let floor = self.inventory.description.glibc_floor;
            if let Some(needed) = binary.glibc.filter(|needed| Some(*needed) > floor) {
                problems.push(format!(
                    "needs glibc {needed}, above the stated floor of {}",
                    floor.map_or("none".into(), String::from)
                ));
            }
        }
        problems
    }

    /// clang's configuration may name paths only from `<CFGDIR>`, and within the bundle.
    fn configuration_problems(&self, text: &str) -> Vec<String> {
        let words = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .flat_map(str::split_whitespace);
        let leaves = |word: &&str| match word.split_once("<CFGDIR>") {
            Some((_, relative)) => {
                self.inventory.tree.resolve(&self.beside(relative)) == Resolved::Outside
            }
            None => word.contains('/'),
        };
        words
            .filter(leaves)
            .map(|word| format!("has `{word}`, which points outside the bundle"))
            .collect()
    }

    /// Whether a linker script's input is found as lld would look for it.
    fn resolves(&self, input: &str) -> bool {
        let sysroot = self.inventory.description.sysroot_folder(self.platform);
        match input.strip_prefix("-l") {
            Some(library) => ["a", "so"]
                .iter()
                .any(|ending| self.has(&self.beside(&format!("lib{library}.{ending}")))),
            None if input.starts_with('/') => {
                self.path.below(&sysroot).is_some() && self.has(&format!("{sysroot}{input}"))
            }
            None => self.has(&self.beside(input)),
        }
    }

    fn beside(&self, relative: &str) -> String {
        format!("{}/{relative}", self.path.ancestors().last().unwrap_or_default())
    }

    fn has(&self, path: &str) -> bool {
        self.inventory.tree.file(path).is_some()
    }
}
