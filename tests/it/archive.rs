//! `install --archive`: what vouches for an archive, and that nothing is activated before it has.

use std::fs;
use std::process::Command;

use ponypack::bundle::INVENTORY;
use ponypack::tree::{Digest, Tree};

use crate::support::*;

const ARCHIVE: &str = "dist/pony-llvm-22.1.0-x86_64-linux-gnu";

/// Packs of `new` in `dist`, signed with `key`, and `old` installed in `prefix`.
fn world() -> World {
    let world = World::new();
    world.ok(["key", "generate", "key"]);
    small_bundle(&world, "old", "x86-64", &[("bin/ponyc", b"old")]);
    world.ok(["pack", "--bundle", "old"]);
    ok(&mut install(&world, &format!("{ARCHIVE}.tar.zst")));
    small_bundle(&world, "new", "x86-64", &[("bin/ponyc", b"new"), ("large", &noise(1, 9 << 20))]);
    world.ok(["pack", "--bundle", "new", "--format", "tar.zst,tar.gz,zip", "--sign-key", "key"]);
    world
}

fn install(world: &World, archive: &str) -> Command {
    world.command(["install", "--prefix", "prefix", "--archive", archive])
}

#[track_caller]
fn assert_refused(world: &World, command: &mut Command, why: &str) {
    let before = Tree::scan(&world.path("prefix")).unwrap();
    assert_says(&fails(command), &[why]);
    assert_eq!(before.differences(&Tree::scan(&world.path("prefix")).unwrap()), []);
    assert_eq!(world.read("prefix/bin/ponyc"), "old");
}

#[test]
fn each_format_installs_over_http_and_says_what_vouched_for_it() {
    let world = world();
    let server = Server::folder(world.path(""));
    let zip_hash = sha256(&fs::read(world.path(&format!("{ARCHIVE}.zip"))).unwrap());
    for (format, trust, check) in [
        ("tar.zst", ["--trusted-key", "key.pub"], "its signature by the key"),
        ("tar.gz", ["--jobs", "1"], "`.sha256` checksum file"),
        ("zip", ["--sha256", &zip_hash], "the given SHA-256"),
    ] {
        ponypack::os::remove_all(&world.path("prefix")).unwrap();
        let installed =
            ok(install(&world, &format!("{}/{ARCHIVE}.{format}", server.url)).args(trust));
        assert_says(&installed.stderr, &[check]);
        assert_eq!(Tree::scan(&installed.path()).unwrap(), Tree::scan(&world.path("new")).unwrap());
        assert_eq!(world.read("prefix/bin/ponyc"), "new");
        assert_eq!(
            server.requests().iter().filter(|request| request.path.ends_with(format)).count(),
            1
        );
    }
    assert_eq!(world.stored(), [] as [&str; 0]);
}

#[test]
fn what_nothing_vouches_for_is_refused() {
    let world = world();
    let server = Server::folder(world.path(""));
    let url = format!("{}/{ARCHIVE}.tar.zst", server.url);
    world.ok(["key", "generate", "stranger"]);
    assert_refused(
        &world,
        install(&world, &url).args(["--trusted-key", "stranger.pub"]),
        "not trusted",
    );
    assert_refused(
        &world,
        install(&world, &url).args(["--sha256", &"0".repeat(64)]),
        "wanted 0000",
    );
    assert_refused(&world, install(&world, &url).args(["--trusted-key", ""]), "public key");
    fs::remove_file(world.path(&format!("{ARCHIVE}.tar.zst.minisig"))).unwrap();
    assert_refused(
        &world,
        install(&world, &url).args(["--trusted-key", "key.pub"]),
        "no `.minisig`",
    );
    for extension in ["sha256", "sha512"] {
        fs::remove_file(world.path(&format!("{ARCHIVE}.tar.zst.{extension}"))).unwrap();
    }
    assert_refused(&world, &mut install(&world, &url), "nothing vouches");
    assert_refused(&world, &mut install(&world, &format!("{}/absent.zip", server.url)), "404");
}

