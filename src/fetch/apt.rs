//! Debian packages through the machine's own apt: its sources and keys, but private state.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{FetchError, Fetcher};
use crate::lock::Package;
use crate::net::NetError;
use crate::os;
use crate::plan::Origin;
use crate::store::FileLock;

const INDEX_LIFETIME: Duration = Duration::from_secs(3600);
/// Stands for the index of source packages where an architecture is expected.
const SOURCE: &str = "source";

impl Fetcher {
    pub(super) fn resolve_debian(&self, name: &str, arch: &str) -> Result<Package, FetchError> {
        let apt = self.apt(name, arch)?;
        let stanza =
            apt.run("apt-cache", &["show", "--no-all-versions", "--", name], &apt.state)?;
        let field = |label: &str| {
            stanza
                .lines()
                .find_map(|line| line.strip_prefix(label))
                .ok_or_else(|| apt.failed("no such package".into()))
        };
        let sha256 = field("SHA256: ")?.parse().map_err(|problem| apt.failed(problem))?;
        Ok(Package {
            name: name.into(),
            version: field("Version: ")?.into(),
            file: None,
            sha256,
            license: None,
        })
    }

    /// Downloads a binary package, or the upstream archive of a source package, to `path`.
    pub(super) fn download_with_apt(&self, origin: &Origin, path: &Path) -> Result<(), FetchError> {
        let (apt, arguments, wanted): (_, &[&str], _) = match origin {
            Origin::Debian { name, version, arch } => {
                (self.apt(name, arch)?, &["download", "--", &format!("{name}={version}")], ".deb")
            }
            Origin::DebianSource { name } => (
                self.apt(name, SOURCE)?,
                &["source", "--download-only", "--only-source", "--", name],
                ".orig.tar.",
            ),
            _ => unreachable!("only Debian origins go through apt"),
        };
        let folder = apt.state.join("incoming");
        os::remove_all(&folder)?;
        fs_err::create_dir(&folder)?;
        apt.run("apt-get", arguments, &folder)?;
        let mut names = fs_err::read_dir(&folder)?
            .flatten()
            .map(|file| file.file_name().to_string_lossy().into_owned());
        let file = names
            .find(|name| name.contains(wanted) && !name.ends_with(".asc"))
            .ok_or_else(|| apt.failed("it has no upstream archive".into()))?;
        os::rename(&folder.join(file), path)?;
        Ok(os::remove_all(&folder)?)
    }

    fn apt(&self, name: &str, arch: &str) -> Result<Apt, FetchError> {
        if self.net.is_offline() {
            return Err(NetError::Offline { url: format!("Debian's `{name}`") }.into());
        } else if arch.is_empty() || !arch.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(FetchError::Apt {
                name: name.into(),
                problem: format!("`{arch}` is not an architecture"),
            });
        }
        let lock = FileLock::exclusive(
            &self.store.lock_path(&format!("apt-{arch}")),
            "apt's index",
            &self.reporter,
        )?;
        let mut apt = Apt {
            name: name.into(),
            arch: arch.into(),
            state: self.store.indexes_folder().join("apt").join(arch),
            stall: self.net.stall(),
            update_failure: None,
            _lock: lock,
        };
        let stamp = apt.state.join("updated");
        let age = fs_err::metadata(&stamp)
            .and_then(|stamp| stamp.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if age.is_none_or(|age| age > INDEX_LIFETIME) {
            let _task = self.reporter.task("reading", format!("apt's {arch} index"));
            apt.configure()?;
            // One broken repository of the machine's fails the update, yet the others serve.
            let update = ["-o", "APT::Update::Error-Mode=any", "update"];
            if let Err(FetchError::Apt { problem, .. }) = apt.run("apt-get", &update, &apt.state) {
                apt.update_failure = Some(problem);
            }
            if !apt.run("apt-get", &["indextargets"], &apt.state)?.is_empty() {
                fs_err::write(stamp, "")?;
            }
        }
        Ok(apt)
    }
}

struct Apt {
    name: String,
    arch: String,
    state: PathBuf,
    stall: Duration,
    /// Why the index may be incomplete.
    update_failure: Option<String>,
    _lock: FileLock,
}

