//! Slips of a careless user, each of which must be named and must lose nothing.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

#[test]
fn no_command_writes_into_a_store_entry() {
    let world = World::new();
    world.manifest("[recipe.thing.write]\na = ''");
    world.ok(["build", "thing"]);
    world.ok(["key", "generate"]);
    for line in [
        "key generate result/key",
        "init result",
        "cache push result/cache thing",
        "pack --out result/dist",
        "cover --lcov result/lcov.info",
        "cover --html result",
        "build thing --out-link result/again",
    ] {
        assert_says(&world.fails(line.split(' ')), &["lies in a store entry"]);
    }
    assert_eq!(world.ok(["repair"]).stdout, "");
}

#[test]
fn a_linked_lock_stays_a_link_and_a_dangling_manifest_is_no_default() {
    let world = World::new();
    symlink("shared/ponypack.toml", world.path("ponypack.toml")).unwrap();
    assert_says(&world.fails(["build", "--dry-run"]), &["there is no manifest"]);
    assert_says(&world.fails(["init"]), &["already exists"]);

    world.write("shared/ponypack.toml", "");
    world.ok(["lock", "--manifest", "shared"]);
    symlink("shared/ponypack.lock", world.path("ponypack.lock")).unwrap();
    world.ok(["lock", "--target", "riscv64-linux-gnu"]);
    assert!(world.path("ponypack.lock").is_symlink());
    assert_says(&world.read("shared/ponypack.lock"), &["riscv64"]);
}

#[test]
fn a_failed_init_can_be_run_again() {
    let world = World::new();
    world.fails(["init", "--locked"]);
    world.ok(["init"]);
}

#[test]
fn small_slips_name_their_cause() {
    let world = World::new();
    assert_says(&world.fails(["key", "generate", "keys/"]), &["`keys/` is a folder"]);
    assert_says(&world.fails(["why", "bundel"]), &["did you mean `bundle`?"]);
    let full = fs::File::create("/dev/full").unwrap();
    assert_says(&fails(world.command(["manual"]).stdout(full)), &["standard output"]);
    for (manifest, said) in [
        ("ponyc = '.'", "this must be a table"),
        ("[mirrors]\nfiles = ['http://host:port']", "ponypack.toml:2"),
    ] {
        world.manifest(manifest);
        assert_says(&world.fails(["lock"]), &[said]);
    }
}

#[test]
fn doctor_says_when_ponyc_could_not_link_from_the_store() {
    let mut world = World::new();
    world.home = world.path("O'Brien");
    let said = world.command(["doctor", "--offline"]).output().unwrap().stdout;
    assert_says(&String::from_utf8_lossy(&said), &["limited store: ponyc cannot link"]);
}
