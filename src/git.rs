//! Git repositories, through the user's own `git`, so that their credentials and mirrors apply.

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use miette::Diagnostic;
use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::tree::TreeWriter;
use crate::unpack::{self, UnpackError};

/// Makes `git archive` give each file as committed, whatever the repository or the user asks for.
const VERBATIM: &str =
    "* -export-ignore -export-subst -text -eol -ident -filter -working-tree-encoding\n";
/// Set by git for its hooks, where they would point our commands at the caller's repository.
const HOOK_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

#[derive(Debug, Error, Diagnostic)]
pub enum GitError {
    #[error("`git` could not be started")]
    #[diagnostic(help("git sources need git on PATH"))]
    NotStarted(#[source] io::Error),
    #[error("git could not {action}: {message}")]
    #[diagnostic(help("check the address, your access to it, and that it holds that commit"))]
    Failed { action: String, message: String },
    #[error("{repository} has no `{reference}`")]
    #[diagnostic(help("`git ls-remote` lists its branches and tags"))]
    NoSuchReference { repository: String, reference: String },
    #[error("`{0}` is not a commit's full hash")]
    #[diagnostic(help("give all 40 digits, or name a `branch` or a `tag`"))]
    BadCommit(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Unpack(#[from] UnpackError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Commit(pub [u8; 20]);

impl TryFrom<String> for Commit {
    type Error = GitError;

    fn try_from(text: String) -> Result<Self, GitError> {
        hex::FromHex::from_hex(&text).map(Self).map_err(|_| GitError::BadCommit(text))
    }
}

impl From<Commit> for String {
    fn from(commit: Commit) -> Self {
        commit.to_string()
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        hex::encode(self.0).fmt(formatter)
    }
}

/// A repository to read from: any address that git takes, or a folder.
#[derive(Debug, Clone)]
pub struct Remote(pub String);

impl Remote {
    /// A relative folder is taken from `base`.
    pub fn new(address: &str, base: &Path) -> Self {
        let remote = Self(address.into());
        if remote.is_local() && !address.starts_with("file:") {
            let path =
                crate::os::expand_home(Path::new(address)).unwrap_or_else(|_| address.into());
            Self(base.join(path).display().to_string())
        } else {
            remote
        }
    }

    /// As for git, a colon before the first slash marks a host.
    pub fn is_local(&self) -> bool {
        let names_host = self.0.split('/').next().is_some_and(|start| start.contains(':'));
        !names_host || self.0.starts_with("file:") || Path::new(&self.0).is_absolute()
    }

    /// The commit that a full reference, such as `refs/heads/main`, names now.
    pub fn resolve(&self, reference: &str) -> Result<Commit, GitError> {
        let peeled = format!("{reference}^{{}}");
        let listing = self.run(
            git().args(["ls-remote", "--", &self.0, reference, &peeled]),
            "list the references",
        )?;
        let listing = String::from_utf8_lossy(&listing);
        let find = |wanted: &str| {
            listing.lines().find_map(|line| line.strip_suffix(wanted)?.strip_suffix('\t'))
        };
        let missing = || GitError::NoSuchReference {
            repository: self.to_string(),
            reference: reference.into(),
        };
        find(&peeled).or_else(|| find(reference)).ok_or_else(missing)?.to_owned().try_into()
    }

    /// Writes one commit's files. It is fetched without history into `scratch`, an empty folder.
    pub fn export(
        &self,
        commit: Commit,
        scratch: &Path,
        options: &unpack::Options,
        writer: &TreeWriter,
    ) -> Result<(), GitError> {
        let in_scratch = || {
            let mut command = git();
            command.arg("--git-dir").arg(scratch);
            command
        };
        let (action, commit) = (format!("fetch the commit {commit}"), commit.to_string());
        self.run(
            git()
                .args(["init", "--quiet", "--bare", "--template=", "--object-format=sha1"])
                .arg(scratch),
            &action,
        )?;
        fs_err::create_dir(scratch.join("info"))?;
        fs_err::write(scratch.join("info/attributes"), VERBATIM)?;
        self.run(
            in_scratch().args([
                "fetch",
                "--quiet",
                "--depth=1",
                "--no-tags",
                "--no-auto-gc",
                "--",
                &self.0,
                &commit,
            ]),
            &action,
        )?;

        let mut archive = in_scratch();
        archive
            .args(["-c", "tar.umask=0022", "archive", "--format=tar", &commit])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut archive = archive.spawn().map_err(GitError::NotStarted)?;
        let unpacked = unpack::unpack(
            &mut archive.stdout.take().expect("it is piped") as &mut dyn Read,
            options,
            writer,
        );
        let output = archive.wait_with_output()?;
        // Git dies without a word when the unpacker stops reading, and then the cause is the unpacker's.
        if unpacked.is_ok() || !output.stderr.is_empty() {
            self.check(output, &action)?;
        }
        Ok(unpacked?)
    }

    fn run(&self, command: &mut Command, action: &str) -> Result<Vec<u8>, GitError> {
        self.check(command.output().map_err(GitError::NotStarted)?, action)
    }

    fn check(&self, output: Output, action: &str) -> Result<Vec<u8>, GitError> {
        if output.status.success() {
            return Ok(output.stdout);
        }
        let message =
            String::from_utf8_lossy(&output.stderr).trim().replace(&self.0, &self.to_string());
        Err(GitError::Failed { action: format!("{action} of {self}"), message })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match url::Url::parse(&self.0) {
            Ok(url) if url.has_host() => crate::net::redacted(&url).fmt(formatter),
            _ => self.0.fmt(formatter),
        }
    }
}

/// A checked-out repository, which is only ever read.
#[derive(Debug)]
pub struct WorkTree(PathBuf);

impl WorkTree {
    /// `None` unless `folder` is itself the top of one, as a submodule that was never fetched is not.
    pub fn at(folder: &Path) -> Option<Self> {
        folder.join(".git").exists().then(|| Self(folder.into()))
    }

    pub fn remote(&self) -> Remote {
        Remote(self.0.display().to_string())
    }

    pub fn head(&self) -> Result<Commit, GitError> {
        String::from_utf8_lossy(&self.ask(&["rev-parse", "HEAD"])?).trim().to_owned().try_into()
    }

    /// The files that differ from the last commit or are new, ignored ones aside.
    pub fn edited(&self) -> Result<Vec<String>, GitError> {
        let status =
            self.ask(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])?;
        Ok(String::from_utf8_lossy(&status)
            .split('\0')
            .filter_map(|entry| entry.get(3..))
            .map(Into::into)
            .collect())
    }

    /// A file's content in the last commit.
    pub fn committed(&self, path: &str) -> Result<Option<Vec<u8>>, GitError> {
        if self.ask(&["ls-tree", "HEAD", "--", path])?.is_empty() {
            return Ok(None);
        }
        self.ask(&["cat-file", "blob", &format!("HEAD:{path}")]).map(Some)
    }

    fn ask(&self, arguments: &[&str]) -> Result<Vec<u8>, GitError> {
        self.remote().run(
            git().arg("--no-optional-locks").arg("-C").arg(&self.0).args(arguments),
            "read the state",
        )
    }
}

/// A value in a file of git's configuration format, such as `.gitmodules`.
pub fn setting(file: &Path, name: &str) -> Result<Option<String>, GitError> {
    let output = git()
        .args(["config", "--file"])
        .arg(file)
        .args(["--get", name])
        .output()
        .map_err(GitError::NotStarted)?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into()))
}

fn git() -> Command {
    let mut command = Command::new("git");
    command.stdin(Stdio::null()).env("GIT_TERMINAL_PROMPT", "0");
    for variable in HOOK_VARIABLES {
        command.env_remove(variable);
    }
    command
}
