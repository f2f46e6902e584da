//! Reading a compiler in each of its forms, and refusing what is none.

use std::fs;

use ponypack::ponyc::Facts;
use ponypack::signing::SecretKey;
use ponypack::tree::Tree;
use sha2::Digest;

use super::BARE;
use super::stand_in::{LLVM_22_COMMIT, StandIn, checkout};
use crate::support::*;

fn bare() -> World {
    let world = World::new();
    world.manifest(BARE);
    world
}

fn planned_compiler(world: &World, compiler: &str) -> String {
    let plan = world.ok(["build", "--dry-run", "--ponyc", compiler]).stdout;
    plan.lines().find(|line| line.ends_with("-ponyc")).unwrap().into()
}

#[test]
fn version_and_arch_come_from_the_build_that_is_named() {
    let world = World::new();
    let root = checkout(&world, "ponyc", LLVM_22_COMMIT);
    let mut install = world.command(["install", "--prefix", "prefix"]);
    assert_says(&fails(install.current_dir(root.join("src"))), &["no compiler has been built"]);
    let build = |version, arch, binary, output| {
        StandIn { version, arch, ..StandIn::default() }.build(&world, "ponyc", binary, output)
    };
    build("0.69.1-debug", "native", "build_debug", "debug");
    build("0.69.1-traced", "x86-64-v3", "build_traced", "release-dtrace");
    assert_says(&Facts::inspect(&root).unwrap_err().to_string(), &["more than one compiler"]);

    build("0.69.1-abc", "x86-64", "build_x86-64-release", "release");
    let read = |folder: &str| {
        Facts::inspect(&world.path(folder))
            .map(|facts| format!("{} {} {}", facts.version, facts.arch, facts.llvm))
            .unwrap()
    };
    assert_eq!(read("ponyc"), "0.69.1-abc x86-64 22.1.6");
    assert_eq!(read("ponyc/build/debug"), "0.69.1-debug native 22.1.6");
    assert_eq!(read("ponyc/build/build_traced"), "0.69.1-traced x86-64-v3 22.1.6");
}

