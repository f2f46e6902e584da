//! A compiler for another host, and a compiler's cross targets.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ponypack::bundle::Inventory;
use ponypack::platform::Platform;
use ponypack::tree::Node;
use serde_json::json;

use super::{KIT, online, program, tool};
use crate::support::{Server, World, assert_says, ok, sha256};

/// An installed tree, as an official archive for `platform` holds it.
fn install(world: &World, platform: &str, version: &str) -> PathBuf {
    let (row, folder) = (Platform::named(platform).unwrap(), format!("{platform}-{version}"));
    program(platform, version, &world.path(&format!("{folder}/bin/ponyc{}", row.exe)));
    world.write(&format!("{folder}/packages/builtin/env.pony"), "class Env\n");
    world.write(&format!("{folder}/include/pony/pony.h"), "");
    let runtime = if row.exe.is_empty() {
        format!("lib/{}/libponyrt.a", row.pony_arch)
    } else {
        "lib/libponyrt.lib".into()
    };
    let runtime = world.write(&format!("{folder}/{runtime}"), "!<arch>\n");
    world.write("runtime.c", format!("const char *built_for = \"{platform}\";"));
    ok(tool("clang").args(["-target", &row.triple, "-c", "runtime.c"]).current_dir(world.path("")));
    ok(tool("llvm-ar").arg("q").arg(runtime).arg(world.path("runtime.o")));
    world.path(&folder)
}

