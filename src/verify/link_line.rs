//! Fills in the command lines of the platform table, and reads back what a link opened.

use std::path::Path;

use crate::platform::Platform;

/// Where a probe finds things, from its working folder.
pub(super) struct Places<'a> {
    pub target: &'a Platform,
    /// `None` where the tools find the system's own.
    pub sysroot: Option<String>,
    /// The folder with the crt objects and the profiling runtime.
    pub runtime: String,
}

pub(super) const OBJECT: &str = "branch.o";

impl Places<'_> {
    pub fn program(&self) -> String {
        format!("probe{}", self.target.exe)
    }

    /// A word that needs an absent sysroot is left out.
    pub fn fill<'w>(&self, words: impl IntoIterator<Item = &'w str>) -> Vec<String> {
        let values = [
            ("{emulation}", self.target.emulation.as_str()),
            ("{interpreter}", &self.target.interpreter),
            ("{object}", OBJECT),
            ("{output}", &self.program()),
            ("{runtime}", &self.runtime),
            ("{sysroot}", self.sysroot.as_deref().unwrap_or_default()),
        ];
        let fill = |word: &str| {
            values.iter().fold(word.to_owned(), |word, (name, value)| word.replace(name, value))
        };
        let is_known = |word: &&str| self.sysroot.is_some() || !word.contains("{sysroot}");
        words.into_iter().filter(is_known).map(fill).collect()
    }
}

/// The files in lld's `--dependency-file` that are neither the probe's own nor in these folders.
pub(super) fn strays(dependencies: &str, folders: &[&str]) -> Vec<String> {
    // After the first rule, each file has a line to itself, with `..` folded and make's escapes.
    let files = dependencies.lines().filter_map(|line| line.strip_suffix(':'));
    let files = files.map(|file| file.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$"));
    let is_ours = |file: &str| {
        let file = Path::new(file);
        file.iter().count() == 1 || folders.iter().any(|folder| file.starts_with(folder))
    };
    files.filter(|file| !is_ours(file)).collect()
}
