//! `run` and `env`.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use super::BARE;
use super::stand_in::{StandIn, checkout};
use crate::support::{World, assert_says, fails, ok, wait_for};

/// A toolchain of one script, in a store with an awkward path.
fn small(word: &str) -> World {
    let mut world = World::new();
    world.home = world.path("O'Brien $HOME ä");
    give(&world, word);
    world
}

fn give(world: &World, word: &str) {
    world.manifest(format!(
        "[recipe.run-toolchain.write]\n'bin/clang' = \"#!/bin/sh\\necho {word}\\n\"\n"
    ));
}

#[test]
fn the_command_gets_its_own_arguments_status_and_signals() {
    let world = small("pinned");
    assert_eq!(world.ok(["run", "--", "clang"]).stdout, "pinned\n");
    assert_eq!(world.ok(["run", "printf", "%s|", "--json", "a b", ""]).stdout, "--json|a b||");
    let status =
        |arguments: &[&str]| world.command(["run", "--"]).args(arguments).output().unwrap().status;
    assert_eq!(status(&["sh", "-c", "exit 42"]).code(), Some(42));
    assert_eq!(status(&["sh", "-c", "kill $$"]).signal(), Some(15));
    assert_eq!(status(&["no-such-program"]).code(), Some(127));
}

#[test]
fn each_shell_reads_env_back() {
    let world = small("pinned");
    let fish = std::env::var_os("PONYPACK_TEST_INPUTS").map(|_| ("fish", "fish"));
    for (shell, syntax) in [("sh", "sh"), ("bash", "bash")].into_iter().chain(fish) {
        let script = world.ok(["env", "--shell", syntax]).stdout + "clang; \"$CC\"; printf end";
        assert_eq!(
            ok(Command::new(shell).args(["-c", &script]).env("HOME", world.path(""))).stdout,
            "pinned\npinned\nend"
        );
    }
    let github = ok(world.command(["env", "--shell", "github"]).env("PATH", "/usr/bin")).stdout;
    let variables = github.lines().map(|line| line.split_once('=').unwrap());
    assert_eq!(
        ok(Command::new("/bin/sh").args(["-c", "clang"]).envs(variables)).stdout,
        "pinned\n"
    );
    world.ok(["gc"]);
    assert_eq!(
        ok(&mut Command::new(github.lines().find_map(|line| line.strip_prefix("CC=")).unwrap()))
            .stdout,
        "pinned\n"
    );
}

/// The clang of this toolchain prints its LLVM major, and the bundle fails `verify`.
const BY_MAJOR: &str = r##"
[recipe.run-toolchain.write]
'bin/clang' = "#!/bin/sh\necho {{ llvm }}\n"
[recipe.bundle-content.write]
nothing = ""
[recipe.ponyc-system.write]
nothing = ""
"##;

#[test]
fn a_checkout_keeps_its_toolchain_whatever_state_its_compiler_is_in() {
    for from in [".", "build/release"] {
        let world = World::new();
        checkout(&world, ".", "2078da43e25a4623cab2d0d60decddf709aaea28");
        world.manifest(format!("{BARE}[ponyc]\nfrom = '{from}'\n{BY_MAJOR}"));
        let check = || {
            let outcome = ok(world.stand_in(&["run"]).arg("clang"));
            assert_eq!(outcome.stdout, "21\n");
            assert_says(&outcome.stderr, &["going on without the checkout's compiler"]);
            assert_says(
                &fails(world.stand_in(&["run"]).arg("ponyc")),
                &["cannot run `ponyc` without"],
            );
        };
        check();
        StandIn { llvm: "21.1.8", ..StandIn::default() }.build(
            &world,
            ".",
            "build_release",
            "release",
        );
        check();
        let manifest = world.read("ponypack.toml");
        world.manifest(
            manifest.replace(
                "[recipe.ponyc-system.write]\nnothing",
                "[recipe.ponyc-system.write]\n'..'",
            ),
        );
        assert_says(&fails(world.stand_in(&["run"]).arg("clang")), &["ponyc-system"]);
        world.manifest(manifest);
        std::fs::remove_file(world.path("build/build_release/src/libponyrt/libponyrt.a")).unwrap();
        check();
        assert_says(&world.fails(["run", "--ponyc", ".", "clang"]), &["the compiler lacks"]);
    }
}

