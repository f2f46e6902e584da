//! Forks and ponyc checkouts, through the real recipe on a miniature of LLVM's build.

use std::path::Path;
use std::process::Command;

use crate::support::*;

const CLANG_PATCH: &str = r#"--- a/CLANG/clang.c
+++ b/CLANG/clang.c
@@ -6 +6 @@
-  printf("%s clang with %s\n", VENDOR, support());
+  printf("%s clang with %s and macros\n", VENDOR, support());
"#;

fn add_small_llvm(repository: &Repository, from: &str, to: &str) {
    let fixture =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/small-llvm").join(from);
    for file in fs_err::read_dir(fixture).unwrap().map(Result::unwrap) {
        let name = format!("{to}/{}", file.file_name().display());
        repository.write(&[(&name, &fs_err::read_to_string(file.path()).unwrap())]);
    }
}

/// Makes a commit that no other test run has, so that the shared store has no result for it.
fn commit_uniquely(repository: &Repository) -> String {
    repository.commit(&[("llvm/unique", &repository.path.display().to_string())])
}

fn run(program: &Path) -> String {
    ok(&mut Command::new(program)).stdout
}

fn fork_manifest(settings: &str, patches: &str) -> String {
    format!(
        r#"
[llvm]
source = "fork"
parts = ["clang"]
{settings}

[source.fork-llvm]
git = "llvm"
branch = "main"

[source.fork-clang]
git = "clang"
branch = "syntax-macros"

[recipe.fork]
copy = [{{ from = "fork-llvm" }}, {{ from = "fork-clang", to = "tools/clang" }}]
patches = [{patches}]
"#
    )
}