#[test]
fn an_archive_under_another_name_than_it_was_signed_with_is_pointed_out() {
    let world = world();
    let said =
        |archive: &str| ok(install(&world, archive).args(["--trusted-key", "key.pub"])).stderr;
    assert!(!said(&format!("{ARCHIVE}.zip")).contains("signed as"));
    for extension in ["zip", "zip.minisig"] {
        fs::rename(
            world.path(&format!("{ARCHIVE}.{extension}")),
            world.path(&format!("pony-99.{extension}")),
        )
        .unwrap();
    }
    assert_says(
        &said("pony-99.zip"),
        &["warning", "signed as `pony-llvm-22.1.0-x86_64-linux-gnu.zip`"],
    );
}

#[test]
fn an_inventory_too_large_for_memory_is_not_read() {
    let world = World::new();
    let archive = tar(&[(&format!("top/{INVENTORY}"), &vec![0; (128 << 20) + 1])]);
    world.write("huge.tar.zst", zstd::bulk::compress(&archive, 1).unwrap());
    assert_says(&fails(&mut install(&world, "huge.tar.zst")), &["inventory is past the limit"]);
}

#[test]
fn damage_anywhere_leaves_the_old_version_active() {
    let world = world();
    let good = fs::read(world.path(&format!("{ARCHIVE}.tar.zst"))).unwrap();
    world.write("signed.minisig", world.read(&format!("{ARCHIVE}.tar.zst.minisig")));
    for at in [0, 12, 25, 40, 200, 2000, 5 << 20, good.len() - 1] {
        let mut flipped = good.clone();
        flipped[at] ^= 0x10;
        for bad in [&flipped, &good[..at]] {
            world.write("alone", bad);
            assert_refused(&world, &mut install(&world, "alone"), "cannot use the archive");
            world.write("signed", bad);
            assert_refused(
                &world,
                install(&world, "signed").args(["--trusted-key", "key.pub"]),
                "does not match its signature",
            );
        }
    }
    world.write("alone", good);
    assert_refused(
        &world,
        install(&world, "alone").env("PONYPACK_CHECKPOINT", "tree.write#3=enospc"),
        "no space",
    );
}

#[test]
fn an_archive_must_hold_exactly_its_inventory() {
    let world = world();
    world.write("other.tar", tar(&[("top/bin/ponyc", b"new")]));
    assert_refused(&world, &mut install(&world, "other.tar"), "--ponyc");
    world.write("new/bin/ponyc", "edited");
    let mut edited = tar::Builder::new(fs::File::create(world.path("edited.tar")).unwrap());
    edited.follow_symlinks(false);
    edited.append_dir_all("top", world.path("new")).unwrap();
    edited.finish().unwrap();
    assert_refused(&world, &mut install(&world, "edited.tar"), "`bin/ponyc` has changed");
}

#[test]
fn a_killed_install_is_finished_by_the_next() {
    let world = world();
    let mut command = install(&world, &format!("{ARCHIVE}.tar.zst"));
    assert!(
        !command.env("PONYPACK_CHECKPOINT", "tree.write#3=kill").output().unwrap().status.success()
    );
    assert_eq!(world.read("prefix/bin/ponyc"), "old");
    ok(command.env_remove("PONYPACK_CHECKPOINT"));
    assert_eq!(world.read("prefix/bin/ponyc"), "new");
}

#[test]
fn an_inventory_cannot_name_a_folder_outside_the_prefix() {
    let world = World::new();
    let bundle = small_bundle(&world, "bundle", "x86-64", &[]);
    let inventory = bundle.join(INVENTORY);
    let mut json: serde_json::Value =
        serde_json::from_slice(&fs::read(&inventory).unwrap()).unwrap();
    json["bundle"]["llvm-version"] = "22/../../../../outside".into();
    let files: Tree = serde_json::from_value(json["files"].clone()).unwrap();
    json["digest"] = Digest::of_value(&(&json["bundle"], files)).to_string().into();
    overwrite(&inventory, json.to_string());
    let mut archive = tar::Builder::new(Vec::new());
    archive.follow_symlinks(false);
    archive.append_dir_all("top", bundle).unwrap();
    world.write("a.tar", archive.into_inner().unwrap());
    assert_says(&fails(&mut install(&world, "a.tar")), &["outside` cannot name a folder"]);
}