#[test]
fn gc_spares_the_toolchain_of_each_choice() {
    let world = World::new();
    world.manifest("[recipe.run-toolchain.write]\ntargets = '{{ targets }}'");
    world.ok(["env"]);
    world.ok(["env", "--target", "riscv64-linux-gnu"]);
    world.ok(["gc"]);
    assert_eq!(world.stored(), ["run-toolchain"; 2]);
}

#[test]
fn gc_spares_the_toolchain_of_a_running_command() {
    let world = small("first");
    let script = "touch started; while test -e started; do sleep 0.01; done; clang";
    let running = world
        .command(["run", "sh", "-c", script])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    wait_for(&world.path("started"));
    give(&world, "second");
    world.ok(["env"]);
    world.ok(["gc"]);
    std::fs::remove_file(world.path("started")).unwrap();
    assert_eq!(running.wait_with_output().unwrap().stdout, b"first\n");
    assert_eq!(world.stored(), ["run-toolchain"; 2]);
    world.ok(["gc"]);
    assert_eq!(world.stored(), ["run-toolchain"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_hermetic_run_sees_nothing_of_the_host_and_loses_nothing_to_gc() {
    let world = World::real();
    let script = "touch started; while test -e started; do sleep 0.01; done; ls /usr/lib/crt1.o";
    let running = world
        .command(["run", "--hermetic", "sh", "-c", script])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    wait_for(&world.path("started"));
    world.ok(["gc"]);
    std::fs::remove_file(world.path("started")).unwrap();
    assert_eq!(running.wait_with_output().unwrap().stdout, b"/usr/lib/crt1.o\n");

    let script = "pwd; echo \"[$CFLAGS]\"; ls /; grep -c : /proc/net/dev; type gcc || touch made; ! touch \"$CC\"";
    let seen =
        ok(world.command(["run", "--hermetic", "sh", "-c", script]).env("CFLAGS", "junk")).stdout;
    assert_eq!(
        seen.split_whitespace().collect::<Vec<_>>().join(" "),
        "/work [] bin dev home lib64 ponypack proc tmp usr work 1"
    );
    assert!(world.path("made").exists());
    let refusal = world.fails(["run", "--hermetic", "--max-isolation", "landlock", "true"]);
    assert_says(&refusal, &["needs user namespaces"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn what_run_compiles_needs_only_an_old_glibc_and_names_no_store() {
    let world = World::shared();
    world.write("main.cpp", "#include <string>\n#include <sys/syscall.h>\n#include <zlib.h>\nint libponyrt_needs = SYS_pidfd_open;\nint main() { return std::string(zlibVersion()).empty(); }");
    world.ok(["run", "sh", "-c", "$CXX -g main.cpp -lz -o program && ./program"]);
    let bytes = std::fs::read(world.path("program")).unwrap();
    let program = ponypack::bundle::binary::Binary::parse(&bytes).unwrap().unwrap();
    assert!(program.glibc.unwrap() <= "2.17".parse().unwrap());
    assert!(
        program.needed.iter().all(|library| !library.contains("++") && !library.contains("libz"))
    );
    assert!(memchr::memmem::find(&bytes, b"/store/v1/").is_none());

    world.write("call.c", "#include <sys/syscall.h>\nint libponyrt_needs = SYS_pidfd_open;");
    for target in ["aarch64-linux-gnu", "aarch64-linux-musl", "riscv64-linux-gnu"] {
        world.ok([
            "run",
            "--target",
            target,
            "clang",
            &format!("--target={target}"),
            "-c",
            "call.c",
        ]);
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_host_without_glibcs_loader_is_lent_one() {
    let world = World::shared();
    world.ok(["env"]);
    let loader = std::fs::canonicalize("/lib64/ld-linux-x86-64.so.2").unwrap();
    let mut hidden =
        Command::new(world.ok(["build", "sandbox-bubblewrap"]).path().join("bin/bwrap"));
    hidden
        .args(["--dev-bind", "/", "/", "--tmpfs", "/etc", "--tmpfs"])
        .arg(std::fs::canonicalize("/lib64").unwrap());
    hidden
        .arg(loader)
        .args([crate::support::PONYPACK, "run", "--offline", "--home"])
        .arg(&world.home);
    assert_says(
        &ok(hidden.args(["clang", "--version"]).current_dir(world.path(""))).stdout,
        &["clang version"],
    );
}
