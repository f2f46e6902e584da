//! The default bundle, from real inputs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ponypack::tree::Tree;

use crate::support::*;

fn copy_of_default(world: &World, name: &str) -> PathBuf {
    ok(Command::new("cp").arg("-r").arg(default_bundle()).arg(world.path(name)));
    world.path(name)
}

fn assert_is_default(bundle: &Path) {
    assert_eq!(Tree::scan(default_bundle()).unwrap().differences(&Tree::scan(bundle).unwrap()), []);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_moved_copy_works_in_a_root_with_only_the_c_library() {
    let world = World::new();
    copy_of_default(&world, "bundle");
    world.write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n");
    let inside = |arguments: &[&str]| {
        let mut command = bubblewrap();
        command.args([
            "--unshare-all",
            "--clearenv",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--tmpfs",
            "/tmp",
            "--chdir",
            "/my ä 测试",
        ]);
        command
            .args(["--ro-bind", PONYPACK, "/ponypack", "--bind"])
            .arg(world.path(""))
            .arg("/my ä 测试");
        let libraries = [
            "libc.so.6",
            "libm.so.6",
            "libdl.so.2",
            "librt.so.1",
            "libpthread.so.0",
            "libgcc_s.so.1",
        ];
        for file in libraries
            .map(|name| format!("/lib/x86_64-linux-gnu/{name}"))
            .iter()
            .map(String::as_str)
            .chain(["/lib64/ld-linux-x86-64.so.2"])
        {
            command.args(["--ro-bind", file, file]);
        }
        ok(command.args(arguments)).stdout
    };
    let verified = inside(&["/ponypack", "verify", "bundle"]);
    assert_says(&verified, &["dynamic link in ponyc's order", "static link in ponyc's order"]);
    assert!(!verified.contains("not run"));
    for flags in [&[][..], &["-fprofile-instr-generate", "-fcoverage-mapping"]] {
        inside(&[&["bundle/bin/clang", "hello.c"], flags].concat());
        assert_eq!(inside(&["./a.out"]), "hello\n");
        assert_eq!(world.path("default.profraw").exists(), !flags.is_empty());
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn another_user_on_a_hostile_machine_without_namespaces_gets_the_same_bytes() {
    let mut world = World::real();
    world.home = world.path("O'Brien ä 测试");
    for decoy in
        ["cc", "clang", "ld", "ld.lld", "llc", "llvm-config", "ponyc", "sh", "bash", "bwrap"]
    {
        let path = world.write(
            &format!("decoys/{decoy}"),
            format!("#!/bin/sh\n: > '{}'\nexit 1\n", world.path("decoy-ran").display()),
        );
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = bubblewrap();
    command.args([
        "--unshare-user",
        "--unshare-net",
        "--disable-userns",
        "--uid",
        "4321",
        "--gid",
        "4321",
        "--dev-bind",
        "/",
        "/",
    ]);
    // Each is a mount of its own, so nothing can be renamed or linked from one to another.
    for (mount, folder) in [("--ro-bind", &world.path("user")), ("--bind", &world.home)] {
        fs::create_dir(folder).unwrap();
        command.arg(mount).args([folder, folder]);
    }
    command
        .args([
            "/bin/sh",
            "-c",
            "umask 077; exec \"$@\"",
            "-",
            PONYPACK,
            "build",
            "--offline",
            "--mirror",
        ])
        .arg(inputs().join("downloads"));
    command
        .current_dir(world.path(""))
        .env_clear()
        .env("PONYPACK_HOME", &world.home)
        .env("HOME", world.path("user"))
        .env("PATH", world.path("decoys"));
    command.envs([
        ("TZ", "Asia/Kathmandu"),
        ("LC_ALL", "tr_TR.UTF-8"),
        ("CC", "junk"),
        ("CFLAGS", "-junk"),
        ("CPATH", "/junk"),
        ("PONYPATH", "/junk"),
    ]);
    let built = ok(&mut command);
    assert_says(&built.stderr, &["this machine refuses namespaces", "isolation: landlock"]);
    assert_is_default(&built.path());
    assert_eq!(fs::metadata(built.path().join("bin")).unwrap().permissions().mode() & 0o777, 0o755);
    assert!(!world.path("decoy-ran").exists());
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn eight_builds_at_once_make_each_entry_once() {
    let world = World::real();
    let builds: Vec<_> = (0..8)
        .map(|_| {
            world.command(["build"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
        })
        .collect();
    let outputs: Vec<_> =
        builds.into_iter().map(|build| build.wait_with_output().unwrap()).collect();
    let said: String =
        outputs.iter().map(|output| String::from_utf8_lossy(&output.stderr)).collect();
    assert!(
        outputs.iter().all(|output| output.status.success() && output.stdout == outputs[0].stdout),
        "{said}"
    );
    for work in [
        "fetching conda-llvm\n",
        "downloading libllvm22\n",
        "building runtime\n",
        "verifying bundle\n",
    ] {
        assert_eq!(said.matches(work).count(), 1, "{work} in {said}");
    }
    assert_is_default(&world.path("result/"));
    assert_says(&world.ok(["build", "--check"]).stderr, &["building runtime", "the same bytes"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn verify_names_each_file_that_is_lost_or_changed() {
    let world = World::new();
    let bundle = copy_of_default(&world, "bundle");
    let runtime = ["crtbeginS.o", "crtendS.o", "crtbeginT.o", "crtend.o", "libclang_rt.profile.a"]
        .map(|file| format!("lib/x86-64/{file}"));
    let libc = ["crt1.o", "libc.so", "libgcc.a", "libgcc_s.so", "libatomic.a"]
        .map(|file| format!("sysroot/x86_64-linux-gnu/usr/lib/{file}"));
    let others = [
        "bin/clang",
        "bin/llvm-cov",
        "lib/libz.so.1",
        "lib/clang/22/include/stddef.h",
        "share/ponypack/inventory.json",
    ];
    for file in runtime.iter().chain(&libc).map(String::as_str).chain(others) {
        let (path, aside) = (bundle.join(file), world.path("aside"));
        fs::rename(&path, &aside).unwrap();
        assert_says(&world.fails(["verify", "bundle"]), &[&format!("`{file}` is missing")]);
        let mut content = fs::read(&aside).unwrap();
        let middle = content.len() / 2;
        content[middle] ^= 1;
        fs::copy(&aside, &path).unwrap();
        overwrite(&path, content);
        assert_says(&world.fails(["verify", "bundle"]), &[&format!("`{file}`")]);
        fs::rename(aside, path).unwrap();
    }
    symlink("/etc", bundle.join("stray")).unwrap();
    assert_says(&world.fails(["verify", "bundle"]), &["`stray` does not belong"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn an_unsound_bundle_is_never_stored() {
    let world = World::shared();
    world.manifest(format!(
        r#"
[bundle]
extras = ["faults"]
[recipe.faults]
tools = ["seed"]
env = {{ leak = "{}/store/v1" }}
script = '''
cd "$out"
mkdir -p bin lib/x86-64
echo 'int f(void) {{ return 0; }}' > ../work/f.c
clang --target=aarch64-linux-gnu -c ../work/f.c -o lib/x86-64/crtend.o
clang -fPIC -c ../work/f.c -o ../work/f.o
ld.lld -shared ../work/f.o -soname libtinfo.so.5 -o ../work/tinfo.so
ld.lld -shared ../work/f.o ../work/tinfo.so -rpath /opt/lib -o lib/libstray.so
echo 'INPUT ( /usr/lib/libssl.so )' > lib/libssl.so
echo '--sysroot=/opt/root' > bin/other.cfg
echo "$leak" > lib/leak.txt
'''
"#,
        world.home.canonicalize().unwrap().display()
    ));
    let expected = [
        "`lib/x86-64/crtend.o` has machine type",
        "`lib/libstray.so` needs `libtinfo.so.5`",
        "looks for libraries in `/opt/lib`",
        "`lib/libssl.so` names `/usr/lib/libssl.so`",
        "`bin/other.cfg` has `--sysroot=/opt/root`",
        "`lib/leak.txt` holds the path",
    ];
    assert_says(&world.fails(["build"]), &expected);
    assert!(!world.path("result").is_symlink());
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_profile_runtime_that_would_write_nothing_is_caught() {
    let world = World::shared();
    world.manifest("[bundle]\nextras = ['plain']\n[recipe.plain]\nwrite = { 'lib/x86-64/libclang_rt.profile.a' = 'INPUT ( libclang_rt.profile-objects.a )' }\n");
    assert_says(&world.fails(["build"]), &["the bundle does not work", "probe.profraw"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn components_can_be_added_and_left_out() {
    let world = World::shared();
    world.manifest("[bundle]\ncomponents = ['clang++', 'llvm-tools']\n");
    world.ok(["build"]);
    assert_says(&world.ok(["verify"]).stdout, &["C++ program catches an exception"]);
    world.manifest("[bundle]\ncomponents = []\n");
    world.ok(["build"]);
    assert!(
        world.path("result/lib/x86-64/crtbeginS.o").exists() && !world.path("result/bin").exists()
    );
    assert_says(&world.ok(["verify"]).stdout, &["not run"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_program_above_the_stated_floor_is_named() {
    let world = World::new();
    restate(&copy_of_default(&world, "bundle"), "glibc-floor", "2.12");
    for command in [&["verify", "bundle"][..], &["pack", "--bundle", "bundle", "--out", "packed"]] {
        assert_says(
            &world.fails(command),
            &["`lib/libLLVM.so.22.1` needs glibc 2.1", "above the stated floor of 2.12"],
        );
    }
}

#[test]
fn a_bundle_without_any_one_required_file_is_not_packed() {
    let (world, manifest) = (World::new(), stand_in_manifest(None));
    for (path, _) in required_files("x86-64") {
        world.manifest(manifest.replace(&path, "elsewhere"));
        assert_says(&fails(&mut world.stand_in(&["pack"])), &[&format!("`{path}` is missing")]);
    }
    assert!(!world.path("dist").exists());
}

#[test]
fn a_pulled_bundle_is_the_one_that_a_cold_build_gives() {
    let world = World::new();
    world.manifest(stand_in_manifest(Some("one")));
    world.ok(["key", "generate", "key"]);
    ok(&mut world.stand_in(&["cache", "push", "cache", "--sign-key", "key"]));
    let pull = ["build", "--home", "pulled", "--cache", "cache", "--trusted-key", "key.pub"];
    let [pulled, cold] =
        [&pull[..], &["build", "--home", "cold"]].map(|words| ok(&mut world.stand_in(words)));
    assert_says(&pulled.stderr, &["took bundle"]);
    assert_eq!(Tree::scan(&pulled.path()).unwrap(), Tree::scan(&cold.path()).unwrap());
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_request_to_end_stops_a_hung_probe_and_leaves_no_temporary_folder() {
    let world = World::new();
    let started = world.path("started");
    let hung = format!("#!/bin/sh\n: > '{}'\nexec /bin/sleep 1000\n", started.display());
    ponypack::os::set_mode(&world.write("tools/bin/clang", hung), 0o755).unwrap();
    std::fs::create_dir(world.path("tmp")).unwrap();
    let mut verify = world.command(["verify", "--tools", "tools"]);
    let mut verify = verify.arg(default_bundle()).env("TMPDIR", world.path("tmp")).spawn().unwrap();
    wait_for(&started);
    ponypack::os::terminate(&mut verify).unwrap();
    assert!(!verify.wait().unwrap().success());
    assert_eq!(world.path("tmp").read_dir().unwrap().count(), 0);
}
