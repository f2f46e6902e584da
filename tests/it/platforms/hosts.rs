//! Bundles and runtime kits for other hosts, made on this one.

use std::fs;
use std::path::Path;
use std::process::Command;

use ponypack::bundle::Inventory;
use serde_json::json;

use super::{FIXTURES, KIT, online, program, tool, verify_with_tools};
use crate::support::{Server, World, assert_says, ok, sha256, tar};

fn kit(host: &str) -> World {
    let world = World::shared();
    world.manifest(KIT);
    world.ok(["build", "--host", host]);
    world
}

fn files_under(bundle: &Path, folder: &str) -> Vec<String> {
    let tree = Inventory::read(bundle).unwrap().tree;
    let below = tree.nodes.keys().filter_map(|path| path.below(folder));
    below.filter(|path| !path.contains("/include/")).map(str::to_owned).collect()
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn macos_and_freebsd_kits_link_in_ponycs_order_and_hold_no_sdk() {
    for (host, sdk, libraries) in [
        (
            "aarch64-macos",
            "macos-sdk",
            ["armv8-a/libclang_rt.profile.a", "clang/22/lib/darwin/libclang_rt.profile_osx.a"],
        ),
        (
            "x86_64-macos",
            "macos-sdk",
            ["clang/22/lib/darwin/libclang_rt.profile_osx.a", "x86-64/libclang_rt.profile.a"],
        ),
        (
            "x86_64-freebsd",
            "freebsd-sdk",
            [
                "clang/22/lib/x86_64-unknown-freebsd14.0/libclang_rt.profile.a",
                "x86-64/libclang_rt.profile.a",
            ],
        ),
    ] {
        let world = kit(host);
        assert_eq!(files_under(&world.path("result"), "lib"), libraries);
        assert!(!world.path("result/sysroot").exists() && !world.path("result/bin").exists());
        assert!(
            Inventory::read(&world.path("result"))
                .unwrap()
                .name()
                .starts_with("llvm-22.1.0-runtime-kit-")
        );
        assert_says(
            &world.ok(["verify"]).stdout,
            &[
                &format!("ok: a runtime kit for {host}"),
                &format!("not run: {host}: compiling and linking"),
            ],
        );

        world.ok(["build", sdk, "--host", host, "--out-link", "sdk"]);
        let linked =
            format!("ok: {host}: a dynamic link in ponyc's order leaves no symbol undefined");
        assert_says(
            &verify_with_tools(&world, &["--sdk", "sdk"]),
            &[&linked, &format!("not run: {host}: running a program")],
        );
    }
}

/// Import libraries for wine's own DLLs, laid out as Visual Studio and the SDK are.
fn stand_in_windows_sdk(world: &World) {
    const MSVC: &str = "sdk/VC/Tools/MSVC/14.0";
    world.write(&format!("{MSVC}/include/stdio.h"), "int puts(const char *);\n");
    for name in [
        "Ws2_32",
        "mswsock",
        "advapi32",
        "vcruntime",
        "legacy_stdio_definitions",
        "dbghelp",
        "onecore",
        "libcmt",
        "uuid",
    ] {
        world.write(&format!("{MSVC}/lib/x64/{name}.lib"), "!<arch>\n");
    }
    let (folder, sources) =
        (world.path(&format!("{MSVC}/lib/x64")), format!("{FIXTURES}/windows-sdk"));
    for name in ["kernel32", "ntdll", "ucrt", "oldnames"] {
        let files = [format!("/def:{sources}/{name}.def"), format!("/out:{name}.lib")];
        ok(tool("llvm-lib").arg("/machine:x64").args(files).current_dir(&folder));
    }
    let start = format!("{sources}/start.c");
    ok(tool("clang")
        .args(["--target=x86_64-pc-windows-msvc", "-O1", "-c", &start])
        .current_dir(&folder));
    ok(tool("llvm-lib").args(["/out:msvcrt.lib", "start.o"]).current_dir(&folder));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_windows_runtime_is_found_in_a_flat_lib_and_writes_a_profile_under_wine() {
    let world = kit("x86_64-windows-msvc");
    let libraries =
        ["clang/22/lib/x86_64-pc-windows-msvc/clang_rt.profile.lib", "clang_rt.profile.lib"];
    assert_eq!(files_under(&world.path("result"), "lib"), libraries);
    assert_says(&verify_with_tools(&world, &[]), &["not run", "`--sdk`"]);

    stand_in_windows_sdk(&world);
    let ran = "a dynamic link in ponyc's order runs under wine, and llvm-cov reads its branches";
    assert_says(&verify_with_tools(&world, &["--sdk", "sdk"]), &[ran]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn openbsd_and_dragonfly_get_their_layout_and_are_told_what_it_lacks() {
    for host in ["x86_64-openbsd", "x86_64-dragonfly"] {
        let world = kit(host);
        assert!(
            world.path("result/lib/clang/22/include/stddef.h").exists()
                && world.path("result/lib/x86-64").is_dir()
        );
        assert_says(&world.ok(["verify"]).stdout, &["not run", "there is no profiling runtime"]);
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_aarch64_bundles_own_tools_compile_link_and_cover_under_qemu() {
    let world = World::shared();
    world.ok(["build", "--host", "aarch64-linux-gnu"]);
    assert_says(
        &world.ok(["verify"]).stdout,
        &["not run: the bundle's own programs, which are for aarch64-linux-gnu"],
    );

    // This root has glibc and nothing else.
    let emulate = |words: &[&str]| {
        ok(Command::new("qemu-aarch64")
            .args(["-L", "/usr/aarch64-linux-gnu"])
            .args(words)
            .current_dir(world.path("")))
    };
    world.write(
        "main.c",
        "#include <stdio.h>\nint main(int n, char **w) { return n > 1 ? 1 : puts(\"ran\") < 0; }",
    );
    emulate(&[
        "result/bin/clang",
        "-fprofile-instr-generate",
        "-fcoverage-mapping",
        "-c",
        "main.c",
    ]);
    // qemu-user cannot start a second program, so the linker is started as clang would start it.
    let plan = emulate(&["result/bin/clang", "-###", "-fprofile-instr-generate", "main.o"]).stderr;
    let link = Vec::from_iter(plan.lines().last().unwrap().split('"').skip(1).step_by(2));
    assert!(link[0].ends_with("/bin/ld.lld"), "{plan}");
    emulate(&link);
    assert_eq!(emulate(&["./a.out"]).stdout, "ran\n");
    emulate(&["result/bin/llvm-profdata", "merge", "default.profraw", "-o", "data"]);
    let lcov = emulate(&[
        "result/bin/llvm-cov",
        "export",
        "--format=lcov",
        "--instr-profile=data",
        "a.out",
    ])
    .stdout;
    assert_says(&lcov, &["BRDA:2,0,0,0", "BRDA:2,0,1,1"]);

    let version = Inventory::read(&world.path("result")).unwrap().description.llvm_version;
    assert_says(
        &emulate(&["result/bin/clang", "--version"]).stdout,
        &[&format!("version {version} ")],
    );
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_musl_hosts_whole_bundle_links_and_runs_against_musl() {
    let world = World::shared();
    world.ok(["build", "--host", "x86_64-linux-musl"]);
    let report = world.ok(["verify"]).stdout;
    for link in [
        "a dynamic link in ponyc's order",
        "a static link in ponyc's order",
        "a link by clang itself",
    ] {
        assert_says(&report, &[&format!("ok: x86_64-linux-musl: {link} runs")]);
    }
    assert!(world.path("result/lib/x86-64/crtbeginS.o").exists());
    assert!(!world.path("result/sysroot/x86_64-linux-gnu").exists());
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_foreign_object_of_the_wrong_machine_or_in_the_wrong_folder_is_rejected() {
    for (host, other, path, expected) in [
        ("aarch64-macos", "x86_64-macos", "lib/armv8-a/libclang_rt.profile.a", "has machine type"),
        (
            "aarch64-linux-gnu",
            "x86_64-linux-gnu",
            "lib/armv8-a/libclang_rt.profile-objects.a",
            "has machine type",
        ),
        ("x86_64-windows-msvc", "x86_64-freebsd", "lib/clang_rt.profile.lib", "has machine type"),
        (
            "x86_64-freebsd",
            "x86_64-freebsd",
            "lib/libclang_rt.profile.a",
            "is not where ponyc looks",
        ),
    ] {
        let world = World::shared();
        world.manifest(format!(
            "{KIT}extras = ['fault']\n[recipe.fault]\ncopy = [{{ from = 'runtime', with = {{ target = '{other}' }}, path = 'libclang_rt.profile.a', to = '{path}' }}]"
        ));
        assert_says(&world.fails(["build", "--host", host]), &[&format!("`{path}` {expected}")]);
    }
}

/// A channel whose packages for `subdir` hold these files.
fn channel(world: &World, subdir: &str, packages: &[(&str, &[String])], content: &[u8]) -> Server {
    let records = packages.iter().map(|(name, files)| {
        let archive = tar(&Vec::from_iter(files.iter().map(|file| (file.as_str(), if file.ends_with(".h") { b"typedef __SIZE_TYPE__ size_t;" } else { content }))));
        let file = format!("{name}-22.1.0-default_h0.tar.bz2");
        world.write(&format!("site/conda-forge/{subdir}/{file}"), &archive);
        (file, json!({ "name": name, "version": "22.1.0", "build": "default_h0", "build_number": 0, "subdir": subdir, "depends": [], "sha256": sha256(&archive) }))
    });
    let index = json!({ "packages": serde_json::Map::from_iter(records) });
    world.write(&format!("site/conda-forge/{subdir}/repodata.json"), index.to_string());
    world.write("site/conda-forge/noarch/repodata.json", r#"{ "packages": {} }"#);
    Server::folder(world.path("site"))
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_hosts_tools_are_locked_where_the_channel_has_them_and_are_never_altered() {
    let tools =
        ["ar", "cov", "link", "nm", "objcopy", "objdump", "profdata", "readobj", "symbolizer"];
    let macos = [
        ("clang-22", vec!["bin/clang-22".into(), "lib/clang/22/include/stddef.h".into()]),
        ("lld", vec!["bin/lld".into()]),
        ("llvm-tools-22", tools.map(|tool| format!("bin/llvm-{tool}-22")).into()),
    ];
    let windows = [
        (
            "clang-22",
            vec!["Library/bin/clang-22.exe".into(), "Library/lib/clang/22/include/stddef.h".into()],
        ),
        ("lld", vec!["Library/bin/ld.lld.exe".into()]),
        ("llvm-tools", tools.map(|tool| format!("Library/bin/llvm-{tool}.exe")).into()),
    ];
    for (host, subdir, packages, exe) in [
        ("aarch64-macos", "osx-arm64", macos, ""),
        ("x86_64-windows-msvc", "win-64", windows, ".exe"),
    ] {
        let world = online();
        world.manifest("");
        program(host, "0.0.0", &world.path("tool.exe"));
        let signed = fs::read(world.path("tool.exe")).unwrap();
        let packages = Vec::from_iter(packages.iter().map(|(name, files)| (*name, &files[..])));
        let build = |server: &Server| {
            let built = world.ok(["build", "--host", host, "--conda-mirror", &server.url]);
            (Inventory::read(&built.path()).unwrap().description.runtime_kit, built.stderr)
        };

        // A channel that is down is an error, never a kit.
        world.fails(["build", "--host", host]);
        let (is_kit, said) = build(&channel(&world, subdir, &packages[..2], &signed));
        assert!(is_kit);
        assert_says(&said, &["so this is a runtime kit", "lock --update"]);
        let whole = channel(&world, subdir, &packages, &signed);
        assert!(build(&whole).0 && whole.requests().is_empty(), "the lock decides");

        fs::remove_file(world.path("ponypack.lock")).unwrap();
        assert!(!build(&whole).0);
        for name in ["clang", "ld.lld", "llvm-cov"] {
            assert!(fs::read(world.path(&format!("result/bin/{name}{exe}"))).unwrap() == signed);
        }
    }
}
