//! The Linux targets of a bundle for this machine.

use std::collections::BTreeSet;
use std::process::Command;

use ponypack::bundle::Inventory;

use super::{bundle_of_all_targets, linux_targets};
use crate::support::{World, assert_says, ok};

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn every_target_links_runs_and_shows_its_branches_from_a_moved_bundle() {
    let world = World::new();
    let moved = world.path("moved ä 测试");
    ok(Command::new("cp").arg("-r").arg(bundle_of_all_targets()).arg(&moved));
    let report = ok(world.command(["verify"]).arg(&moved)).stdout;
    for target in linux_targets() {
        for link in [
            "a dynamic link in ponyc's order",
            "a static link in ponyc's order",
            "a link by clang itself",
        ] {
            assert_says(&report, &[&format!("ok: {target}: {link} runs")]);
        }
    }
    assert_says(&report, &["under qemu-riscv64, and llvm-cov reads its branches"]);
    assert!(!report.contains("not run"), "{report}");

    let without_emulators = ok(world.command(["verify"]).arg(&moved).env("PATH", "")).stdout;
    assert_says(
        &without_emulators,
        &["not run: armv7-linux-gnueabihf: running a program, since `qemu-arm` is not installed"],
    );
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn no_two_names_differ_only_by_case_and_musl_has_nothing_of_glibc() {
    let tree = Inventory::read(bundle_of_all_targets()).unwrap().tree;
    let folded = BTreeSet::from_iter(tree.nodes.keys().map(|path| path.to_lowercase()));
    assert_eq!(folded.len(), tree.nodes.len());
    // ponyc tells the C library by this file.
    for (target, has_glibc) in [("aarch64-linux-gnu", true), ("aarch64-linux-musl", false)] {
        assert_eq!(tree.file(&format!("sysroot/{target}/usr/lib/libc.so.6")).is_some(), has_glibc);
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_static_musl_program_with_thread_keys_can_unwind() {
    let world = World::new();
    let source = world.write(
        "main.c",
        "#include <pthread.h>\n#include <unwind.h>\n\
         static _Unwind_Reason_Code step(struct _Unwind_Context *at, void *frames) { return ++*(int *)frames, 0; }\n\
         int main(void) { pthread_key_t key; int frames = pthread_key_create(&key, 0); _Unwind_Backtrace(step, &frames); return !frames; }",
    );
    let mut clang = Command::new(bundle_of_all_targets().join("bin/clang"));
    ok(clang
        .args(["--target=x86_64-linux-musl", "-static", "-o"])
        .arg(world.path("main"))
        .arg(source));
    ok(&mut Command::new(world.path("main")));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn each_newer_glibc_links_in_every_way() {
    for glibc in ["2.34", "2.39"] {
        let world = World::shared();
        world.manifest(format!(
            "[bundle]\nglibc = '{glibc}'\ncomponents = ['clang', 'llvm-tools', 'sysroot']"
        ));
        let bundle = world.ok(["build"]).path();
        let header =
            std::fs::read_to_string(bundle.join("sysroot/x86_64-linux-gnu/usr/include/features.h"));
        assert_says(&header.unwrap(), &[&format!("__GLIBC_MINOR__\t{}", &glibc[2..])]);
    }
}

#[test]
fn adding_a_target_plans_only_that_targets_parts() {
    let world = World::new();
    let steps = |arguments: &[&str]| {
        let plan = world.ok([&["build", "--offline", "--dry-run"], arguments].concat()).stdout;
        BTreeSet::from_iter(
            plan.lines().filter(|step| !step.starts_with("assemble")).map(str::to_owned),
        )
    };
    let added = &steps(&["--target", "riscv64-linux-gnu"]) - &steps(&[]);
    let names = BTreeSet::from_iter(added.iter().map(|step| step.split_once('-').unwrap().1));
    assert_eq!(names, ["debian-glibc", "debian-kernel-headers", "debian-libgcc", "runtime"].into());
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_target_added_to_an_installed_bundle_downloads_only_its_own_parts() {
    let world = World::real();
    world.ok(["install", "--prefix", "prefix"]);
    let added = world.ok(["install", "--prefix", "prefix", "--target", "riscv64-linux-gnu"]);
    let downloads = added.stderr.lines().filter_map(|line| line.strip_prefix("downloading "));
    let downloads = Vec::from_iter(downloads);
    assert!(
        !downloads.is_empty() && downloads.iter().all(|name| name.contains("-cross")),
        "{downloads:?}"
    );
    let object = std::fs::read(added.path().join("lib/riscv64-linux-gnu/crtbeginS.o")).unwrap();
    let machines = ponypack::bundle::binary::Binary::parse(&object).unwrap().unwrap().machines;
    assert_eq!(Vec::from_iter(machines), [object::elf::EM_RISCV.0.into()] as [u32; 1]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_link_that_reads_a_file_of_this_machine_fails_verify() {
    let world = World::shared();
    let outside = world.write("outside.ld", "/* harmless, but not in the bundle */");
    for (script, rest) in [
        ("sysroot/x86_64-linux-gnu/usr/lib/libgcc_s.so", "libgcc_eh.a libgcc.a"),
        // Only clang's own link reads this one.
        (
            "lib/clang/22/lib/x86_64-unknown-linux-gnu/libclang_rt.builtins.a",
            "../../../../../sysroot/x86_64-linux-gnu/usr/lib/libgcc.a",
        ),
    ] {
        let leak = format!(r#"INCLUDE "{}" GROUP ( {rest} )"#, outside.display());
        world.manifest(format!(
            "[bundle]\nextras = ['leak']\n[recipe.leak.write]\n'{script}' = '{leak}'"
        ));
        // Only without a sandbox can the link see the file at all.
        let refusal = world.fails(["build", "--max-isolation", "clean-env"]);
        assert_says(
            &refusal,
            &["a link for x86_64-linux-gnu reads files of this machine", "outside.ld"],
        );
    }
}
