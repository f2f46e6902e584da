//! What a recipe's script can and cannot reach.

use std::fs;
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use crate::support::*;

const CONFINING: [&str; 2] = ["namespaces", "landlock"];

/// The script is unique to its world, so that the shared store has no result for it.
fn with_script(script: &str) -> World {
    let world = World::shared();
    world.manifest(format!(
        "[recipe.trial]\nscript = '''\n# {}\n{script}\n'''\n",
        world.path("").display()
    ));
    world
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_script_cannot_read_a_host_file_or_reach_loopback() {
    let host = World::new();
    let file = host.write("host.txt", "of the host");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    for reach in
        [format!("cat {}", file.display()), format!("echo hello > /dev/tcp/127.0.0.1/{port}")]
    {
        let world = with_script(&format!("{reach}\ntouch \"$out/reached\""));
        for level in CONFINING {
            assert_says(
                &world.fails(["build", "trial", "--max-isolation", level]),
                &[&format!("isolation: {level}"), "the recipe `trial` failed"],
            );
        }
        // The same script does get through where nothing stops it.
        world.ok(["build", "trial", "--max-isolation", "clean-env"]);
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn check_catches_an_unrepeatable_recipe() {
    let world = with_script("echo $SRANDOM$SRANDOM > \"$out/dice\"; echo same > \"$out/steady\"");
    let refusal = world.fails(["build", "trial", "--check"]);
    assert_says(&refusal, &["`trial` does not build the same twice", "`dice` has changed"]);
    assert!(!refusal.contains("steady"));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn an_entry_built_below_the_required_level_is_not_reused() {
    let world = with_script("touch \"$out/a\"");
    let isolation = |arguments: &[&str]| {
        world.ok([&["build", "trial", "--json"], arguments].concat()).json()["record"]["isolation"]
            .clone()
    };
    assert_eq!(isolation(&["--max-isolation", "clean-env"]), "clean-env");
    assert_eq!(isolation(&[]), "clean-env");
    world.manifest(world.read("ponypack.toml") + "[bundle]\nisolation = 'namespaces'\n");
    assert_says(
        &world.fails(["build", "trial", "--max-isolation", "landlock"]),
        &["requires `namespaces`", "only `landlock`"],
    );
    assert_eq!(isolation(&[]), "namespaces");
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn values_reach_a_script_as_text_and_failures_keep_their_log() {
    let world = World::real();
    world.manifest("[recipe.trial]\nenv = { word = '$(touch x); `false`' }\nscript = 'echo \"said $word\"; exit 3'\n");
    assert_says(
        &world.fails(["build", "trial"]),
        &["exit status: 3", "said $(touch x); `false`", "ponypack log trial"],
    );
    assert_eq!(world.ok(["log", "trial"]).stdout, "said $(touch x); `false`\n");
    assert!(!world.stored().contains(&"trial".into()));
    world.manifest("[recipe.silent]\nscript = 'false'");
    world.fails(["build", "silent"]);
    assert_says(&world.ok(["log"]).stderr, &["`silent` printed nothing"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn no_level_lets_the_hosts_compiler_or_its_variables_in() {
    for level in CONFINING.into_iter().chain(["clean-env"]) {
        let world =
            with_script("echo \"${CC-}${CFLAGS-}${PONYPATH-}$(command -v cc)\" > \"$out/seen\"");
        let junk = ["CC", "CFLAGS", "PONYPATH"].map(|name| (name, "junk"));
        ok(world.command(["build", "trial", "--max-isolation", level]).envs(junk));
        assert_eq!(world.read("result/seen"), "\n", "{level}");
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_script_and_its_children_end_with_ponypack() {
    const SLEEPERS: &str = r"exec 3>&1; (trap '' TERM; sleep 100) &
        printf 'rule r\n command = exec >&3; echo started; sleep 100\nbuild b: r\n' > build.ninja
        ninja > /dev/null";
    for level in CONFINING.into_iter().chain(["clean-env"]) {
        for signal in ["-INT", "-TERM", "-KILL"] {
            let world = World::shared();
            let name =
                format!("sleeper{}", &sha256(world.path("").as_os_str().as_encoded_bytes())[..8]);
            world.manifest(format!(
                "[recipe.{name}]\ntools = ['conda-build-tools']\nscript = '''\n{SLEEPERS}'''"
            ));
            let build = world.command(["build", &name, "--quiet", "--max-isolation", level]);
            // Tests that run in a shell's background would pass on an ignored SIGINT.
            let mut build =
                through(Command::new("env").arg("--default-signal"), &build).spawn().unwrap();
            while world.command(["log", &name]).output().unwrap().stdout.is_empty() {
                assert!(build.try_wait().unwrap().is_none());
            }
            ok(Command::new("sh").args(["-c", "kill $0 $1", signal, &build.id().to_string()]));
            build.wait().unwrap();
            // Each process of the script has its log as output.
            let logs = fs::read_dir(world.home.join("logs")).unwrap().flatten();
            let log = logs.map(|log| log.path()).find(|log| log.to_str().unwrap().contains(&name));
            let is_writing =
                |process: fs::DirEntry| fs::read_link(process.path().join("fd/1")).ok() == log;
            let is_running = || fs::read_dir("/proc").unwrap().flatten().any(is_writing);
            let mut patience = (0..500).inspect(|_| std::thread::sleep(Duration::from_millis(20)));
            assert!(patience.any(|_| !is_running()), "{level} {signal}");
        }
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_kill_or_a_full_disk_after_a_script_stores_nothing() {
    for action in ["kill", "enospc"] {
        let world = with_script("echo made > $out/file");
        let mut build = world.command(["build", "trial"]);
        build.env("PONYPACK_CHECKPOINT", format!("script.done={action}"));
        assert!(!build.output().unwrap().status.success());
        assert_says(&world.ok(["build", "trial"]).stderr, &["building trial"]);
        assert_eq!(world.read("result/file"), "made\n");
    }
}

#[test]
fn another_compiler_at_the_same_path_changes_the_key() {
    let world = World::new();
    world.manifest("[source.own]\npath = 'own'\n[recipe.trial]\ntools = ['own']\nscript = 'cc'");
    let [before, after] = ["14", "15"].map(|version| {
        world.write("own/bin/cc", version);
        world.ok(["why", "trial", "--offline", "--json"]).json()[0]["id"].clone()
    });
    assert_ne!(before, after);
}

#[test]
fn code_for_the_native_cpu_is_refused_before_it_gets_a_key() {
    let world = World::new();
    for (manifest, name) in [
        ("[recipe.trial]\nscript = 'clang -march=native a.c'", "trial"),
        ("[recipe.trial]\nenv.flags = '-mcpu=native'\nscript = 'clang $flags a.c'", "trial"),
        (
            "[llvm]\nfrom-source = true\ncmake-options = ['-DCMAKE_CXX_FLAGS=-march=native']",
            "bundle",
        ),
    ] {
        world.manifest(manifest);
        assert_says(&world.fails(["build", name, "--offline"]), &["=native`", "name the CPU"]);
    }
    world.manifest(
        "[recipe.trial]\nscript = '''# Not -march=native.\nsed -i s/-march=native// Makefile'''",
    );
    world.ok(["build", "trial", "--offline", "--dry-run"]);
}
