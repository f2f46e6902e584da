//! A target's runtime, by its recipe and by compiler-rt's own CMake. docs/platforms.md gives the method.

#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use ponypack::platform::Platform;
use support::*;

const TARGETS: [&str; 2] = ["x86_64-linux-gnu", "aarch64-linux-gnu"];
/// CMake builds the profiling runtime alone, while the recipe also makes crt objects and libatomic.
const LEFT_OUT: [&str; 8] =
    ["BUILTINS", "SANITIZERS", "XRAY", "LIBFUZZER", "MEMPROF", "ORC", "CTX_PROFILE", "GWP_ASAN"];

fn symbols(toolchain: &Path, library: &Path) -> BTreeSet<String> {
    let mut list = Command::new(toolchain.join("bin/llvm-nm"));
    let listed =
        ok(list.args(["--defined-only", "--extern-only", "--format=just-symbols"]).arg(library))
            .stdout;
    listed
        .lines()
        .filter(|line| !line.is_empty() && !line.ends_with(':'))
        .map(str::to_owned)
        .collect()
}

fn main() {
    let world = World::real();
    world.write("peer/ponypack.toml", include_str!("ponypack.toml"));
    for name in ["compiler-rt-with-cmake", "cmake-and-ninja"] {
        let mut fetch = Command::new(PONYPACK);
        fetch
            .args(["build", name, "--manifest", "peer", "--out-link", name, "--home"])
            .arg(inputs());
        ok(fetch.current_dir(world.path("")));
    }
    for target in TARGETS {
        let toolchain = world.ok(["build", "--target", target]).path();
        let (triple, bin) = (&Platform::named(target).unwrap().triple, toolchain.join("bin"));
        let entry = world.ok(["build", "runtime", "--host", target]).path();

        let mut ours = shell(
            &world.path(""),
            r#"rm -rf "$entry"; "$0" build runtime --host "$target" --offline -o out/result"#,
        );
        ours.arg(PONYPACK)
            .env("PONYPACK_HOME", &world.home)
            .env("target", target)
            .env("entry", entry.parent().unwrap());

        let left_out = LEFT_OUT.map(|part| format!("-DCOMPILER_RT_BUILD_{part}=OFF")).join(" ");
        let script = format!(
            r#"PATH=$PWD/cmake-and-ninja/bin:$PATH
            cmake -G Ninja -S compiler-rt-with-cmake/compiler-rt -B out -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux \
              -DCMAKE_C_COMPILER="$bin/clang" -DCMAKE_CXX_COMPILER="$bin/clang" -DCMAKE_ASM_COMPILER="$bin/clang" \
              -DCMAKE_C_COMPILER_TARGET={triple} -DCMAKE_CXX_COMPILER_TARGET={triple} -DCMAKE_ASM_COMPILER_TARGET={triple} \
              -DCMAKE_AR="$bin/llvm-ar" -DCMAKE_RANLIB="$bin/llvm-ranlib" -DCOMPILER_RT_DEFAULT_TARGET_ONLY=ON \
              -DCMAKE_DISABLE_FIND_PACKAGE_LLVM=ON {left_out}
            ninja -C out profile"#
        );
        let mut theirs = shell(&world.path(""), &script);
        theirs.env("bin", &bin);

        let cpu = &Platform::named(target).unwrap().cpu;
        let libraries = [
            "out/result/libclang_rt.profile.a".into(),
            format!("out/lib/linux/libclang_rt.profile-{cpu}.a"),
        ];
        let mut defined = Vec::new();
        let timings = side_by_side(&[ours, theirs], |index| {
            defined.push(symbols(&toolchain, &world.path(&libraries[index])))
        });
        assert_eq!(defined[0], defined[1]);
        compare(target, timings[0], "CMake and Ninja", timings[1], 2.0);
        println!("both define the same {} symbols", defined[0].len());
    }
    print_load();
}
