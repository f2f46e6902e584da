//! Manifests as people write them, rightly and wrongly.

use crate::support::*;

fn refusal(manifest: &str) -> String {
    let world = World::new();
    world.manifest(manifest);
    world.fails(["build", "thing", "--offline"])
}

fn bundle_id(manifest: &str) -> String {
    let world = World::new();
    world.manifest(manifest);
    world.ok(["build", "--dry-run", "--offline"]).stdout.lines().last().unwrap().into()
}

#[test]
fn mistakes_are_underlined() {
    for (name, manifest) in [
        ("unknown_key", "[bundle]\ncomponets = []\n"),
        ("unknown_component", "[bundle]\ncomponents = ['clang', 'sysrot']\n"),
        ("unknown_llvm", "[bundle]\nllvm = 19\n"),
        ("wrong_type", "[bundle]\nglibc = 2.17\n"),
        ("unknown_recipe", "[recipe.thing]\ncopy = [{ from = 'sysrot' }]\n"),
        ("script_and_copy", "[recipe.thing]\nscript = 'true'\nwrite = { a = '' }\n"),
        ("escaping_path", "[recipe.thing]\nwrite = { '../a' = '' }\n"),
        ("bad_hash", "[source.thing]\nurl = 'file:///a'\nsha256 = 'abc'\n"),
        (
            "cycle",
            "[recipe.thing]\ncopy = [{ from = 'other' }]\n[recipe.other]\ncopy = [{ from = 'thing' }]\n",
        ),
        ("newer_format", "format = 2\n"),
    ] {
        insta::assert_snapshot!(name, refusal(manifest));
    }
}

#[test]
fn a_misspelt_variable_or_platform_is_named() {
    assert_says(
        &refusal("[recipe.thing]\nwrite = { a = '{{ lvm }}' }\n"),
        &["undefined value", "ponypack.toml:2:15", "`llvm`"],
    );
    assert_says(
        &refusal("[recipe.thing]\ncopy = [{ from = 'clang', when = 'cross' }]\n"),
        &["undefined value"],
    );
    assert_says(
        &refusal("[bundle]\ntargets = ['x86_64-linux-gun']\n"),
        &["did you mean `x86_64-linux-gnu`?"],
    );
}

#[test]
fn a_copy_that_finds_nothing_is_an_error() {
    let manifest = "[recipe.base]\nwrite = { a = '' }\n[recipe.thing]\ncopy = [{ from = 'base', select = ['a', 'b'] }]\n";
    assert_says(&refusal(manifest), &["`base` has no `b`, which `thing` copies"]);
}

#[test]
fn a_manifest_means_the_same_however_it_is_saved_or_spelt() {
    let clean = "[bundle]\nhost = 'x86_64-linux-gnu'\nextras = ['note']\n[recipe.note]\nscript = '''\necho > \"$out/a\"\n'''\n";
    let expected = bundle_id(clean);
    assert_eq!(bundle_id(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))), expected);
    for host in
        ["amd64-linux-gnu", "x86_64-unknown-linux-gnu", "x86-64-pc-linux-gnu", " X86_64-Linux-GNU"]
    {
        assert_eq!(bundle_id(&clean.replace("x86_64-linux-gnu", host)), expected, "{host}");
    }
    let world = World::new();
    world.manifest(
        clean.encode_utf16().chain([0xfeff]).flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_says(&world.fails(["build"]), &["is not UTF-8", "save it as UTF-8"]);
}

#[test]
fn init_writes_the_default_and_a_complete_lock() {
    let world = World::new();
    let plan = world.ok(["build", "--dry-run", "--offline", "--locked"]).stdout;
    world.ok(["init", "--offline"]);
    assert_eq!(world.ok(["build", "--dry-run", "--offline", "--locked"]).stdout, plan);
    assert_says(&world.fails(["init"]), &["already exists"]);
    world.write("ponypack.lock", "format = 7\nfuture = true\n");
    assert_says(&world.fails(["build"]), &["lock files of format 1 only", "upgrade ponypack"]);
}

#[test]
fn the_nearest_manifest_upwards_applies_and_its_paths_start_from_it() {
    let world = World::new();
    world.manifest("[source.thing]\npath = 'data/'\n[source.dotfile]\npath = '~/.note'\n");
    world.write("data/a.txt", "a");
    world.write("../.note", "note");
    for (name, file, content) in [("thing", "a.txt", "a"), ("dotfile", ".note", "note")] {
        let built = ok(world
            .command(["build", name, "--out-link", "../result"])
            .current_dir(world.path("data")))
        .path();
        assert_eq!(std::fs::read_to_string(built.join(file)).unwrap(), content);
    }
}

#[test]
fn completions_know_the_commands() {
    assert_says(&World::new().ok(["completions", "bash"]).stdout, &["--dry-run", "rollback"]);
}

#[test]
fn a_dry_run_writes_no_lock() {
    let world = World::new();
    world.manifest("");
    world.ok(["build", "--dry-run", "--offline"]);
    assert!(!world.path("ponypack.lock").exists());
}

#[test]
fn the_projects_own_folder_is_a_source_even_with_a_result_in_it() {
    let world = World::new();
    world.manifest("[source.here]\npath = '.'\nexclude = ['*.lock']");
    assert_eq!(world.ok(["build", "here"]).stdout, world.ok(["build", "here"]).stdout);
}
