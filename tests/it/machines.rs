//! Machines unlike this one, most made with bubblewrap: odd mounts, full disks and missing parts.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::process::Command;

use ponypack::tree::{Access, Tree, TreeWriter};
use serde_json::json;

use crate::support::*;

/// `command` as an ordinary user, after the mounts that `words` describe.
/// A word that starts with `./` is a path in the project.
pub fn on_machine(world: &World, words: &str, command: &Command) -> Command {
    let mut machine = bubblewrap();
    machine.args(["--unshare-user", "--uid", "4321", "--gid", "4321"]);
    for word in words.split_whitespace() {
        machine.arg(word.strip_prefix("./").map_or(word.into(), |path| world.path(path)));
    }
    through(machine.arg("--"), command)
}

/// Mounts for a root with ponypack, its libraries and the world's folder, and nothing else.
fn bare_root() -> String {
    let libraries = ["libc.so.6", "libm.so.6", "libgcc_s.so.1"]
        .map(|name| format!("/lib/x86_64-linux-gnu/{name}"));
    let files =
        libraries.iter().map(String::as_str).chain(["/lib64/ld-linux-x86-64.so.2", PONYPACK]);
    String::from_iter(files.map(|file| format!("--ro-bind {file} {file} ")))
        + "--proc /proc --dev /dev --bind ./.. ./.."
}

pub fn folders(world: &World, names: &[&str]) {
    names.iter().for_each(|name| fs::create_dir_all(world.path(name)).unwrap());
}