impl Apt {
    /// Copies the machine's sources, turned to the one kind of index that is needed.
    fn configure(&self) -> Result<(), FetchError> {
        let parts = self.state.join("sources");
        os::remove_all(&parts)?;
        for folder in ["sources", "lists/partial", "cache/archives/partial"] {
            fs_err::create_dir_all(self.state.join(folder))?;
        }
        fs_err::write(self.state.join("status"), "")?;
        // The machine's hooks would touch the machine's own state.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"]
            .map(|hook| format!("#clear APT::Update::{hook};\n"));
        fs_err::write(
            self.state.join("apt.conf"),
            hooks.concat() + "#clear APT::Architectures;\n",
        )?;
        let places = self.output(Command::new("apt-config").args([
            "shell",
            "A",
            "Dir::Etc::sourcelist/f",
            "B",
            "Dir::Etc::sourceparts/d",
        ]))?;
        let kind = if self.arch == SOURCE { "deb-src" } else { "deb" };
        let files = places
            .split('\'')
            .skip(1)
            .step_by(2)
            .flat_map(|place| walkdir::WalkDir::new(place).max_depth(1))
            .flatten();
        for file in files.filter(|file| file.path().is_file()) {
            let turn = |line: &str| match line.trim_start().strip_prefix("deb ") {
                Some(rest) => format!("{kind} {rest}\n"),
                None if line.starts_with("Types:") => format!("Types: {kind}\n"),
                None => format!("{line}\n"),
            };
            let Ok(text) = fs_err::read_to_string(file.path()) else { continue };
            // A source's address may hold credentials.
            os::set_mode(&parts, 0o700)?;
            fs_err::write(
                parts.join(file.file_name()),
                text.lines().map(turn).collect::<String>(),
            )?;
        }
        Ok(())
    }

    fn run(&self, program: &str, arguments: &[&str], folder: &Path) -> Result<String, FetchError> {
        let mut command = Command::new(program);
        command.current_dir(folder).arg("-c").arg(self.state.join("apt.conf"));
        let places = [
            ("State::lists", "lists"),
            ("State::status", "status"),
            ("Cache", "cache"),
            ("Etc::sourceparts", "sources"),
            ("Etc::sourcelist", "none"),
        ];
        for (setting, place) in places {
            command.arg("-o").arg(format!("Dir::{setting}={}", self.state.join(place).display()));
        }
        if self.arch != SOURCE {
            command.args([
                "-o",
                &format!("APT::Architecture={}", self.arch),
                "-o",
                &format!("APT::Architectures::={}", self.arch),
            ]);
        }
        self.share_network_settings(&mut command);
        self.output(
            command
                .args(["-o", "Acquire::Languages=none", "-o", "Acquire::Retries=1"])
                .args(arguments),
        )
    }

    /// apt reads the proxy variables in lower case only, and `SSL_CERT_FILE` not at all.
    fn share_network_settings(&self, command: &mut Command) {
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
            command.envs(std::env::var_os(name).map(|value| (name.to_lowercase(), value)));
        }
        let roots =
            std::env::var_os("SSL_CERT_FILE").and_then(|file| std::path::absolute(file).ok());
        if let Some(file) = roots {
            command.arg("-o").arg(format!("Acquire::https::CaInfo={}", file.display()));
        }
        command.arg("-o").arg(format!("Acquire::http::Timeout={}", self.stall.as_secs()));
    }

    fn output(&self, command: &mut Command) -> Result<String, FetchError> {
        let output =
            command.env("LC_ALL", "C").stdin(Stdio::null()).output().map_err(
                |error| match error.kind() {
                    io::ErrorKind::NotFound => self.failed("this machine has no apt".into()),
                    _ => error.into(),
                },
            )?;
        if !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            return Err(self.failed(
                errors
                    .lines()
                    .filter_map(|line| line.strip_prefix("E: "))
                    .collect::<Vec<_>>()
                    .join("; "),
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    fn failed(&self, problem: String) -> FetchError {
        let cause = self
            .update_failure
            .as_ref()
            .map(|failure| format!("\nits update had failed: {failure}"));
        FetchError::Apt { name: self.name.clone(), problem: problem + &cause.unwrap_or_default() }
    }
}