#[test]
fn a_prefix_with_one_version_means_that_version() {
    let world = bare();
    StandIn::default().install(&world, "prefix/lib/pony/0.69.1");
    assert_eq!(
        planned_compiler(&world, "prefix"),
        planned_compiler(&world, "prefix/lib/pony/0.69.1")
    );
    assert_eq!(
        planned_compiler(&world, "prefix"),
        planned_compiler(&world, "prefix/lib/pony/0.69.1/bin/ponyc")
    );
    StandIn::default().install(&world, "prefix/lib/pony/0.69.0");
    assert_says(
        &world.fails(["build", "--ponyc", "prefix"]),
        &["more than one", "lib/pony/0.69.0`"],
    );
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn every_form_of_compiler_travels_with_its_licence() {
    let world = World::shared();
    let licence = |compiler: &str| {
        world.ok(["build", "ponyc-parts", "--ponyc", compiler]);
        world.read("result/share/ponypack/licenses/ponyc/LICENSE")
    };
    world.write("ponyc.tar", StandIn::default().archive());
    assert_says(&licence("ponyc.tar"), &["The Pony Developers", "in binary form"]);
    checkout(&world, "source", LLVM_22_COMMIT);
    world.write("source/LICENSE", "a fork's terms");
    StandIn::default().build(&world, "source", "build_release", "release");
    assert_eq!(licence("source"), "a fork's terms");
    StandIn::default().install(&world, "tree");
    world.write("tree/LICENSE", "a vendor's terms");
    assert_eq!(licence("tree"), "a vendor's terms");
}

#[test]
fn an_edit_is_seen_even_with_its_size_and_time_put_back() {
    let world = bare();
    let file = StandIn::default().install(&world, "tree").join("packages/builtin/env.pony");
    let (before, time) =
        (planned_compiler(&world, "tree"), fs::metadata(&file).unwrap().modified().unwrap());
    assert!(!world.ok(["build", "--dry-run", "--ponyc", "tree"]).stderr.contains("reading ponyc"));
    fs::write(&file, "actor Env\n").unwrap();
    fs::File::options().write(true).open(&file).unwrap().set_modified(time).unwrap();
    assert_ne!(planned_compiler(&world, "tree"), before);
}

#[test]
fn a_local_archives_signature_is_checked_against_a_trusted_key() {
    let (world, archive) = (bare(), StandIn::default().archive());
    world.write("ponyc.tar", &archive);
    let (signer, other) = (SecretKey::generate().unwrap(), SecretKey::generate().unwrap());
    let lock = |key: &SecretKey| {
        let mut command = world.command(["lock", "--offline", "--ponyc", "ponyc.tar"]);
        command.env("PONYPACK_TRUSTED_KEY", key.public().to_string());
        command
    };
    world.ok(["lock", "--offline", "--ponyc", "ponyc.tar"]);
    world.write("ponyc.tar.minisig", signer.sign(&archive[..], "file:ponyc.tar").unwrap());
    assert_says(&ok(&mut lock(&signer)).stderr, &["its signature"]);
    assert_says(&fails(&mut lock(&other)), &["not trusted"]);
}

#[test]
fn an_archive_must_match_the_hash_that_is_given_or_lies_beside_it() {
    let (world, archive) = (bare(), StandIn::default().archive());
    world.write("ponyc.tar", &archive);
    let wrong = sha256(b"other");
    assert_says(
        &world.fails(["lock", "--ponyc", "ponyc.tar", "--sha256", &wrong]),
        &[&wrong, &sha256(&archive)],
    );
    assert_says(
        &world.fails(["lock", "--ponyc", ".", "--sha256", &wrong]),
        &["no archive to check"],
    );
    world.write("ponyc.tar.sha256", &wrong);
    assert_says(&world.fails(["lock", "--ponyc", "ponyc.tar"]), &["checksum file beside it"]);
    world.ok(["lock", "--offline", "--ponyc", "ponyc.tar", "--sha256", &sha256(&archive)]);
}

#[test]
fn an_unpinned_archive_is_unpacked_while_it_is_checked() {
    let archive = StandIn::default().archive();
    let lock = |checksum: String| {
        let world = bare();
        world.write("site/ponyc.tar", &archive);
        world.write("site/ponyc.tar.sha256", checksum);
        let url = format!("{}/ponyc.tar", Server::folder(world.path("site")).url);
        (world.command(["lock", "--json", "--ponyc", &url]), world)
    };
    let held = |world: &World, folder| fs::read_dir(world.home.join(folder)).unwrap().count();

    let (mut refused, world) = lock(sha256(b"other"));
    assert_says(&fails(&mut refused), &["checksum file beside it"]);
    assert_eq!([held(&world, "store/v1"), held(&world, "staging")], [0, 0]);

    let (mut accepted, world) = lock(sha256(&archive));
    let events = ok(&mut accepted).stderr;
    assert!(events.contains("downloading") && !events.contains("fetching"), "{events}");
    assert_eq!(held(&world, "staging"), 0);
    // The entry is the one that a pinned download gives.
    let content = |home: &str| {
        let archive = world.path("site/ponyc.tar");
        let url = format!("{}/ponyc.tar", Server::folder(world.path("site")).url);
        let hash = sha256(&fs::read(archive).unwrap());
        let built =
            world.ok(["--home", home, "build", "ponyc", "--ponyc", &url, "--sha256", &hash]);
        (Tree::scan(&built.path()).unwrap(), built.stderr.contains("fetching"))
    };
    let (streamed, pinned) = (content(world.home.to_str().unwrap()), content("empty"));
    assert_eq!((streamed.1, pinned.1), (false, true));
    assert_eq!(streamed.0, pinned.0);
}

#[test]
fn an_archive_that_the_store_has_is_not_unpacked_again() {
    let (world, archive) = (bare(), StandIn::default().archive());
    world.write("site/ponyc.tar", &archive);
    world.write("site/ponyc.tar.sha256", sha256(&archive));
    world.write("site/other.tar", &archive);
    world.write("site/other.tar.sha512", hex::encode(sha2::Sha512::digest(&archive)));
    world.write("copy.tar", &archive);
    let site = Server::folder(world.path("site")).url;
    let [url, other] = ["ponyc", "other"].map(|name| format!("{site}/{name}.tar"));
    world.ok(["lock", "--ponyc", &other]);
    fs::remove_file(world.path("ponypack.lock")).unwrap();
    for compiler in ["copy.tar", &url, &other] {
        let mut lock = world.command(["lock", "--ponyc", compiler]);
        ok(lock.env("PONYPACK_CHECKPOINT", "tree.write=eio"));
    }
}

#[test]
fn gc_spares_an_unpinned_download() {
    let (world, archive) = (bare(), StandIn::default().archive());
    world.write("ponyc.tar", archive);
    let lock = held(&world, &["lock", "--ponyc", "ponyc.tar"], "tree.write");
    let removed = world.command(["gc", "--all"]).output().unwrap().stdout;
    release(&world, lock);
    assert_eq!(String::from_utf8_lossy(&removed), "");
}

#[test]
fn the_checksum_is_asked_for_before_the_archive_and_a_url_needs_a_pin_offline() {
    let (world, archive) = (World::new(), StandIn::default().archive());
    world.write("site/ponyc.tar", &archive);
    world.write("site/ponyc.tar.sha256", sha256(&archive));
    let server = Server::folder(world.path("site"));
    let url = format!("{}/ponyc.tar", server.url);
    assert_says(&world.fails(["lock", "--offline", "--ponyc", &url]), &["`--sha256`"]);
    world.manifest(BARE);
    world.ok(["lock", "--ponyc", &url]);
    let asked = Vec::from_iter(server.requests().into_iter().map(|request| request.path));
    assert_eq!(asked, ["/ponyc.tar.sha256", "/ponyc.tar"]);
}

#[test]
fn the_llvm_major_follows_the_compiler_unless_the_manifest_names_one() {
    let world = bare();
    StandIn { version: "0.63.4", llvm: "21.1.8", ..StandIn::default() }.install(&world, "tree");
    assert_says(&world.ok(["build", "--dry-run", "--ponyc", "tree"]).stdout, &["compiler-rt-21"]);
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        let refusal = world.fails(["build", "--dry-run", "--ponyc", "tree", "--from-source"]);
        assert_says(&refusal, &["is for LLVM 21, but the source to build is 22.1.8"]);
    }
    world.manifest(format!("{BARE}llvm = 22\n"));
    assert_says(
        &world.fails(["build", "--ponyc", "tree"]),
        &["ponyc 0.63.4 has LLVM 21", "asks for LLVM 22"],
    );
}

