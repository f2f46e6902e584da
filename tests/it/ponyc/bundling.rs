//! Whole bundles around a stand-in compiler, with real sysroots, libraries and tools.

use std::path::Path;
use std::process::Command;

use ponypack::bundle::Inventory;
use ponypack::bundle::binary::Binary;

use super::BARE;
use super::stand_in::{LLVM_22_COMMIT, StandIn, checkout};
use crate::support::{World, assert_says, ok};

/// The options that the launcher adds.
fn defaults(bundle: &Path) -> Vec<String> {
    let printed = ok(Command::new(bundle.join("bin/ponyc")).arg("--arguments")).stdout;
    printed.lines().skip(1).map(|line| line.replace(bundle.to_str().unwrap(), "")).collect()
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn install_in_a_built_checkout_takes_its_compiler_and_carries_its_libraries() {
    let world = World::shared();
    let root = checkout(&world, "ponyc", LLVM_22_COMMIT);
    StandIn::default().build(&world, "ponyc", "build_release", "release");
    let bundle =
        ok(world.command(["install", "--prefix", "../../prefix"]).current_dir(root.join("src")))
            .path();
    assert!(bundle.file_name().unwrap().to_str().unwrap().starts_with("0.69.1-"));
    assert_says(
        &ok(Command::new(world.path("prefix/bin/ponyc")).arg("--version")).stdout,
        &["0.69.1 [release]"],
    );

    let compiler =
        Binary::parse(&std::fs::read(bundle.join("libexec/ponyc")).unwrap()).unwrap().unwrap();
    assert_eq!(compiler.run_paths, ["$ORIGIN/../lib"]);
    assert!(bundle.join("lib/libatomic.so.1").is_file());
    assert_eq!(Inventory::read(&bundle).unwrap().description.glibc_floor, compiler.glibc);
    // The machine that built the stand-in has libc-dev and gcc.
    assert_eq!(defaults(&bundle), [""; 0]);
    assert_says(
        &ok(world.command(["verify"]).arg(&bundle)).stdout,
        &["ok: a C shim", "ok: a Pony program links `lib:clang_rt.profile`"],
    );

    std::fs::rename(&bundle, world.path("it's here")).unwrap();
    assert_says(&world.fails(["verify", "it's here"]), &["out of its link line"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_compiler_itself_says_which_llvm_and_run_follows_its_major() {
    let world = World::shared();
    checkout(&world, ".", LLVM_22_COMMIT);
    world.manifest(format!(
        "{BARE}[recipe.libs.write]\na = ''\n[recipe.run-toolchain.write]\n'bin/clang' = \"#!/bin/sh\\necho {{{{ llvm }}}}\"\n"
    ));
    world.ok(["libs"]);
    let differences = |stand_in: StandIn| {
        stand_in.build(&world, ".", "build_release", "release");
        let bundle = world.ok(["build", "--ponyc", "."]).path();
        Inventory::read(&bundle).unwrap().description.ponyc.unwrap().llvm_differences
    };
    assert_eq!(differences(StandIn::default()), None);
    let text = "this LLVM cannot merge Windows manifests";
    assert_eq!(
        differences(StandIn { llvm: "22.1.0", text, ..StandIn::default() }).unwrap(),
        "the prebuilt LLVM 22.1.0 is not the vendored 22.1.6 and lacks ponyc's patches (a-fix)"
    );

    // LLVM 22's parts stand in for those of 21, whose source only upstream has.
    StandIn { llvm: "21.1.8", ..StandIn::default() }.install(&world, "older");
    let older = "
        [recipe.bundle-content]
        copy = [
          { from = 'target-parts', with = { llvm = '22', llvm_version = '22.1.0' }, exclude = ['lib/clang'] },
          { from = 'ponyc-parts', with = { llvm = '22', llvm_version = '22.1.0' } },
        ]
        write.'lib/clang/21/include/stddef.h' = ''";
    world.manifest(world.read("ponypack.toml") + older);
    assert_eq!(world.ok(["run", "--ponyc", "older", "clang"]).stdout, "21\n");
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_sysroot_is_the_oldest_that_defines_what_the_runtime_needs() {
    let world = World::shared();
    let install = |needs| StandIn { needs, ..StandIn::default() }.install(&world, needs);
    // `stat64` is in 2.17's libc_nonshared.a, and `stime` is only a hidden version in later ones.
    for (needs, glibc) in
        [("stat64", "2.17"), ("getrandom", "2.28"), ("gettid", "2.34"), ("__isoc23_strtol", "2.39")]
    {
        install(needs);
        world.manifest(format!("[bundle]\ncomponents = ['sysroot']\n[ponyc]\nfrom = '{needs}'\n[recipe.chosen.write]\nglibc = '{{{{ glibc }}}}'\n"));
        world.ok(["build", "chosen"]);
        assert_eq!(world.read("result/glibc"), glibc);
    }
    install("from_the_future");
    assert_says(
        &world.fails(["build", "--ponyc", "from_the_future"]),
        &["`from_the_future`, which glibc 2.39 does not define"],
    );
    install("stime");
    world.manifest("[bundle]\nglibc = '2.34'\n");
    assert_says(
        &world.fails(["build", "--ponyc", "stime"]),
        &["`stime`, which glibc 2.34 does not define", "remove `glibc`"],
    );
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_manifest_can_demand_the_bundled_sysroot_and_gets_a_baseline_cpu() {
    let world = World::shared();
    world.write("ponyc.tar", StandIn::default().archive());
    world.manifest("[bundle]\ncomponents = ['clang', 'sysroot']\n[ponyc]\nfrom = 'ponyc.tar'\nsysroot = 'bundled'\n");
    let bundle = world.ok(["build"]).path();
    assert_eq!(defaults(&bundle), ["--sysroot=/sysroot/x86_64-linux-gnu", "--cpu=x86-64"]);
    assert!(!bundle.join("lib/x86-64/libponyc.a").exists());
    let inside = world.ok(["run", "--hermetic", "ponyc", "--arguments"]).stdout;
    assert_says(&inside, &["--sysroot=/ponypack/bundle/sysroot/x86_64-linux-gnu"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_language_server_that_does_not_answer_fails_the_build() {
    let world = World::shared();
    let tree = StandIn::default().install(&world, "tree");
    std::fs::copy(tree.join("bin/ponyc"), tree.join("bin/pony-lsp")).unwrap();
    assert_says(
        &world.fails(["build", "--ponyc", "tree"]),
        &["pony-lsp does not answer `initialize`"],
    );
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_compiler_newer_than_every_pinned_glibc_runs_on_a_copy_of_the_hosts() {
    let world = World::shared();
    StandIn::default().install(&world, "tree");
    world.manifest("[vars]\nglibc_versions = { '2.17' = '3.10' }\n[ponyc]\nfrom = 'tree'\n");
    assert_says(&world.ok(["run", "--hermetic", "ponyc", "--version"]).stdout, &["0.69.1"]);
}