fn with_fork() -> World {
    let world = World::shared();
    for name in ["llvm", "clang"] {
        let repository = Repository::new(&world, name);
        add_small_llvm(&repository, name, ".");
        repository.commit(&[("unique", &repository.path.display().to_string())]);
        repository.git(&["branch", "syntax-macros"]);
    }
    world.write("macros.diff", CLANG_PATCH.replace("CLANG", "tools/clang"));
    world
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_fork_in_two_repositories_is_stored_only_once_its_check_passes() {
    let world = with_fork();
    let settings = "check = ['check-clang']\ncmake-options = ['-DCLANG_VENDOR=a `fork` *']";
    world.manifest(fork_manifest(settings, ""));
    assert_says(&world.fails(["build", "llvm-build"]), &["FAIL: no macros"]);
    assert_says(&world.ok(["build", "llvm-build", "--dry-run"]).stdout, &["-llvm-build"]);

    world.manifest(fork_manifest(settings, "'macros.diff'"));
    let entry = world.ok(["build", "llvm-build"]).path();
    assert_eq!(run(&entry.join("bin/clang")), "a `fork` * clang with support and macros\n");
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn lit_runs_with_the_tools_that_check_builds_and_a_failing_test_stores_nothing() {
    let world = with_fork();
    let with_lit = |patches| {
        let lit =
            r#"copy = [{ from = "llvm-release", path = "llvm/utils/lit", to = "utils/lit" }, "#;
        fork_manifest("lit = ['tools/clang']\ncheck = ['opt']", patches).replace("copy = [", lit)
    };
    world.manifest(with_lit(""));
    assert_says(&world.fails(["build", "llvm-build"]), &["FAIL: Clang :: macros.test"]);
    assert_says(&world.ok(["build", "llvm-build", "--dry-run"]).stdout, &["-llvm-build"]);

    world.manifest(with_lit("'macros.diff'"));
    world.ok(["build", "llvm-build"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_source_is_not_passed_off_as_another_version() {
    let world = with_fork();
    world.manifest(fork_manifest("version = '22.1.6'", ""));
    assert_says(&world.fails(["build", "llvm-build"]), &["the source is LLVM 22.1.8, not 22.1.6"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_new_header_that_hides_another_is_not_missed_by_the_object_cache() {
    let world = with_fork();
    // A folder that exists already, since ccache notices a new one.
    let flags = "-DCMAKE_C_FLAGS=-I/build/in/source/tools";
    let options = &format!("cmake-options = ['{flags}', '{}']", flags.replace("_C_", "_CXX_"));
    world.manifest(fork_manifest(options, ""));
    world.ok(["build", "llvm-build"]);
    world.manifest(fork_manifest(options, "'hide.diff'"));
    for header in ["stdio.h", "cstddef"] {
        let patch = format!("--- /dev/null\n+++ b/tools/{header}\n@@ -0,0 +1 @@\n+#error hidden\n");
        world.write("hide.diff", patch);
        assert_says(&world.fails(["build", "llvm-build"]), &["error: hidden"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn only_an_error_in_the_code_is_tried_again_without_the_precompiled_header() {
    let world = World::new();
    let ccache = world
        .write("bin/ccache", "#!/bin/sh\n[ $# = 2 ] && echo \"$@\" || eval \"$WITH_HEADER\"\n");
    ponypack::os::set_mode(&ccache, 0o755).unwrap();
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());
    for (with_header, succeeds, second_try) in [
        ("true", true, ""),
        ("echo 'a.cpp:1: error: ambiguous' >&2; false", true, "cc a.cpp\n"),
        ("kill -KILL $$", false, ""),
    ] {
        let output = Command::new("bash")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes/llvm/compile.sh"))
            .args("cc -Xclang -include-pch -Xclang p -Xclang -include -Xclang h a.cpp".split(' '))
            .envs([("PATH", path.as_str()), ("WITH_HEADER", with_header)])
            .output()
            .unwrap();
        assert_eq!((output.status.success(), &*output.stdout), (succeeds, second_try.as_bytes()));
    }
}

#[test]
#[cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    ignore = "LLVM is built on x86-64 Linux"
)]
fn settings_that_cannot_give_a_bundle_are_refused_before_any_build() {
    for (manifest, option, complaint) in [
        (
            "[llvm]\nbackends = ['X86']",
            "--target=aarch64-linux-gnu",
            "needs LLVM's AArch64 back end",
        ),
        ("", "--host=aarch64-linux-gnu", "cannot build LLVM for `aarch64-linux-gnu`"),
        ("[bundle]\nllvm = 21", "--quiet", "is for LLVM 21, but the source to build is 22.1.8"),
        ("[llvm]\nbackend = []", "--quiet", "did you mean `backends`"),
        ("[llvm]\ncmake-options = [\"-Da\\n-Db\"]", "--quiet", "one line"),
    ] {
        let world = World::new();
        world.manifest(manifest);
        assert_says(&world.fails(["build", "--from-source", "--offline", option]), &[complaint]);
    }
}

/// As much of a ponyc checkout as names its LLVM, and that LLVM's repository at `place`.
fn checkout_with_llvm(world: &World, place: &str) -> Repository {
    let llvm = Repository::new(world, place);
    add_small_llvm(&llvm, "llvm", "llvm");
    add_small_llvm(&llvm, "clang", "clang");
    llvm.write(&[
        ("compiler-rt/lib/builtins/crtbegin.c", "begin"),
        ("compiler-rt/lib/builtins/crtend.c", "end"),
    ]);
    let commit = commit_uniquely(&llvm);
    for file in ["VERSION", "src/libponyc/pass.c", "src/libponyrt/pony.h"] {
        world.write(file, "");
    }
    world.write("lib/CMakeLists.txt", format!("set(LLVM_DESIRED_HASH \"{commit}\")\n"));
    world.write("lib/llvm/patches/macros.diff", CLANG_PATCH.replace("CLANG", "clang"));
    world.write(
        ".gitmodules",
        "[submodule \"lib/llvm/src\"]\n  path = lib/llvm/src\n  url = upstream\n",
    );
    world.manifest("[llvm]\nparts = ['clang']");
    llvm
}

const LIBS: [&str; 2] = ["libs", "--from-source"];
const WHY: [&str; 3] = ["why", "libs", "--from-source"];

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn libs_builds_the_named_commit_with_the_checkouts_patches_and_nothing_else_rebuilds_it() {
    let world = World::shared();
    let llvm = checkout_with_llvm(&world, "upstream");
    llvm.commit(&[("llvm/support.c", "a later commit")]);
    world.ok(LIBS);
    assert_eq!(run(&world.path("build/libs/bin/clang")), "plain clang with support and macros\n");
    assert_eq!(world.read("lib/llvm/src/compiler-rt/lib/builtins/crtend.c"), "end");
    assert!(world.path("build/libs/lib/libgtest.a").exists());

    world.write("src/libponyc/pass.c", "an edit");
    world.write("lib/CMakeLists.txt", world.read("lib/CMakeLists.txt") + "# an edit\n");
    assert_eq!(world.ok(LIBS).stderr, "nothing to do\n");

    let patch = "lib/llvm/patches/macros.diff";
    world.write(patch, world.read(patch).replace("and macros", "and more"));
    assert_says(&world.ok(WHY).stdout, &["llvm-build will be made again", "macros.diff"]);
    world.ok(LIBS);
    assert_eq!(run(&world.path("build/libs/bin/clang")), "plain clang with support and more\n");
}

#[test]
#[cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    ignore = "LLVM is built on x86-64 Linux"
)]
fn a_submodule_stands_for_its_commit_unless_it_holds_something_else() {
    let world = World::new();
    let submodule = checkout_with_llvm(&world, "lib/llvm/src");
    let key = || world.ok(WHY.iter().chain(&["--json"])).json()[0]["id"].clone();
    let pristine = key();
    submodule.git(&["apply", "--unidiff-zero", "../patches/macros.diff"]);
    assert_eq!(key(), pristine, "ponyc's own build patches it in place");

    for edited in ["clang/clang.c", "llvm/new.h"] {
        submodule.write(&[(edited, "an edit")]);
        assert_says(&world.fails(LIBS), &[edited, "no patch holds"]);
        submodule.git(&["stash", "--include-untracked"]);
    }
    let other = submodule.commit(&[("llvm/support.c", "another")]);
    assert_says(&world.fails(LIBS), &[&format!("its submodule is at {other}")]);

    fs_err::remove_dir_all(&submodule.path).unwrap();
    assert_eq!(key(), pristine);
}
