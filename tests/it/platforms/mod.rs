//! Cross targets, and bundles for other hosts.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod compilers;
mod hosts;
mod table;
mod targets;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ponypack::platform::{Format, Platform};

use crate::support::{World, default_bundle, ok};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/platforms");

/// With no tools asked for, a foreign bundle is a runtime kit and no channel is consulted.
const KIT: &str = "[bundle]\ncomponents = []\n";

fn linux_targets() -> impl Iterator<Item = &'static str> {
    Platform::all().iter().filter(|row| row.has_sysroot()).map(|row| row.name.as_str())
}

fn bundle_of_all_targets() -> &'static Path {
    static BUNDLE: LazyLock<PathBuf> = LazyLock::new(|| {
        let targets = linux_targets().flat_map(|target| ["--target", target]);
        World::shared().ok(["build"].into_iter().chain(targets)).path()
    });
    &BUNDLE
}

fn tool(name: &str) -> Command {
    Command::new(default_bundle().join("bin").join(name))
}

/// A real program for `platform`, which holds ponyc's version text.
fn program(platform: &str, version: &str, path: &Path) {
    let platform = Platform::named(platform).unwrap();
    let (mut clang, link): (_, &[&str]) = match platform.format {
        _ if platform.has_sysroot() => {
            (Command::new(bundle_of_all_targets().join("bin/clang")), &[])
        }
        Format::Elf => (tool("clang"), &["-nostdlib", "-fPIE", "-pie", "-Wl,-emain"]),
        Format::MachO => (tool("clang"), &["-nostdlib"]),
        Format::Coff => (tool("clang"), &["-nostdlib", "-Wl,/entry:main"]),
    };
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    clang.arg(format!("--target={}", platform.triple)).arg(format!("-DVERSION=\"{version}\""));
    ok(clang
        .arg("-fuse-ld=lld")
        .args(link)
        .arg(format!("{FIXTURES}/compiler.c"))
        .arg("-o")
        .arg(path));
}

/// Lets a world of the shared store reach a server of the test's own.
fn online() -> World {
    let mut world = World::new();
    world.home = crate::support::inputs();
    world
}

/// What `verify` says of a bundle, with the default bundle's tools lent to it.
fn verify_with_tools(world: &World, arguments: &[&str]) -> String {
    ok(world.command(["verify", "--tools"]).arg(default_bundle()).args(arguments)).stdout
}