fn compiler_in(world: &World, prefix: &str) -> String {
    ok(&mut Command::new(world.path(prefix).join("bin/ponyc"))).stdout.trim().into()
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_store_and_the_prefix_may_be_the_only_writable_mounts() {
    let mut world = World::new();
    world.home = world.path("state");
    world.manifest(stand_in_manifest(Some("one")));
    folders(&world, &["state", "prefix", "stage"]);
    // The lock cannot be written later.
    ok(&mut world.stand_in(&["build", "--home", "other"]));
    let machine = "--ro-bind / / --dev /dev --tmpfs ./state";
    let install = world.stand_in(&["install"]);
    ok(&mut on_machine(&world, &format!("{machine} --bind ./prefix ./prefix"), &install));
    assert_eq!(compiler_in(&world, "prefix"), "one");

    let mut system_wide = world.stand_in(&["install", "--prefix", "/usr/local"]);
    let staging = format!("{machine} --bind ./stage ./stage");
    assert_says(
        &fails(&mut on_machine(&world, &staging, &system_wide)),
        &["cannot write to the prefix"],
    );
    ok(&mut on_machine(&world, &staging, system_wide.env("DESTDIR", "stage")));
    assert_eq!(compiler_in(&world, "stage/usr/local"), "one");
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_store_that_has_become_read_only_is_named() {
    let world = World::new();
    world.manifest("[recipe.thing.write]\na = ''");
    world.ok(["build", "thing"]);
    let run = |line: &str| {
        on_machine(&world, "--ro-bind / / --dev /dev", &world.command(line.split(' ')))
    };
    for line in ["build thing", "gc --all", "repair"] {
        assert_says(&fails(&mut run(line)), &["set `PONYPACK_HOME`"]);
    }
    ok(&mut run("build thing --dry-run"));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn what_a_containers_image_holds_can_be_upgraded_repaired_and_removed() {
    let mut world = World::new();
    let version = |world: &World, word| {
        world.manifest(stand_in_manifest(Some(word)));
        let mut install = world.stand_in(&["install", "--json"]);
        install.env("PONYPACK_PREFIX", world.home.with_file_name("prefix"));
        install
    };
    world.home = world.path("image/home");
    let old = ok(&mut version(&world, "old")).json()["name"].as_str().unwrap().to_owned();
    let bundle = ok(&mut world.stand_in(&["build"])).path();
    fs::write(bundle.with_file_name("record.json"), "").unwrap();

    folders(&world, &["layer", "work", "root"]);
    world.home = world.path("root/home");
    let overlay = "--dev-bind / / --overlay-src ./image --overlay ./layer ./work ./root";
    let inside = |command: &Command| ok(&mut on_machine(&world, overlay, command)).stdout;
    inside(&version(&world, "old"));
    inside(&version(&world, "new"));
    inside(&world.stand_in(&["uninstall", &old, "--prefix", "root/prefix"]));
    inside(&world.stand_in(&["gc"]));
    let look = "root/prefix/bin/ponyc; ls root/home/store/v1; ls root/prefix/lib/pony | wc -l";
    assert_eq!(
        inside(Command::new("sh").args(["-c", look]).current_dir(world.path(""))),
        "new\n2\n"
    );
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_really_full_disk_keeps_the_old_version_and_gc_makes_room() {
    let mut world = World::new();
    world.home = world.path("disk/home");
    folders(&world, &["disk"]);
    for word in ["old", "new"] {
        world.write(&format!("{word}/ponypack.toml"), stand_in_manifest(Some(word)));
    }
    let script = world.write(
        "script",
        r#"
        install() { "$PONYPACK" "$@" --offline install --prefix disk/prefix > /dev/null; }
        install --manifest old
        cat /dev/zero > disk/filler || true
        install --manifest new || echo refused
        disk/prefix/bin/ponyc
        "$PONYPACK" repair --prefix disk/prefix
        "$PONYPACK" gc > /dev/null
        echo room > disk/note
        rm disk/filler
        install --manifest new
        disk/prefix/bin/ponyc"#,
    );
    let mut shell = Command::new("sh");
    shell.arg("-e").arg(script).current_dir(world.path("")).env("PONYPACK", PONYPACK);
    shell.env("PONYPACK_HOME", &world.home).env("PONYPACK_MAX_ISOLATION", "clean-env");
    let outcome =
        ok(&mut on_machine(&world, "--dev-bind / / --size 2000000 --tmpfs ./disk", &shell));
    assert_eq!(outcome.stdout, "refused\nold\nnew\n");
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn namespaces_that_are_refused_at_any_stage_are_reported_and_prebuilt_installs_need_none() {
    // Docker refuses to create one. Ubuntu 24.04 creates it, and refuses its `uid_map`.
    for (refusing, reason) in [("--disable-userns", "namespace"), ("--remount-ro /proc", "uid map")]
    {
        let world = World::shared();
        let run = |arguments: &[&str]| {
            on_machine(&world, &format!("--dev-bind / / {refusing}"), &world.command(arguments))
        };
        let recipe =
            format!("[recipe.trial]\nscript = 'touch $out/a # {}'\n", world.path("").display());
        world.manifest(format!("{recipe}[bundle]\nisolation = 'namespaces'"));
        let refusal = fails(&mut run(&["build", "trial"]));
        assert_says(&refusal, &["requires `namespaces`", "only `landlock`"]);
        let warning = refusal.split_once("this machine refuses namespaces").unwrap().1;
        assert_says(warning.lines().next().unwrap(), &[reason]);

        small_bundle(&world, "bundle", "x86-64", &[]);
        let archive = world.ok(["pack", "--bundle", "bundle"]).stdout;
        ok(&mut run(&["install", "--prefix", "prefix", "--archive", archive.trim()]));

        world.manifest(recipe);
        let built = ok(&mut run(&["build", "trial", "--json"]));
        assert_says(&built.stderr, &["isolation: landlock"]);
        assert_eq!(built.json()["record"]["isolation"], "landlock");
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_release_is_chosen_with_no_distribution_no_program_and_no_input() {
    let world = World::new();
    let server = Server::folder(world.path("site"));
    let systems = [
        "arm64-unknown-linux-ubuntu22.04",
        "x86-64-unknown-linux-alpine3.23",
        "x86-64-unknown-linux-ubuntu22.04",
    ];
    let assets = systems.map(|system| {
        let name = format!("ponyc-{system}.tar.gz");
        json!({ "name": name, "browser_download_url": format!("{}/{name}", server.url) })
    });
    world.write(
        "site/releases/tags/0.69.1",
        json!({ "tag_name": "0.69.1", "assets": assets }).to_string(),
    );
    let mut install = world.command(["install", "--ponyc", "0.69.1", "--ponyc-releases"]);
    install.arg(format!("{}/releases", server.url));
    let roots = "--ro-bind /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt";
    // The site has no archives, so the refusal names the one that was chosen.
    let refusal = fails(&mut on_machine(&world, &format!("{} {roots}", bare_root()), &install));
    assert_says(&refusal, &["ponyc-x86-64-unknown-linux-ubuntu22.04.tar.gz"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn doctor_passes_over_a_32_bit_start_file_and_names_the_package_of_what_is_missing() {
    let world = World::new();
    world.write("empty.c", "");
    for (target, folder) in [("i386", "x86_64-linux-gnu"), ("i386", "lib"), ("x86_64", "lib64")] {
        folders(&world, &[folder]);
        let mut clang = Command::new(default_bundle().join("bin/clang"));
        clang.arg(format!("--target={target}-linux-gnu")).args(["-c", "empty.c", "-o"]);
        ok(clang.arg(format!("{folder}/crt1.o")).current_dir(world.path("")));
    }
    let fedora = format!(
        "{} --ro-bind ./lib/crt1.o /usr/lib/crt1.o --ro-bind ./lib64 /usr/lib64 \
         --ro-bind ./x86_64-linux-gnu /usr/lib/x86_64-linux-gnu --ro-bind ./os-release /etc/os-release",
        bare_root()
    );
    for (release, package) in
        [("ID=fedora", "install `libatomic`"), ("ID=other", "`libatomic1` (debian)")]
    {
        world.write("os-release", release);
        let said = ok(&mut on_machine(&world, &fedora, &world.stand_in(&["doctor"]))).stdout;
        assert_says(
            &said,
            &["ok      crt1.o: /usr/lib64/crt1.o", "limited libatomic.so.1: not in", package],
        );
    }
}

#[test]
fn the_order_in_which_a_folder_lists_its_files_does_not_reach_an_archive() {
    let world = World::new();
    let bundle = small_bundle(&world, "bundle", "x86-64", &[]);
    let tree = Tree::scan(&bundle).unwrap();
    let forwards = Vec::from_iter(&tree.nodes);
    let backwards = Vec::from_iter(tree.nodes.iter().rev());
    let [first, second] = [forwards, backwards].map(|nodes| {
        // tmpfs lists by age.
        let copy = tempfile::tempdir_in("/dev/shm").unwrap();
        let writer = TreeWriter::new(copy.path(), Access::Writable).unwrap();
        for (path, node) in nodes {
            writer.copy(path, node, &path.under(&bundle)).unwrap();
        }
        writer.finish().unwrap();
        let archive = ok(world.command(["pack", "--bundle"]).arg(copy.path())).path();
        fs::read(world.path("").join(archive)).unwrap()
    });
    assert!(first == second);
}

#[test]
fn llvm_refuses_an_odd_build_folder_before_it_configures() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/recipes/llvm/configure.sh");
    for root in ["/home/O'Brien", "/home/a b", "/home/测试"] {
        let refusal =
            fails(Command::new("bash").args(["-eu", script]).env("root", root).env("LC_ALL", "C"));
        assert_says(&refusal, &[root, "plain ASCII path"]);
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn with_neither_namespaces_nor_landlock_a_build_says_that_it_had_a_clean_environment() {
    let world = World::real();
    world.manifest("[recipe.trial]\nscript = 'touch $out/a'");
    // A seccomp filter that answers `landlock_create_ruleset` with ENOSYS, as an old kernel does.
    let filter: [(u16, u8, u32); 4] =
        [(0x20, 0, 0), (0x15, 1, 444), (0x06, 0, 0x0005_0026), (0x06, 0, 0x7fff_0000)];
    let encoded = filter.map(|(code, skip_if_false, operand)| {
        [&code.to_le_bytes()[..], &[0, skip_if_false], &operand.to_le_bytes()].concat()
    });
    let filter = fs::File::open(world.write("filter", encoded.concat())).unwrap();
    let build = world.command(["build", "trial", "--json"]);
    let mut build = on_machine(&world, "--disable-userns --dev-bind / / --seccomp 0", &build);
    let built = ok(build.stdin(filter));
    assert_says(&built.stderr, &["refuses namespaces", "isolation: clean-env"]);
    assert_eq!(built.json()["record"]["isolation"], "clean-env");
}
