//! Git repositories in a test's own folder.

use std::path::PathBuf;
use std::process::Command;

use super::{World, ok};

pub struct Repository {
    pub path: PathBuf,
}

impl Repository {
    /// Makes a repository of whatever the project's folder `name` holds, on the branch `main`.
    pub fn new(world: &World, name: &str) -> Self {
        let repository = Self { path: world.path(name) };
        fs_err::create_dir_all(&repository.path).unwrap();
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(&self.path)
            .env("GIT_CONFIG_GLOBAL", self.path.join("absent"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        ok(git.args(["-c", "user.name=Test", "-c", "user.email=test@localhost"]).args(arguments))
            .stdout
    }

    pub fn write(&self, files: &[(&str, &str)]) {
        for (name, content) in files {
            fs_err::create_dir_all(self.path.join(name).with_file_name("")).unwrap();
            fs_err::write(self.path.join(name), content).unwrap();
        }
    }

    /// Commits these files with whatever else has changed, and returns the commit's hash.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.write(files);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"]).trim().into()
    }
}