fn is_runtime_for(world: &World, target: &str) -> bool {
    ["libponyrt.a", "libponyrt-pic.a"].iter().all(|name| {
        let library =
            fs::read(world.path(&format!("result/lib/{target}/{name}"))).unwrap_or_default();
        String::from_utf8_lossy(&library).contains(target)
    })
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_compiler_for_another_system_is_laid_out_as_it_expects_and_packed() {
    for (host, compiler, runtime) in [
        ("aarch64-macos", "libexec/ponyc", "lib/armv8-a/libponyrt.a"),
        ("x86_64-windows-msvc", "bin/ponyc.exe", "lib/libponyrt.lib"),
        ("x86_64-freebsd", "libexec/ponyc", "lib/x86-64/libponyrt.a"),
        ("x86_64-linux-musl", "libexec/ponyc", "lib/x86-64/libponyrt.a"),
    ] {
        let world = World::shared();
        world.manifest(KIT);
        let tree = install(&world, host, "0.69.1");
        // The stand-in compiles nothing, and a musl one would be probed here.
        let recipe = if host.ends_with("musl") { "ponyc-parts" } else { "bundle" };
        ok(world.command(["build", recipe, "--host", host, "--ponyc"]).arg(&tree));
        let exe = &Platform::named(host).unwrap().exe;
        for file in [compiler, runtime, "include/pony/pony.h", &format!("bin/ponyc{exe}")] {
            assert!(world.path("result").join(file).is_file(), "{host}: {file}");
        }
        if !host.ends_with("bsd") {
            let (bundled, given) =
                (world.path("result").join(compiler), tree.join(format!("bin/ponyc{exe}")));
            assert!(fs::read(bundled).unwrap() == fs::read(given).unwrap(), "{host}");
        }
        if !exe.is_empty() {
            let nodes = Inventory::read(&world.path("result")).unwrap().tree.nodes;
            assert!(!nodes.values().any(|node| matches!(node, Node::Link { .. })));
            let packed =
                world.ok(["pack", "--bundle", "result", "--format", "zip", "--out", "dist"]);
            assert_says(&packed.stdout, &["0.69.1-runtime-kit", host]);
        }
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_launcher_adds_what_the_user_left_out_for_a_target() {
    let world = World::shared();
    for platform in ["x86_64-linux-gnu", "riscv64-linux-gnu", "x86_64-linux-musl"] {
        install(&world, platform, "0.69.1");
    }
    world.manifest(
        r#"
[bundle]
targets = ["riscv64-linux-gnu", "x86_64-linux-musl", "aarch64-linux-gnu"]
[ponyc]
from = "./x86_64-linux-gnu-0.69.1"
runtimes.riscv64-unknown-linux-gnu = "./riscv64-linux-gnu-0.69.1/lib/rv64gc/libponyrt.a"
runtimes.x86_64-linux-musl = "./x86_64-linux-musl-0.69.1"
"#,
    );
    let built = world.ok(["build", "ponyc-parts"]);
    assert_says(
        &built.stderr,
        &["no libponyrt for aarch64-linux-gnu", "`runtimes.aarch64-linux-gnu = "],
    );
    assert!(
        is_runtime_for(&world, "riscv64-linux-gnu") && is_runtime_for(&world, "x86_64-linux-musl")
    );

    let launch = |line: &str| {
        let outcome = ok(Command::new(world.path("result/bin/ponyc")).args(line.split(' ')));
        let options = outcome.stdout.replace(built.path().to_str().unwrap(), "").replace('\n', " ");
        (options.trim_end().to_owned(), outcome.stderr)
    };
    assert_eq!(
        launch("--triple riscv64-linux-gnu --cpu=sifive-u74 app").0,
        "--sysroot=/sysroot/riscv64-linux-gnu --link-arch=riscv64-linux-gnu --abi=lp64d --features=+m,+a,+f,+d,+c \
         --triple riscv64-unknown-linux-gnu --cpu=sifive-u74 app"
    );
    assert_eq!(
        launch("--triple=x86_64-alpine-linux-musl --sysroot=/mine"),
        (
            "--link-arch=x86_64-linux-musl --triple=x86_64-unknown-linux-musl --sysroot=/mine"
                .into(),
            String::new()
        )
    );
    assert_eq!(launch("--triple=x86_64-linux-gnu").0, "--triple=x86_64-unknown-linux-gnu");
    assert_eq!(launch("--triple=aarch64_be-linux-gnu").0, "--triple=aarch64_be-linux-gnu");
    assert_says(&launch("--triple=aarch64-linux-gnu").1, &["no libponyrt for aarch64-linux-gnu"]);
    assert_says(&launch("--triple=aarch64-linux-gnu --path=corral").1, &["no libponyrt"]);
    assert_eq!(launch("--triple=aarch64-linux-gnu --pass=obj").1, "");

    // The same CPU's glibc runtime would pass ponyc's own check.
    let (options, warning) = launch("--triple=aarch64-linux-musl");
    assert_eq!(options, "--link-arch=aarch64-linux-musl --triple=aarch64-linux-musl");
    assert_says(&warning, &["--target aarch64-linux-musl"]);
    let own = "--triple=aarch64-linux-musl --link-arch=mine";
    assert_eq!(launch(own), (own.into(), String::new()));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_runtime_of_another_libc_cpu_or_version_is_refused() {
    let world = World::shared();
    install(&world, "x86_64-linux-gnu", "0.69.1");
    for (platform, version, expected) in [
        ("aarch64-linux-gnu", "0.69.1", "is not built for aarch64-linux-musl"),
        ("x86_64-linux-musl", "0.69.1", "is not built for aarch64-linux-musl"),
        ("aarch64-linux-musl", "0.68.0", "is that of ponyc 0.68.0, and the compiler is 0.69.1"),
    ] {
        let tree = install(&world, platform, version);
        world.manifest(format!(
            "[ponyc]\nfrom = './x86_64-linux-gnu-0.69.1'\nruntimes.aarch64-linux-musl = '{}'",
            tree.display()
        ));
        assert_says(&world.fails(["build", "--target", "aarch64-linux-musl"]), &[expected]);
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_releases_targets_take_their_runtimes_from_its_other_archives() {
    let world = online();
    let server = Server::folder(world.path("site"));
    let systems = [
        ("x86_64-linux-gnu", "x86-64-unknown-linux-ubuntu22.04"),
        ("aarch64-linux-gnu", "arm64-unknown-linux-ubuntu24.04"),
        ("aarch64-linux-musl", "arm64-unknown-linux-alpine3.23"),
    ];
    let assets = systems.map(|(platform, system)| {
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_dir_all("top", install(&world, platform, "0.69.1")).unwrap();
        let (name, archive) = (format!("ponyc-{system}.tar.gz"), archive.into_inner().unwrap());
        world.write(&format!("site/{name}.sha256"), sha256(&archive));
        world.write(&format!("site/{name}"), archive);
        json!({ "name": name, "browser_download_url": format!("{}/{name}", server.url) })
    });
    world.write(
        "site/releases/tags/0.69.1",
        json!({ "tag_name": "0.69.1", "assets": assets }).to_string(),
    );
    world.manifest(format!(
        "[bundle]\ntargets = ['aarch64-linux-gnu', 'aarch64-linux-musl', 'riscv64-linux-gnu', 'x86_64-linux-musl']\n[ponyc]\nfrom = '0.69.1'\nreleases = '{}/releases'",
        server.url
    ));
    let said = world.ok(["build", "ponyc-parts"]).stderr;
    assert!(
        is_runtime_for(&world, "aarch64-linux-gnu") && is_runtime_for(&world, "aarch64-linux-musl")
    );
    assert_says(
        &said,
        &["no libponyrt for riscv64-linux-gnu", "no libponyrt for x86_64-linux-musl"],
    );
    assert_says(&world.read("ponypack.lock"), &["ponyc-arm64-unknown-linux-alpine3.23.tar.gz"]);
}
