//! A private home and project for each test, and what tests put in them.

#![allow(dead_code, reason = "which helpers are used depends on the platform")]

pub mod daemons;
mod repository;
mod server;
mod stand_in;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub use repository::Repository;
pub use server::{Reply, Request, Server};
pub use stand_in::{required_files, small_bundle, stand_in_manifest};

pub const PONYPACK: &str = env!("CARGO_BIN_EXE_ponypack");

/// A `PONYPACK_HOME` into which the test command has fetched every input.
pub fn inputs() -> PathBuf {
    std::env::var_os("PONYPACK_TEST_INPUTS").expect("PONYPACK_TEST_INPUTS is set").into()
}

/// A built ponyc checkout.
pub fn ponyc_checkout() -> PathBuf {
    std::env::var_os("PONYPACK_TEST_PONYC").expect("PONYPACK_TEST_PONYC is set").into()
}

/// The default bundle, built once in the shared store. Copy it before changing it.
pub fn default_bundle() -> &'static Path {
    static BUNDLE: LazyLock<PathBuf> = LazyLock::new(|| World::shared().ok(["build"]).path());
    &BUNDLE
}

/// The bundle around the checkout's compiler, built once in the shared store.
pub fn ponyc_bundle() -> &'static Path {
    static BUNDLE: LazyLock<PathBuf> = LazyLock::new(|| {
        ok(World::shared().command(["build", "--ponyc"]).arg(ponyc_checkout())).path()
    });
    &BUNDLE
}

/// The bubblewrap that ponypack brings.
pub fn bubblewrap() -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        World::shared().ok(["build", "sandbox-bubblewrap"]).path().join("bin/bwrap")
    });
    Command::new(&*PROGRAM)
}

/// The same command, started through `wrapper`.
pub fn through(wrapper: &Command, command: &Command) -> Command {
    let mut whole = Command::new(wrapper.get_program());
    whole.args(wrapper.get_args()).arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => whole.env(name, value),
            None => whole.env_remove(name),
        };
    }
    whole.current_dir(command.get_current_dir().unwrap()).stdin(Stdio::null());
    whole
}

pub struct World {
    folder: TempDir,
    pub home: PathBuf,
    real_inputs: bool,
}

impl World {
    /// An empty store, and no inputs but those that the test makes.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("ponypack-test-").tempdir().unwrap();
        fs::create_dir(folder.path().join("project")).unwrap();
        Self { home: folder.path().join("home"), folder, real_inputs: false }
    }

    /// An empty store, offline, with the real inputs on a mirror.
    pub fn real() -> Self {
        Self { real_inputs: true, ..Self::new() }
    }

    /// The store that tests share, offline: for those that only add to it.
    pub fn shared() -> Self {
        Self { home: inputs(), ..Self::real() }
    }

    /// A path in the project, which is where commands run.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join("project").join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Copies what a folder holds into the project.
    pub fn copy_in(&self, folder: impl AsRef<Path>) {
        ok(Command::new("cp").arg("-R").arg(folder.as_ref().join(".")).arg(self.path("")));
    }

    pub fn read(&self, relative: &str) -> String {
        fs_err::read_to_string(self.path(relative)).unwrap()
    }

    pub fn manifest(&self, content: impl AsRef<[u8]>) {
        self.write("ponypack.toml", content);
    }

    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(PONYPACK);
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.starts_with("PONYPACK_")
                || upper.ends_with("_PROXY")
                || ["XDG_", "AWS_", "DOCKER_", "REGISTRY_", "NETRC"]
                    .iter()
                    .any(|start| upper.starts_with(start))
            {
                command.env_remove(name);
            }
        }
        command.current_dir(self.path("")).stdin(Stdio::null());
        command
            .env("PONYPACK_HOME", &self.home)
            .env("HOME", self.folder.path())
            .env("NO_COLOR", "1");
        // Nothing listens here, so a test that would reach a real channel fails instead.
        command.env("PONYPACK_CONDA_MIRROR", "http://127.0.0.1:1");
        if self.real_inputs {
            command.env("PONYPACK_MIRROR", inputs().join("downloads")).arg("--offline");
        }
        command.args(arguments);
        command
    }

    #[track_caller]
    pub fn ok(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Outcome {
        ok(&mut self.command(arguments))
    }

    /// What a failing command says, with this world's folder shown as `[tmp]`.
    #[track_caller]
    pub fn fails(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        fails(&mut self.command(arguments)).replace(self.folder.path().to_str().unwrap(), "[tmp]")
    }

    /// The names of the store's entries, without their keys.
    pub fn stored(&self) -> Vec<String> {
        let ids = fs::read_dir(self.home.join("store/v1"))
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().file_name());
        let mut names: Vec<String> =
            ids.map(|id| id.to_str().unwrap().split_once('-').unwrap().1.into()).collect();
        names.sort();
        names
    }
}

pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn path(&self) -> PathBuf {
        self.stdout.trim_end().into()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

fn finish(command: &mut Command) -> (Option<i32>, Outcome) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    (output.status.code(), Outcome { stdout: text(&output.stdout), stderr: text(&output.stderr) })
}

#[track_caller]
pub fn ok(command: &mut Command) -> Outcome {
    let (code, outcome) = finish(command);
    assert_eq!(code, Some(0), "{command:?}\n{}{}", outcome.stdout, outcome.stderr);
    outcome
}

/// The standard error of a command that fails without crashing.
#[track_caller]
pub fn fails(command: &mut Command) -> String {
    let (code, outcome) = finish(command);
    assert!(
        matches!(code, Some(1 | 2)),
        "{command:?} gave {code:?}\n{}{}",
        outcome.stdout,
        outcome.stderr
    );
    outcome.stderr
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

/// Waits for a process to reach a `hold:` checkpoint.
#[track_caller]
pub fn wait_for(path: &Path) {
    let start = Instant::now();
    while !path.exists() {
        assert!(start.elapsed() < Duration::from_secs(120), "`{}` never appeared", path.display());
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A command that waits at `checkpoint` until the file `gate` is removed.
pub fn held(world: &World, arguments: &[&str], checkpoint: &str) -> Child {
    let trap = format!("{checkpoint}=hold:{}", world.path("gate").display());
    let child = world.command(arguments).env("PONYPACK_CHECKPOINT", trap).spawn().unwrap();
    wait_for(&world.path("gate"));
    child
}

#[track_caller]
pub fn release(world: &World, mut held: Child) {
    fs::remove_file(world.path("gate")).unwrap();
    assert!(held.wait().unwrap().success());
}

/// Changes a file in place, even a read-only one.
pub fn overwrite(path: &Path, content: impl AsRef<[u8]>) {
    let permissions = fs::metadata(path).unwrap().permissions();
    ponypack::os::set_mode(path, 0o644).unwrap();
    fs::write(path, content).unwrap();
    fs::set_permissions(path, permissions).unwrap();
}

/// Changes one field of a bundle's description, leaving its inventory consistent.
pub fn restate(bundle: &Path, field: &str, value: &str) {
    let path = bundle.join(ponypack::bundle::INVENTORY);
    let mut inventory: serde_json::Value =
        serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    inventory["bundle"][field] = value.into();
    let files: ponypack::tree::Tree = serde_json::from_value(inventory["files"].clone()).unwrap();
    inventory["digest"] =
        ponypack::tree::Digest::of_value(&(&inventory["bundle"], files)).to_string().into();
    overwrite(&path, inventory.to_string());
}

/// The same cases on every run.
pub fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x706f_6e79);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A tar of regular files.
pub fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

/// Bytes that do not compress, the same for the same seed.
pub fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}
