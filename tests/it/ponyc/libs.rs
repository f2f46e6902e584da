//! `libs`: what it puts in a checkout, and what it leaves alone.

use std::fs;
use std::process::Command;

use super::stand_in::{LLVM_22_COMMIT, checkout};
use crate::machines::{folders, on_machine};
use crate::support::{World, assert_says, ok};

const CRT: &str = "lib/llvm/src/compiler-rt/lib/builtins/crtbegin.c";

/// Makes `libs` give files that hold `word`.
fn give(world: &World, word: &str) {
    world.manifest(format!(
        "[recipe.libs.write]\n'lib/a.a' = '{word}'\n'lib/b.a' = '{word}'\n\
         [recipe.libs-crt.write]\n'compiler-rt/lib/builtins/crtbegin.c' = '{word} {{{{ llvm }}}}'\n"
    ));
}

fn small() -> World {
    let world = World::new();
    checkout(&world, ".", LLVM_22_COMMIT);
    give(&world, "first");
    world
}

#[test]
fn it_says_how_the_llvm_differs_and_touches_nothing_the_second_time() {
    let world = small();
    let outcome = ok(world.command(["libs"]).current_dir(world.path("src")));
    assert_eq!(outcome.path(), world.path("build/libs"));
    assert_says(
        &outcome.stderr,
        &[
            "the prebuilt LLVM 22.1.0 is not the vendored 22.1.6 and lacks ponyc's patches (a-fix)\n",
        ],
    );

    let times = || {
        ["build/libs/lib/a.a", CRT]
            .map(|file| fs::metadata(world.path(file)).unwrap().modified().unwrap())
    };
    let before = times();
    assert_eq!(world.ok(["libs", "--json"]).json()["changed"], false);
    assert_eq!(times(), before);

    fs::remove_file(world.path("build/libs/lib/a.a")).unwrap();
    world.ok(["libs"]);
    assert_eq!(world.read("build/libs/lib/a.a"), "first");
    give(&world, "second");
    world.ok(["libs"]);
    assert_eq!([world.read("build/libs/lib/a.a"), world.read(CRT)], ["second", "second 22"]);
}

#[test]
fn the_crt_sources_stay_ours_when_build_is_removed_and_the_users_stay_theirs() {
    let world = small();
    world.ok(["libs"]);
    fs::remove_dir_all(world.path("build")).unwrap();
    give(&world, "second");
    world.ok(["libs"]);
    assert_eq!(world.read(CRT), "second 22");

    world.write(CRT, "an edit");
    assert_says(&world.ok(["libs"]).stderr, &["crtbegin.c`, which ponypack did not write"]);
    assert_eq!(world.read(CRT), "an edit");
}

#[test]
fn the_major_comes_from_the_pin() {
    let world = small();
    checkout(&world, ".", "2078da43e25a4623cab2d0d60decddf709aaea28");
    assert_says(&world.ok(["libs"]).stderr, &["LLVM 21.1.8 lacks ponyc's patches"]);
    assert_eq!(world.read(CRT), "first 21");

    checkout(&world, ".", &"1".repeat(40));
    world.write("CHANGELOG.md", "- Update to LLVM 22.1.6 (PR)\n");
    assert_says(&world.fails(["libs"]), &["whose version ponypack does not know"]);
    world.write(
        "CHANGELOG.md",
        "- Fix an LLVM crash\n- Update to LLVM 22.1.8 (PR)\n- Update to LLVM 22.1.6 (PR)\n",
    );
    assert_says(&world.ok(["libs"]).stderr, &["not the vendored 22.1.8"]);
    assert_says(&world.fails(["libs", "src"]), &["not a ponyc checkout"]);
}

#[test]
fn what_ponypack_did_not_make_is_never_overwritten() {
    let world = small();
    world.write("build/libs/lib/a.a", "hours of work");
    assert_says(&world.fails(["libs"]), &["ponypack did not make it"]);
    assert_eq!(world.read("build/libs/lib/a.a"), "hours of work");
    fs::remove_dir_all(world.path("build/libs")).unwrap();

    world.write("lib/llvm/src/.git", "gitdir: elsewhere");
    assert_says(&world.fails(["libs"]), &["is in use but lacks", "crtbegin.c"]);
    world.write(CRT, "the submodule's");
    world.ok(["libs"]);
    assert_eq!(world.read(CRT), "the submodule's");

    // As upstream's own build of LLVM would, on top of ours.
    world.write("build/libs/lib/a.a", "hours of work");
    give(&world, "second");
    assert_says(&world.fails(["libs"]), &["`lib/a.a` has changed"]);
    assert_eq!(world.read("build/libs/lib/a.a"), "hours of work");
}

#[test]
fn a_kill_or_a_full_disk_leaves_the_old_or_the_new_whole() {
    for step in ["tree.write#2", "libs.sync", "libs.rename", "libs.renamed"] {
        for action in ["kill", "enospc"] {
            let world = small();
            world.ok(["libs"]);
            give(&world, "second");
            world.ok(["build", "libs"]);
            world.ok(["build", "libs-crt"]);
            let stopped = world
                .command(["libs"])
                .env("PONYPACK_CHECKPOINT", format!("{step}={action}"))
                .output();
            assert!(!stopped.unwrap().status.success());
            let both = || ["a", "b"].map(|name| world.read(&format!("build/libs/lib/{name}.a")));
            assert_eq!(
                both(),
                [if step == "libs.renamed" { "second" } else { "first" }; 2],
                "{step}={action}"
            );
            world.ok(["libs"]);
            assert_eq!(both(), ["second"; 2]);
            assert_eq!(fs::read_dir(world.path("build")).unwrap().count(), 1);
        }
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn one_that_a_containers_image_holds_is_replaced() {
    let world = World::new();
    checkout(&world, "image", LLVM_22_COMMIT);
    give(&world, "first");
    world.ok(["libs", "image"]);
    give(&world, "second");
    folders(&world, &["layer", "work", "root"]);
    let overlay = "--dev-bind / / --overlay-src ./image --overlay ./layer ./work ./root";
    ok(&mut on_machine(&world, overlay, &world.command(["libs", "root"])));
    assert_eq!(world.read("layer/build/libs/lib/a.a"), "second");
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_cmake_project_links_what_ponyc_links_with_either_compiler() {
    let world = World::shared();
    checkout(&world, ".", LLVM_22_COMMIT);
    world.copy_in(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/libs-project"));
    world.ok(["libs"]);
    assert_says(
        &ok(Command::new(world.path("build/libs/bin/llvm-link")).arg("--version")).stdout,
        &["LLVM version 22"],
    );
    assert!(!world.path("build/libs/lib/libLLVMAMDGPUCodeGen.a").exists());

    let host = ["run", "env", "-u", "CMAKE_PREFIX_PATH", "CC=gcc", "CXX=g++"];
    for (folder, run) in [("hermetic", &["run", "--hermetic"][..]), ("host", &host)] {
        let script = format!(
            "cmake -G Ninja -B {folder} && cmake --build {folder} && cd {folder} && ./harnesses"
        );
        assert_says(
            &ok(world.command(run).args(["sh", "-c", &script])).stdout,
            &["[  PASSED  ] 1 test"],
        );
        for program in ["by-targets", "by-archives"] {
            let script = format!(
                "cd {folder} && ./{program} ../answer.c && llvm-nm answer.so && rm answer.so {program}"
            );
            let printed = ok(world.command(run).args(["sh", "-c", &script])).stdout;
            assert_says(&printed, &["riscv64", "wasm32", " T answer"]);
            assert!(!printed.contains("amdgcn"));
        }
    }
}