#[test]
fn what_is_no_usable_compiler_is_refused_with_the_reason() {
    let world = bare();
    let refusal = |compiler: &str| world.fails(["build", "--offline", "--ponyc", compiler]);
    assert_says(&refusal("newest"), &["neither a version, a URL nor an existing path"]);
    assert_says(&refusal("."), &["holds no Pony compiler"]);
    world.write("other.tar", crate::support::tar(&[("readme", b"")]));
    assert_says(&refusal("other.tar"), &["other.tar` holds no Pony compiler"]);
    checkout(&world, "source", LLVM_22_COMMIT);
    assert_says(&refusal("source"), &["no compiler has been built", "ponypack libs"]);
    StandIn { version: "0.60.4", ..StandIn::default() }.install(&world, "old");
    assert_says(&refusal("old"), &["0.60.4 is older than 0.61.1"]);
    StandIn { llvm: "30.1.0", ..StandIn::default() }.install(&world, "new");
    assert_says(&refusal("new"), &["LLVM 30, which no recipe offers"]);
    assert_says(
        &world.fails(["build", "--ponyc", "new", "--host", "aarch64-linux-gnu"]),
        &["not built for aarch64-linux-gnu"],
    );
    world.write("new/bin/ponyc", "#!/bin/sh\n");
    assert_says(&refusal("new"), &["does not hold ponyc's version text"]);
    fs::remove_file(world.path("old/lib/x86-64/libponyrt.a")).unwrap();
    assert_says(&refusal("old"), &["lacks", "libponyrt.a"]);
}

#[test]
fn a_default_cpu_must_be_a_fixed_one() {
    let world = World::new();
    StandIn::default().install(&world, "tree");
    for cpu in ["native", "x86-64\\nadd --plugin x"] {
        world.manifest(format!("{BARE}[ponyc]\nfrom = 'tree'\ncpu = \"{cpu}\"\n"));
        assert_says(&world.fails(["build"]), &["cannot be the default CPU"]);
    }
}
