//! The real recipe on LLVM's real source, as far as one small library.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use ponypack::tree::Tree;

use crate::support::*;

const LIBRARY: &str = "lib/libLLVMDemangle.a";
const SETTINGS: &str = "[llvm]\nbackends = ['X86']\nparts = ['LLVMDemangle']\n";
/// Without its tests the source is a tenth of the files, and so quicker to patch.
const PATCHED: &str = r#"source = "patched"
[recipe.slim]
copy = [{ from = "llvm-release", exclude = ["*/{test,unittests}", "{llvm,clang}/docs", "libc/src"] }]
[recipe.patched]
copy = [{ from = "slim" }]
patches = ["mark.diff"]
"#;

/// Adds a function to each of `files`, with text that no earlier run has compiled.
fn patched(files: &[&str]) -> (World, String) {
    let world = World::shared();
    let mark = sha256(world.path("").as_os_str().as_encoded_bytes());
    let part = |file: &&str| {
        let path = format!("llvm/lib/Demangle/{file}.cpp");
        format!(
            "--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n+const char *mark{file}() {{ return \"{mark}\"; }}\n"
        )
    };
    world.write("mark.diff", files.iter().map(part).collect::<String>());
    world.manifest(format!("{SETTINGS}{PATCHED}"));
    (world, mark)
}

const ALL_FILES: [&str; 6] = [
    "Demangle",
    "DLangDemangle",
    "ItaniumDemangle",
    "MicrosoftDemangle",
    "MicrosoftDemangleNodes",
    "RustDemangle",
];

fn log_path(world: &World, options: &[&str]) -> std::path::PathBuf {
    let plan =
        world.ok(["build", "llvm-build", "--dry-run", "--json"].iter().chain(options)).json();
    let id = plan.as_array().unwrap().last().unwrap()["id"].as_str().unwrap();
    world.home.join(format!("logs/{id}.log"))
}

fn holds(file: &Path, text: &str) -> bool {
    fs_err::read(file)
        .is_ok_and(|content| memchr::memmem::find(&content, text.as_bytes()).is_some())
}

/// Killed when dropped.
struct Running(Child);

impl Running {
    #[track_caller]
    fn until(mut self, is_done: impl Fn() -> bool) -> Self {
        while !is_done() {
            assert_eq!(self.0.try_wait().unwrap(), None, "it ended too soon");
            std::thread::sleep(Duration::from_millis(10));
        }
        self
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_patch_recompiles_only_its_file_and_gives_what_a_clean_build_does() {
    // With the whole source and its test suites configured. The check compiles one file against a
    // precompiled header, which the small library has no use for.
    let plain = World::shared();
    let object = "lib/Option/CMakeFiles/LLVMOption.dir/Arg.cpp.o";
    plain.manifest(format!(
        "{SETTINGS}check = ['{object}']\ncmake-options = ['-DUNIQUE={}']",
        plain.path("").display()
    ));
    let log = log_path(&plain, &[]);
    let entry = plain.ok(["build", "llvm-build"]).path();
    assert!(
        holds(&entry.join(LIBRARY), "itaniumDemangle") && !holds(&entry.join(LIBRARY), "/build/")
    );
    assert!(holds(&log, "pch_support.dir/cmake_pch.hxx.pch") && holds(&log, object));

    let (world, mark) = patched(&["DLangDemangle"]);
    let log = log_path(&world, &[]);
    let entry = world.ok(["build", "llvm-build"]).path();
    assert!(holds(&log, "compiled 1, reused 5") && holds(&entry.join(LIBRARY), &mark));
    world.ok(["build", "llvm-build", "--check"]);
    assert!(holds(&log, "[7/7]") && holds(&log, "reused 0"));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_killed_build_resumes_without_redoing_what_was_finished() {
    let (world, _) = patched(&ALL_FILES);
    let log = log_path(&world, &[]);
    let mut build = world.command(["build", "llvm-build", "--jobs", "1"]);
    let build = Running(build.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    drop(build.until(|| holds(&log, "[3/7]")));
    let first = fs_err::read_to_string(&log).unwrap();

    assert_says(&world.ok(["build", "llvm-build"]).stderr, &["resuming llvm-build"]);
    let second = fs_err::read_to_string(&log).unwrap();
    assert!(!second.contains("Configuring done"));
    for line in first.lines().filter(|line| line.starts_with("[1/7]") || line.starts_with("[2/7]"))
    {
        assert!(!second.contains(line.split_once(']').unwrap().1), "{line} was done again");
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn workers_compile_the_same_library_as_this_machine() {
    let (world, _) = patched(&ALL_FILES);
    // Started by root, a worker runs as another user, who must be able to reach it.
    let (entry, public) = (world.ok(["build", "llvm-worker"]).path(), tempfile::tempdir().unwrap());
    ponypack::os::set_mode(public.path(), 0o755).unwrap();
    let copy = public.path().join("worker");
    Tree::scan(&entry).unwrap().copy(&entry, &copy, ponypack::tree::Access::Writable).unwrap();
    let workers = ["first", "second"].map(|name| {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let log = world.path(name);
        let mut worker = Command::new(copy.join("bin/llvm-worker"));
        worker.args([
            "--listen=127.0.0.1",
            "--allow=127.0.0.1",
            "--no-fork",
            "--log-level=info",
            &format!("--port={}", address.port()),
        ]);
        let running = Running(worker.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap());
        let running = running.until(|| TcpStream::connect(address).is_ok());
        (format!("--worker={address}/1"), log, running)
    });

    let mut stranger = Command::new(copy.join("bin/distcc"));
    stranger.args(["true", "-c", "-o"]).args([world.path("a.o"), world.write("a.i", "")]);
    stranger.env("DISTCC_HOSTS", workers[0].0.trim_start_matches("--worker="));
    stranger.env("DISTCC_DIR", world.path("")).env("DISTCC_FALLBACK", "0").output().unwrap();
    assert!(holds(&workers[0].1, "lookup of true in DISTCC_CMDLIST failed"));

    let shared = world.ok(["build", "llvm-build", &workers[0].0, &workers[1].0]).path();
    for (_, log, _) in &workers {
        assert!(holds(log, "COMPILE_OK"), "{}", fs_err::read_to_string(log).unwrap());
    }
    let local = world.ok(["build", "llvm-build"]).path();
    assert!(holds(
        &world
            .home
            .join(format!("logs/{}.log", local.parent().unwrap().file_name().unwrap().display())),
        "compiled 6"
    ));
    assert_ne!(shared, local);
    assert_eq!(Tree::scan(&shared).unwrap(), Tree::scan(&local).unwrap());
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_example_forks_patch_applies_to_the_pinned_source() {
    let world = World::shared();
    world.copy_in(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/clang-fork"));
    let source = world.ok(["build", "fork"]).path();
    assert!(holds(&source.join("clang/lib/Frontend/InitPreprocessor.cpp"), "__pony_clang__"));
    assert!(source.join("clang/test/Fork/pony-macro.c").exists());
}
