//! The packages of a program, found the way ponyc finds them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::CoverError;
use super::conditions::Conditions;
use super::pony::syntax::{Module, Use};

pub struct Program {
    /// The main package comes first.
    pub packages: Vec<Package>,
    search: Vec<PathBuf>,
}

pub struct Package {
    pub folder: PathBuf,
    pub sources: Vec<Source>,
    pub shims: Vec<PathBuf>,
    /// Indices of the packages that this one uses.
    pub imports: Vec<usize>,
}

pub struct Source {
    pub path: PathBuf,
    pub text: Vec<u8>,
    pub module: Module,
}

impl Program {
    pub fn load(
        main: &Path,
        search: Vec<PathBuf>,
        conditions: &Conditions,
    ) -> Result<Self, CoverError> {
        let mut program = Self { packages: Vec::new(), search };
        let mut folders = vec![program.find(main)?];
        folders.extend(
            program.locate(None, Path::new("builtin")).filter(|builtin| *builtin != folders[0]),
        );
        while let Some(folder) = folders.get(program.packages.len()) {
            let current = program.packages.len();
            program.packages.push(Package::read(folder)?);
            let package = &program.packages[current];
            let mut imports = Vec::new();
            // What cannot be found is left for ponyc to report.
            for used in package
                .uses("package", conditions)
                .filter_map(|used| program.locate(Some(package), used.locator.as_ref()))
            {
                imports.push(folders.iter().position(|known| *known == used).unwrap_or_else(
                    || {
                        folders.push(used);
                        folders.len() - 1
                    },
                ));
            }
            program.packages[current].imports = imports;
        }
        if program.packages[0].sources.is_empty() {
            return Err(CoverError::NoPackage { name: main.into() });
        }
        Ok(program)
    }

    /// ponyc names the executable after the main package's folder.
    pub fn name(&self) -> &OsStr {
        self.packages[0].folder.file_name().unwrap_or_default()
    }

    /// The folder of a package named on the command line.
    pub fn find(&self, name: &Path) -> Result<PathBuf, CoverError> {
        self.locate(None, name).ok_or_else(|| CoverError::NoPackage { name: name.into() })
    }

    pub fn locate(&self, user: Option<&Package>, name: &Path) -> Option<PathBuf> {
        let mut bases = vec![user.map(|user| user.folder.clone()).unwrap_or_default()];
        if !name.starts_with(".") && !name.starts_with("..") {
            let nearby = user.into_iter().flat_map(|user| [user, &self.packages[0]]);
            bases.extend(
                nearby
                    .flat_map(|package| package.folder.ancestors().skip(1))
                    .map(|above| above.join("pony_packages")),
            );
            bases.extend(self.search.iter().cloned());
        }
        bases
            .iter()
            .filter_map(|base| crate::os::real_path(&base.join(name)).ok())
            .find(|folder| folder.is_dir())
    }

    /// Adds to `marked` every package that uses a marked one, directly or not.
    pub fn with_users(&self, mut marked: Vec<bool>) -> Vec<bool> {
        let uses_marked = |index: usize, marked: &[bool]| {
            self.packages[index].imports.iter().any(|&used| marked[used])
        };
        while let Some(user) =
            (0..marked.len()).find(|&index| !marked[index] && uses_marked(index, &marked))
        {
            marked[user] = true;
        }
        marked
    }
}

impl Package {
    fn read(folder: &Path) -> Result<Self, CoverError> {
        let mut files = fs_err::read_dir(folder)?
            .map(|entry| Ok(entry?.path()))
            .collect::<std::io::Result<Vec<_>>>()?;
        files.retain(|file| {
            !file.is_dir()
                && !file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        });
        files.sort();
        let ending_in = |wanted: &str| {
            files
                .iter()
                .filter(|file| file.extension().is_some_and(|found| found == wanted))
                .cloned()
                .collect()
        };
        let (sources, shims): (Vec<_>, Vec<_>) = (ending_in("pony"), ending_in("c"));
        // An lcov record, like a Pony `use`, is a line of text.
        if let Some(path) = sources
            .iter()
            .chain(&shims)
            .find(|path| path.to_str().is_none_or(|text| text.contains(['\n', '\r'])))
        {
            return Err(CoverError::FileName { path: path.clone() });
        }
        let sources = sources.into_par_iter().map(Source::read).collect::<Result<_, _>>()?;
        Ok(Self { folder: folder.into(), sources, shims, imports: Vec::new() })
    }

    /// The directives of one scheme whose guards hold.
    pub fn uses<'a>(
        &'a self,
        scheme: &'a str,
        conditions: &'a Conditions,
    ) -> impl Iterator<Item = &'a Use> {
        let applies = move |used: &&Use| {
            used.scheme == scheme && used.guard.as_ref().is_none_or(|guard| conditions.holds(guard))
        };
        self.sources.iter().flat_map(|source| &source.module.uses).filter(applies)
    }
}

impl Source {
    fn read(path: PathBuf) -> Result<Self, CoverError> {
        let text = fs_err::read(&path)?;
        match super::pony::parse(&text) {
            Ok(module) => Ok(Self { path, text, module }),
            Err(source) => Err(CoverError::Syntax { path, source }),
        }
    }
}
