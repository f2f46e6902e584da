//! Input past a stated limit is refused by name, within a small allowance of memory and CPU time.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;

use rustix::process::{Resource, Rlimit, setrlimit};
use tar::{EntryType, Header};

use crate::support::*;

const MEMORY: u64 = 512 << 20;
const CPU_SECONDS: u64 = 60;
const RUNAWAY: &str = "limit of 1000000 instructions or 64000000 bytes";

/// A process that passes either cap dies by a signal, which `fails` does not accept.
#[track_caller]
fn refusal(world: &World, arguments: &[&str]) -> String {
    let cap = |resource, limit| {
        setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) })
    };
    let mut command = world.command(["--offline", "--jobs", "2"].iter().chain(arguments));
    // SAFETY: between the fork and the exec it makes only system calls.
    unsafe {
        command.pre_exec(move || {
            Ok(cap(Resource::Data, MEMORY).and(cap(Resource::Cpu, CPU_SECONDS))?)
        });
    }
    fails(&mut command)
}

#[track_caller]
fn manifest_refusal(manifest: &str) -> String {
    let world = World::new();
    world.manifest(manifest);
    refusal(&world, &["build", "thing", "--dry-run"])
}

type Builder<'a> = tar::Builder<zstd::Encoder<'a, File>>;

#[track_caller]
fn archive_refusal(fill: impl FnOnce(&mut Builder<'_>) -> io::Result<()>) -> String {
    let world = World::new();
    let file = File::create(world.path("archive")).unwrap();
    let mut archive = tar::Builder::new(zstd::Encoder::new(file, 1).unwrap());
    fill(&mut archive).unwrap();
    archive.into_inner().unwrap().finish().unwrap();
    refusal(&world, &["install", "--prefix", "prefix", "--archive", "archive"])
}

fn header(kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0o755);
    header
}

#[test]
fn too_many_entries() {
    let said = archive_refusal(|archive| {
        let mut folder = header(EntryType::Directory, 0);
        (0..=500_000)
            .try_for_each(|name| archive.append_data(&mut folder, name.to_string(), io::empty()))
    });
    assert_says(&said, &["limit of 500000 entries"]);
}

#[test]
fn too_many_bytes_or_too_deep_a_path() {
    for (name, size, limit) in [
        ("large".into(), 65 << 30, "limit of 68719476736 bytes"),
        (["a"; 101].join("/"), 0, "limit of 100 folders"),
    ] {
        let mut file = header(EntryType::Regular, size);
        assert_says(
            &archive_refusal(|archive| archive.append_data(&mut file, name, io::empty())),
            &[limit],
        );
    }
}

#[test]
fn names_and_link_targets_that_would_fill_the_memory() {
    let said = archive_refusal(|archive| {
        let target = "a".repeat(3 << 20);
        let mut link = header(EntryType::Symlink, 0);
        (0..200).try_for_each(|name| archive.append_link(&mut link, name.to_string(), &target))
    });
    assert_says(&said, &["limit of 67108864 bytes of names"]);
    let said = archive_refusal(|archive| {
        let mut name = header(EntryType::GNULongName, MEMORY);
        archive.append_data(&mut name, "name", io::repeat(b'a').take(8 << 20))
    });
    assert_says(&said, &["a header is past the limit"]);
}

#[test]
fn recipes_that_never_end() {
    for (copy, limit) in [
        ("{ from = 'thing' }", "recipes need each other: thing -> thing"),
        ("{ from = 'thing', with = { n = '{{ n }}x' } }", "limit of 64 nested recipes"),
        ("{ from = 'thing', with = { n = '{{ n }}{{ n }}' } }", RUNAWAY),
        ("{ from = 'leaf', each = '[0] * 99999999' }", RUNAWAY),
        (
            "{ from = 'thing', when = 'n | length < 40', with = { n = '{{ n }}x' } },
             { from = 'thing', when = 'n | length < 40', with = { n = '{{ n }}y' } }",
            "20000 steps",
        ),
    ] {
        let manifest = format!(
            "[vars]\nn = 'x'\n[recipe.leaf]\nwrite.a = ''\n[recipe.thing]\ncopy = [{copy}]"
        );
        assert_says(&manifest_refusal(&manifest), &[limit]);
    }
}

#[test]
fn templates_that_run_away() {
    let nested = format!("{{{{ {}1{} }}}}", "(".repeat(9999), ")".repeat(9999));
    for (template, limit) in [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", RUNAWAY),
        ("{% for a in range(99999) %}{{ 'x' * 999999 }}{% endfor %}", RUNAWAY),
        ("{{ 'x' * 99999999 }}", RUNAWAY),
        ("{{ 'x' * 10 ** 12 }}", RUNAWAY),
        ("{% macro f(a) %}{{ f(a ~ a) }}{% endmacro %}{{ f('x' * 9999) }}", RUNAWAY),
        ("{{ range(10 ** 12) }}", "range has too many elements"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion limit"),
        (&nested, "recursion limit"),
    ] {
        assert_says(
            &manifest_refusal(&format!("[recipe.thing]\nwrite.a = \"{template}\"")),
            &[limit],
        );
    }
}

#[test]
fn manifests_that_are_too_large_or_too_deep() {
    assert_says(&manifest_refusal(&"#".repeat(5 << 20)), &["limit of 4194304 bytes"]);
    let deep = format!("[vars]\na = {}{}", "[\n".repeat(99_999), "]\n".repeat(99_999));
    assert_says(&manifest_refusal(&deep), &["recursion"]);
}
