//! A real compiler, from the built checkout that `PONYPACK_TEST_PONYC` names.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{World, assert_says, ok, ponyc_bundle, ponyc_checkout};

fn write_shim_program(world: &World) {
    world.write("program/main.pony", include_str!("../../../recipes/probes/caller.pony"));
    world.write("program/shim.c", include_str!("../../../recipes/probes/shim.c"));
}

#[test]
#[cfg_attr(not(all(real_inputs, real_ponyc)), ignore = "needs PONYPACK_TEST_PONYC")]
fn verify_builds_pony_programs_and_shakes_hands() {
    let report = ok(World::shared().command(["verify"]).arg(ponyc_bundle())).stdout;
    assert_says(
        &report,
        &["ok: pony-lsp answers", "builds hello world", "ok: a C shim", "ok: a Pony program links"],
    );
}

#[test]
#[cfg_attr(not(all(real_inputs, real_ponyc)), ignore = "needs PONYPACK_TEST_PONYC")]
fn a_moved_install_links_and_runs_where_there_is_only_glibc() {
    let world = World::shared();
    ok(world.command(["install", "--prefix", "prefix", "--ponyc"]).arg(ponyc_checkout()));
    fs::rename(world.path("prefix"), world.path("moved ä")).unwrap();
    write_shim_program(&world);
    let bubblewrap = world.ok(["build", "sandbox-bubblewrap"]).path().join("bin/bwrap");
    let loader = Path::new("/lib64/ld-linux-x86-64.so.2");
    let in_bare_root = |command: &[&str]| {
        let mut bare = Command::new(&bubblewrap);
        bare.args(["--unshare-all", "--proc", "/proc", "--dev", "/dev", "--ro-bind"])
            .args([loader, loader]);
        for name in ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"] {
            let library = loader.canonicalize().unwrap().with_file_name(name);
            bare.arg("--ro-bind").args([&library, &library]);
        }
        ok(bare
            .arg("--bind")
            .arg(world.path(""))
            .args(["/w", "--chdir", "/w"])
            .args(command)
            .env_clear())
        .stdout
    };
    in_bare_root(&["moved ä/bin/ponyc", "program", "--output", "program"]);
    assert_eq!(in_bare_root(&["program/program"]), "a message starts at 0\n");
    for tool in ["pony-lsp", "pony-lint", "pony-doc"] {
        assert_says(&in_bare_root(&[&format!("moved ä/bin/{tool}"), "--version"]), &[tool]);
    }
}

#[test]
#[cfg_attr(not(all(real_inputs, real_ponyc)), ignore = "needs PONYPACK_TEST_PONYC")]
fn two_stores_and_two_folders_give_one_program() {
    let [first, second] = [World::shared(), World::real()].map(|world| {
        write_shim_program(&world);
        world.manifest("[ponyc]\nsysroot = 'bundled'\n");
        [&[][..], &["--debug"]].map(|flags| {
            let compile = ["--", "ponyc", "program", "--output", "program"];
            ok(world
                .command(["run", "--hermetic", "--ponyc"])
                .arg(ponyc_checkout())
                .args(compile)
                .args(flags));
            fs::read(world.path("program/program")).unwrap()
        })
    });
    assert!(first == second && first[0] != first[1]);
}
