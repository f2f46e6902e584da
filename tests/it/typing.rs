//! Settings as people type them give the same result, or a message with the way out.

use std::fs;

use crate::support::*;

#[test]
fn a_slip_in_a_manifest_or_a_lock_is_told_with_its_cure() {
    for (text, cure) in [
        ("[bundle]\nllvm = '22'", "write it without quotes"),
        ("[bundle]\nllvm = 22.1", "must be a whole number"),
        ("[bundle]\nglibc = 2.17", "put it in quotes"),
        ("[ponyc]\nfrom = 0.69.1", "put it in quotes"),
        ("[bundle]\ntargets = 'aarch64-linux-gnu'", "write `['aarch64-linux-gnu']`"),
        ("[bundle]\ntargets = ['arm64']", "whole name: `aarch64-linux-gnu`, `aarch64-linux-musl`"),
        ("[bundle]\nhost = 'linux-amd64'", "whole name: `x86_64-linux-gnu`, `x86_64-linux-musl`"),
        ("[source.a]\noptional = 'true'", "`true` or `false`"),
        ("format =\u{a0}1", "U+00A0"),
        ("[bundle]\nglibc = “2.17”", "U+201C"),
        ("```toml\nformat = 1\n```", "Markdown fence"),
        ("# old\rformat = 1\r", "LF or CRLF"),
        ("<<<<<<< HEAD\nformat = 1\n", "merge conflict"),
    ] {
        let world = World::new();
        world.manifest(text);
        assert_says(&world.fails(["build", "--dry-run", "--offline"]), &[cure]);
    }
    for lock in ["", "format = 1\n<<<<<<< HEAD\n", "format = 1\n[[pin]]\n"] {
        let world = World::new();
        world.manifest("");
        world.write("ponypack.lock", lock);
        assert_says(&world.fails(["build", "--offline"]), &["`ponypack lock --update`"]);
    }
}

#[test]
fn a_tilde_is_the_home_folder_in_every_option() {
    let world = World::new();
    small_bundle(&world, "../bundle", "x86-64", &[]);
    world.ok(["key", "generate", "~/key"]);
    world.ok(["pack", "--bundle=~/bundle/", "--out=~/dist/", "--sign-key=~/key"]);
    let archive = "--archive=~/dist/pony-llvm-22.1.0-x86_64-linux-gnu.tar.zst";
    let installed = world.ok(["install", archive, "--prefix=~/prefix/", "--trusted-key=~/key.pub"]);
    assert_says(&installed.stderr, &["its signature by the key"]);

    world.write("../other/ponypack.toml", "[recipe.thing]\nwrite.a = 'b'");
    world.ok(["build", "thing", "--manifest=~/other/", "--out-link=~/result/"]);
    assert_eq!(world.read("../result/a"), "b");
    world.write("../ponyc/unbuilt", "");
    let said = world.fails(["build", "--offline", "--ponyc=~/ponyc/"]);
    assert_says(&said, &["[tmp]/ponyc"]);
    assert_eq!(world.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn checksums_are_read_in_each_tools_form_and_an_edited_signature_is_named() {
    let world = World::new();
    small_bundle(&world, "bundle", "x86-64", &[]);
    world.ok(["key", "generate", "key"]);
    world.ok(["pack", "--bundle", "bundle", "--sign-key", "key"]);
    let archive = "dist/pony-llvm-22.1.0-x86_64-linux-gnu.tar.zst";
    let install = ["install", "--prefix", "prefix", "--archive", archive];
    let hash = sha256(&fs::read(world.path(archive)).unwrap());
    for form in [
        format!("\u{feff}{}\r\n", hash.to_uppercase()),
        format!("{hash} *a.tar.zst"),
        format!("\\{hash}  a\\\\b\n"),
        format!("SHA256 (a.tar.zst) = {hash}\n"),
    ] {
        world.write(&format!("{archive}.sha256"), form);
        assert_says(&world.ok(install).stderr, &["`.sha256` checksum file"]);
    }
    let signature = format!("{archive}.minisig");
    world.write(&signature, world.read(&signature).replace('\n', "\r\n"));
    let said = fails(world.command(install).args(["--trusted-key", "key.pub"]));
    assert_says(&said, &["line endings", "byte for byte"]);
}

#[test]
fn a_slip_on_the_command_line_is_told_with_its_cure() {
    let world = World::new();
    for (line, cure) in [
        ("cover --static", "'--ponyc-flag=FLAG'"),
        ("install 0.69.1", "with '--ponyc'"),
        ("build --nope", "unexpected argument '--nope'"),
        ("build --manifest absent.toml", "there is no manifest"),
        ("install --archive .", "it is a folder"),
    ] {
        let said = world.fails(line.split(' '));
        assert!(said.contains(cure) && !said.contains("'-- -"), "{said}");
    }
    world.ok(["init", "--offline", "--manifest", "new/folder/tools.toml"]);

    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "mkdir gone; cd gone; rmdir ../gone; exec \"$@\"", "-"]);
    assert_says(&fails(&mut through(&shell, &world.command(["build"]))), &["the working folder"]);
}
