//! The launcher by itself, in front of a script that prints its arguments.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::{World, assert_says, ok};

const BUNDLE: &str = "a bundle ä";

fn launcher(rules: &str) -> World {
    let world = World::new();
    let rules = rules.replace("HOST", world.path("host").to_str().unwrap());
    world
        .write(&format!("{BUNDLE}/libexec/ponyc.rules"), format!("ponypack-launcher 1\n{rules}\n"));
    let script = world.write(
        &format!("{BUNDLE}/libexec/ponyc"),
        "#!/bin/sh\nprintf '%s|' \"$@\"\nexit ${STATUS:-0}\n",
    );
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    let program = world.write(&format!("{BUNDLE}/bin/ponyc"), "");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/recipes/launcher/launcher.c");
    ok(Command::new("cc")
        .args([source, "-fsanitize=undefined", "-fno-sanitize-recover", "-o"])
        .arg(&program));
    symlink(program, world.path("link")).unwrap();
    world
}

fn passed(world: &World, arguments: &[&str]) -> String {
    let printed = ok(Command::new(world.path("link")).args(arguments)).stdout;
    printed.replace(world.path(BUNDLE).to_str().unwrap(), "[bundle]")
}

#[test]
fn defaults_go_first_and_yield_to_the_users_own() {
    let world = launcher(
        "rule\noption --triple - x86_64-*linux-gnu\nadd --sysroot {bundle}/root\nrule\nadd --sysroot /second\nadd --cpu base",
    );
    assert_eq!(passed(&world, &["a b", "", "$x"]), "--sysroot=[bundle]/root|--cpu=base|a b||$x|");
    assert_eq!(passed(&world, &["--sysroot", "/own"]), "--cpu=base|--sysroot|/own|");
    assert_eq!(passed(&world, &["--sysroot=", "--cpu=own"]), "--sysroot=|--cpu=own|");
    assert!(
        passed(&world, &["--triple=arm", "--triple", "x86_64-unknown-linux-gnu"])
            .starts_with("--sysroot=[bundle]/root|")
    );
    assert!(
        passed(&world, &["--triple=x86_64-unknown-linux-musl"]).starts_with("--sysroot=/second|")
    );
    assert_eq!(
        Command::new(world.path("link")).env("STATUS", "42").output().unwrap().status.code(),
        Some(42)
    );
}

#[test]
fn a_host_is_complete_only_with_every_file_for_its_own_machine() {
    let world = launcher(
        "rule\nmissing crt1.o libgcc.a in HOST/lib HOST/lib64 HOST/gcc/*\nadd --sysroot bundled",
    );
    let object = |machine: u8| [b"\x7fELF".as_slice(), &[0; 14], &[machine, 0]].concat();
    world.write("host/gcc/12/libgcc.a", "!<arch>\n");
    assert_eq!(passed(&world, &[]), "--sysroot=bundled|");
    world.write("host/lib/crt1.o", object(3));
    assert_eq!(passed(&world, &[]), "--sysroot=bundled|");
    world.write("host/lib64/crt1.o", object(62));
    assert_eq!(passed(&world, &[]), "|");
}

#[test]
fn damage_is_named() {
    let world = launcher("nonsense");
    let failure = || {
        let output = Command::new(world.path("link")).output().unwrap();
        assert_eq!(output.status.code(), Some(125));
        String::from_utf8(output.stderr).unwrap()
    };
    assert_says(&failure(), &["`nonsense`", "ponypack repair"]);
    world.write(&format!("{BUNDLE}/libexec/ponyc.rules"), "ponypack-launcher 1\n");
    std::fs::remove_file(world.path(BUNDLE).join("libexec/ponyc")).unwrap();
    assert_says(&failure(), &["libexec/ponyc: No such file"]);
}
