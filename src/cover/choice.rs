//! Which files are the user's own, and how a report names them.

use std::path::{Path, PathBuf};

use super::program::{Package, Program};
use super::{CoverError, Request};
use crate::tree::Selection;

/// Where corral and its forerunners keep other people's packages.
const DEPENDENCY_FOLDERS: &[&str] = &["_corral", "_repos", ".deps", "pony_packages"];

pub struct Choice {
    /// The main package and those asked for, each with all below it.
    named: Vec<PathBuf>,
    standard_library: PathBuf,
    current: PathBuf,
    not_excluded: Selection,
    /// Patterns that are also paths, such as `../lib`, which no name in a report resembles.
    excluded_paths: Vec<PathBuf>,
}

impl Choice {
    pub fn new(
        request: &Request,
        program: &Program,
        standard_library: &Path,
    ) -> Result<Self, CoverError> {
        let main = &program.packages[0];
        let standard_library = crate::os::real_path(standard_library)?;
        let mut named = vec![main.folder.clone()];
        for name in &request.include {
            let folder = program
                .find(name)
                .or_else(|error| program.locate(Some(main), name).ok_or(error))?;
            let is_used =
                program.packages.iter().any(|package| package.folder.starts_with(&folder));
            if !is_used || folder == standard_library.join("builtin") {
                return Err(CoverError::Uncountable { name: name.clone() });
            }
            named.push(folder);
        }
        let at_any_depth =
            |glob: &String| format!("**/{}", glob.trim_start_matches("./").trim_start_matches('/'));
        let exclude: Vec<_> = request.exclude.iter().map(at_any_depth).collect();
        Ok(Self {
            named,
            standard_library,
            current: crate::os::real_path(Path::new("."))?,
            not_excluded: Selection::new(&[""; 0], &exclude)?,
            excluded_paths: request
                .exclude
                .iter()
                .flat_map(|path| crate::os::real_path(path.as_ref()))
                .collect(),
        })
    }

    /// ponyc loads `builtin` itself, so no copy can stand in for it.
    pub fn is_builtin(&self, path: &Path) -> bool {
        path.starts_with(self.standard_library.join("builtin"))
    }

    pub fn counts(&self, file: &Path) -> bool {
        let is_own = |path: &Path| {
            !path.iter().any(|name| DEPENDENCY_FOLDERS.iter().any(|folder| name == *folder))
        };
        let shared =
            file.iter().zip(&self.named[0]).take_while(|(ours, mains)| ours == mains).count();
        let is_wanted = if file.starts_with(&self.standard_library) {
            // A bundle may well lie inside the project.
            self.named.iter().any(|folder| {
                folder.starts_with(&self.standard_library) && file.starts_with(folder)
            })
        } else {
            is_own(&file.iter().skip(shared).collect::<PathBuf>())
                || self.named.iter().any(|folder| file.strip_prefix(folder).is_ok_and(is_own))
        };
        is_wanted
            && !self.is_builtin(file)
            && !self.excluded_paths.iter().any(|path| file.starts_with(path))
            && self.not_excluded.matches(&self.name(file))
    }

    /// `cincludedir:` may name other people's headers, such as a folder of `/usr/include`.
    pub fn counts_c(&self, file: &Path, packages: &[&Package]) -> bool {
        let homes = packages
            .iter()
            .flat_map(|package| package.folder.ancestors().take(2))
            .chain([&*self.current]);
        self.counts(file)
            && homes.filter(|home| home.parent().is_some()).any(|home| file.starts_with(home))
    }

    pub fn name(&self, file: &Path) -> String {
        let short =
            file.strip_prefix(&self.standard_library).or_else(|_| file.strip_prefix(&self.current));
        short.unwrap_or(file).display().to_string()
    }
}
