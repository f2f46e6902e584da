//! An empty store filled from loopback, against Nix and pixi, and the bytes that it takes.

use std::fs;
use std::path::Path;
use std::process::Command;

use ponypack::bundle::Inventory;

use crate::support::*;
use crate::{Subject, release};

/// Those of the bundle's inputs that hold its clang, lld and LLVM tools, and what they load.
const TOOL_PACKAGES: [&str; 11] = [
    "clang-22",
    "libclang-cpp22.1",
    "libgcc",
    "libiconv",
    "libllvm22",
    "libstdcxx",
    "libxml2-16",
    "libzlib",
    "lld",
    "llvm-tools-22",
    "zstd",
];

fn push(world: &World, cache: &str, choice: &[String]) -> Command {
    if !world.path("key").exists() {
        world.ok(["key", "generate", "key"]);
    }
    let mut command =
        world.command(["cache", "push", &format!("site/{cache}"), "--sign-key", "key"]);
    command.args(choice);
    command
}

/// A build that has nothing but the cache: no mirror, and no archive of the compiler.
fn pull(world: &World, url: &str, home: &str, choice: &[String]) -> Command {
    let mut command = World::new().command([
        "build",
        "--cache",
        url,
        "--trusted-key",
        "key.pub",
        "--home",
        home,
        "-o",
        "pulled",
    ]);
    let absent = |argument: &String| {
        if argument.starts_with("file:") {
            format!("{url}/absent.tar.zst")
        } else {
            argument.clone()
        }
    };
    command.args(choice.iter().map(absent)).current_dir(world.path(""));
    command
}

pub fn speed(Subject { name, world, bundle, choice }: &Subject) {
    let server = Server::folder(world.path("site"));
    println!("{name}: cache push: {}", once(&push(world, "ours", choice)));
    let mut commands = vec![
        pull(world, &format!("{}/ours", server.url), "out", choice),
        nix_copy(world, bundle, &server),
    ];
    // conda-forge has no ponyc.
    commands.extend(choice.is_empty().then(|| pixi(world, bundle, &server)));
    let timings = side_by_side(&commands, drop);
    for (peer, theirs) in ["nix copy", "pixi install"].into_iter().zip(&timings[1..]) {
        compare(&format!("{name}: from a cache"), timings[0], peer, *theirs, 2.0);
    }
    ok(&mut shell(&world.path(""), "chmod -R u+w out; rm -rf out site"));
}

fn nix_copy(world: &World, bundle: &Path, server: &Server) -> Command {
    let nix = |script: &str| {
        let mut command = shell(&world.path(""), script);
        command
            .arg(bundle)
            .env("HOME", world.path("out"))
            .env_remove("XDG_CACHE_HOME")
            .env("no_proxy", "127.0.0.1");
        command.env(
            "NIX_CONFIG",
            "experimental-features = nix-command\nsubstituters =\nbuild-users-group =",
        );
        command
    };
    let path = ok(&mut nix(r#"nix store add-path --store "$PWD/nix" --name bundle "$0""#))
        .stdout
        .trim()
        .to_owned();
    ok(&mut nix(&format!(
        r#"nix copy --from "$PWD/nix" --to "file://$PWD/site/nix?compression=zstd" {path}"#
    )));
    ponypack::os::remove_all(&world.path("nix")).unwrap();
    nix(&format!(r#"nix copy --from {}/nix --to "$PWD/out/store" {path}"#, server.url))
}

fn pixi(world: &World, bundle: &Path, server: &Server) -> Command {
    let pinned = Inventory::read(bundle).unwrap().description.inputs;
    let packages =
        TOOL_PACKAGES.map(|name| pinned.iter().find(|input| input.name == name).expect(name));
    pixi_workspace(world, packages, server);
    pixi_install(world)
}

pub fn transfer(Subject { world, bundle, choice, .. }: &Subject, old: &Path) {
    let (old_choice, root) = (release(world, old), world.path("site"));
    ok(&mut push(world, "releases", &old_choice));
    println!("ponyc: cache push of the next release: {}", once(&push(world, "releases", choice)));
    let server = Server::folder(root.clone());
    let fetch = |home: &str, choice: &[String]| {
        let before = server.requests().len();
        ok(&mut pull(world, &format!("{}/releases", server.url), home, choice));
        let sizes = server
            .requests()
            .into_iter()
            .skip(before)
            .flat_map(|request| fs::metadata(root.join(&request.path[1..])));
        sizes.map(|file| file.len()).sum::<u64>() as f64 / 1e6
    };
    let cold = fetch("out/cold", choice);
    ponypack::os::remove_all(&world.path("out")).unwrap();
    fetch("out/upgraded", &old_choice);
    let upgrade = fetch("out/upgraded", choice);
    let gzip = ok(shell(&world.path(""), r#"tar cz -C "$0" . | wc -c"#).arg(bundle))
        .stdout
        .trim()
        .parse::<f64>()
        .unwrap()
        / 1e6;
    println!("ponyc: tar.gz: {gzip:.1} MB");
    println!("ponyc: into an empty store: {cold:.1} MB, {:.1}% (goal 50%)", cold / gzip * 100.0);
    println!(
        "ponyc: from the release before: {upgrade:.1} MB, {:.1}% (goal 10%)",
        upgrade / gzip * 100.0
    );
    ok(&mut shell(&world.path(""), "rm -rf out site"));
}
