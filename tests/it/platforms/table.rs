//! The platform table, and what is refused before anything is fetched.

use ponypack::platform::Platform;

use super::KIT;
use crate::support::{World, assert_says};

#[test]
fn each_platform_is_found_by_its_name_and_its_triple() {
    for row in Platform::all() {
        for spelling in [&row.name, &row.triple] {
            assert_eq!(Platform::named(spelling).unwrap().name, row.name);
        }
        assert_eq!(row.links.is_empty(), row.no_runtime.is_some(), "{}", row.name);
    }
    for (spelling, name) in [
        ("arm64-apple-darwin24.1.0", "aarch64-macos"),
        ("aarch64-alpine-linux-musl", "aarch64-linux-musl"),
        ("riscv64gc-unknown-linux-gnu", "riscv64-linux-gnu"),
        ("x86-64-pc-windows-msvc", "x86_64-windows-msvc"),
    ] {
        assert_eq!(Platform::named(spelling).unwrap().name, name);
    }
}

#[test]
fn the_manual_has_a_row_for_each_platform() {
    let manual = include_str!("../../../docs/platforms.md");
    for row in Platform::all() {
        assert_says(manual, &[&format!("| `{}` |", row.name)]);
    }
}

#[test]
fn what_cannot_be_built_is_refused_with_the_way_out() {
    let world = World::new();
    world.manifest(KIT);
    let cases: [(&[&str], &[&str]); 6] = [
        (&["--target", "aarch64-linux-gun"], &["not a platform", "aarch64-linux-gnu"]),
        (&["--target", "aarch64-macos"], &["only on that system", "--host aarch64-macos"]),
        (
            &["--host", "x86_64-windows-msvc", "--target", "aarch64-linux-gnu"],
            &["only for its own machine"],
        ),
        (&["--host", "aarch64-windows-msvc"], &["Windows SDK", "[source.windows-sdk]"]),
        (&["--host", "x86_64-openbsd", "runtime"], &["cannot be built for x86_64-openbsd"]),
        (&["--host", "x86_64-dragonfly", "runtime"], &["no port of it to DragonFly"]),
    ];
    for (arguments, expected) in cases {
        assert_says(&world.fails([&["build", "--offline"], arguments].concat()), expected);
    }
    assert_eq!(world.stored(), [""; 0]);
}

#[test]
fn a_declared_windows_sdk_is_in_the_key_of_the_runtime() {
    let world = World::new();
    world.write("sdk/VC/Tools/MSVC/14.0/include/vcruntime.h", "");
    world.manifest(format!("{KIT}[source.windows-sdk]\npath = 'sdk'\n"));
    let plan =
        || world.ok(["build", "--offline", "--dry-run", "--host", "aarch64-windows-msvc"]).stdout;
    let runtime =
        |plan: &str| plan.lines().find(|step| step.ends_with("-runtime")).unwrap().to_owned();
    let before = plan();
    world.write("sdk/VC/Tools/MSVC/14.0/include/vcruntime.h", "/* newer */");
    assert_ne!(runtime(&before), runtime(&plan()));
}
