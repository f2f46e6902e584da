//! The instrumented copy of a program. The user's files are never written to.

use std::path::{Component, Path, PathBuf};

use super::CoverError;
use super::booleans::Declarations;
use super::choice::Choice;
use super::conditions::Conditions;
use super::pony::quote;
use super::probes::{self, Edit, Formula, Placer};
use super::program::{Package, Program, Source};
use super::report::Counts;
use crate::os;

pub struct Instrumented<'a> {
    program: &'a Program,
    root: PathBuf,
    pub probe_package: PathBuf,
    /// Counted packages, and those that use one: a program must hold each package once.
    pub packages: Vec<&'a Package>,
    pub counted: Vec<(&'a Source, Counts<Formula>)>,
    pub probes: usize,
}

impl<'a> Instrumented<'a> {
    pub fn write(
        program: &'a Program,
        choice: &Choice,
        conditions: &Conditions,
        work: &Path,
    ) -> Result<Self, CoverError> {
        let is_counted = |package: &Package| {
            package
                .sources
                .iter()
                .map(|source| &source.path)
                .chain(&package.shims)
                .any(|file| choice.counts(file))
        };
        let is_copied = program.with_users(program.packages.iter().map(is_counted).collect());
        let packages = program
            .packages
            .iter()
            .zip(is_copied)
            .filter_map(|(package, is_copied)| is_copied.then_some(package))
            .collect();
        let mut copy = Self {
            program,
            root: work.join("copy"),
            probe_package: work.join("probe"),
            packages,
            counted: Vec::new(),
            probes: 0,
        };

        let mut declarations = Declarations::default();
        for source in program.packages.iter().flat_map(|package| &package.sources) {
            let is_builtin = choice.is_builtin(&source.path);
            source
                .module
                .signatures
                .iter()
                .for_each(|signature| declarations.add(signature, is_builtin));
        }
        let mut placer = Placer::new(&declarations, conditions);
        for &package in &copy.packages {
            fs_err::create_dir_all(copy.place_of(&package.folder))?;
            for source in &package.sources {
                let mut edits = copy.redirections(package, source);
                if choice.counts(&source.path) {
                    let types = source.module.types.as_ref().map_err(|error| {
                        CoverError::Syntax { path: source.path.clone(), source: error.clone() }
                    })?;
                    let (probes, formulas) = placer.place(types);
                    edits.extend(probes);
                    copy.counted.push((source, formulas));
                }
                fs_err::write(copy.place_of(&source.path), probes::apply(&source.text, edits))?;
            }
            // The real shims arrive as objects. Empty ones keep ponyc's checks of `cdefine:` and `--safe`.
            for shim in &package.shims {
                fs_err::write(copy.place_of(shim), "")?;
            }
        }
        copy.probes = placer.probes();
        Ok(copy)
    }

    /// Writes the package that every copied file uses, which also brings `objects` into the link.
    pub fn write_probe_package(&self, objects: &[PathBuf]) -> Result<(), CoverError> {
        let libraries: String =
            objects.iter().map(|object| format!("use {}\n", uri("lib", object))).collect();
        fs_err::create_dir(&self.probe_package)?;
        Ok(fs_err::write(
            self.probe_package.join("probe.pony"),
            libraries + include_str!("probe.pony"),
        )?)
    }

    /// Where ponyc is to find a package.
    pub fn folder_for(&self, original: &Path) -> PathBuf {
        if self.packages.iter().any(|package| package.folder == original) {
            self.place_of(original)
        } else {
            original.into()
        }
    }

    /// `__loc` names the copy. Once links replace it, those names lead to the originals and their neighbours.
    pub fn give_way_to_originals(&self) -> Result<(), CoverError> {
        for package in &self.packages {
            let top = package
                .folder
                .ancestors()
                .filter(|folder| folder.parent().is_some())
                .last()
                .unwrap_or(&package.folder);
            os::remove_all(&self.place_of(top))?;
            os::symlink(top, &self.place_of(top))?;
        }
        Ok(())
    }

    fn place_of(&self, original: &Path) -> PathBuf {
        self.root.join(
            original
                .components()
                .filter(|part| matches!(part, Component::Normal(_)))
                .collect::<PathBuf>(),
        )
    }

    fn redirections(&self, package: &Package, source: &Source) -> Vec<Edit> {
        // Even a file without probes needs the import: ponyc resolves a trait's lambdas where they are inherited.
        let import = source
            .module
            .header
            .map(|at| (at..at, format!(" use {} ", uri("package", &self.probe_package))));
        let moved = source.module.uses.iter().filter_map(|used| {
            let target = match used.scheme.as_str() {
                "package" => {
                    self.folder_for(&self.program.locate(Some(package), used.locator.as_ref())?)
                }
                "path" => package.folder.join(&used.locator),
                _ => return None,
            };
            Some((used.literal.clone(), uri(&used.scheme, &target)))
        });
        import.into_iter().chain(moved).collect()
    }
}

fn uri(scheme: &str, path: &Path) -> String {
    quote(&format!("{scheme}:{}", path.display()))
}
