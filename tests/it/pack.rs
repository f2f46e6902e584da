//! `pack` and `key generate`, against the stock programs that users will open the results with.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ponypack::tree::Tree;
use serde_json::{Value, json};

use crate::support::*;

const STEM: &str = "pony-llvm-22.1.0-x86_64-linux-gnu";
const ALL_FORMATS: [&str; 2] = ["--format", "tar.zst,tar.gz,zip"];

fn world() -> World {
    let (world, long) = (World::new(), format!("share/{}/O'Brien ä 测试", "long".repeat(30)));
    small_bundle(&world, "bundle", "x86-64", &[("bin/ponyc", &noise(1, 5 << 20)), (&long, b"far")]);
    world
}

fn pack(world: &World, more: &[&str]) -> Vec<PathBuf> {
    let packed = world.ok(["pack", "--bundle", "bundle"].iter().chain(more));
    packed.stdout.lines().map(|line| world.path(line)).collect()
}

fn beside(archive: &Path, extension: &str) -> String {
    fs_err::read_to_string(archive.with_added_extension(extension)).unwrap()
}

fn assert_stock_programs_open(archive: &Path, bundle: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let is_zip = archive.extension().unwrap() == "zip";
    let (program, flags) = if is_zip { ("unzip", "-q") } else { ("tar", "xf") };
    let opened = ok(Command::new(program)
        .arg(flags)
        .arg(archive)
        .current_dir(&folder)
        .env("LC_ALL", "C.UTF-8"));
    assert_eq!(opened.stderr, "");
    let top = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(Tree::scan(bundle).unwrap().differences(&Tree::scan(&top).unwrap()), []);
    for (program, extension) in [("sha256sum", "sha256"), ("sha512sum", "sha512")] {
        ok(Command::new(program)
            .arg("-c")
            .arg(archive.with_added_extension(extension))
            .current_dir(archive.parent().unwrap()));
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the programs that scripts/test installs")]
fn stock_programs_open_each_format_and_accept_its_signature() {
    let world = world();
    let public = world.ok(["key", "generate", "keys/mine"]).stdout;
    let archives = pack(&world, &[&ALL_FORMATS[..], &["--sign-key", "keys/mine"]].concat());
    assert_eq!(archives.len(), 3);
    for archive in &archives {
        assert_stock_programs_open(archive, &world.path("bundle"));
        let verified =
            ok(Command::new("minisign").args(["-V", "-P", public.trim(), "-m"]).arg(archive));
        let documents = ["cdx.json", "intoto.json"]
            .map(|extension| sha256(beside(archive, extension).as_bytes()));
        assert_says(&verified.stdout, &[&documents[0], &documents[1]]);
    }
    ok(Command::new("zstd").arg("-t").arg(&archives[0]));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the programs that scripts/test installs")]
fn keys_pass_between_minisign_and_ponypack() {
    let world = world();
    let minisign = |arguments: &[&str]| {
        ok(Command::new("minisign").args(arguments).current_dir(world.path("")))
    };
    minisign(&["-G", "-W", "-s", "theirs", "-p", "theirs.pub"]);
    let by_text = ok(world
        .command(["pack", "--bundle", "bundle"])
        .env("PONYPACK_SIGN_KEY", world.read("theirs")));
    minisign(&["-V", "-p", "theirs.pub", "-m", by_text.stdout.trim()]);
    let install = [
        "install",
        "--prefix=prefix",
        "--trusted-key=theirs.pub",
        "--archive",
        by_text.stdout.trim(),
    ];
    minisign(&["-S", "-l", "-s", "theirs", "-m", by_text.stdout.trim()]);
    assert_says(&world.fails(install), &["legacy format"]);
    minisign(&["-S", "-s", "theirs", "-m", by_text.stdout.trim()]);
    pack(&world, &[]);
    assert!(!world.ok(install).stderr.contains("signed as"));
    world.ok(["key", "generate", "ours"]);
    minisign(&["-S", "-s", "ours", "-m", "ours.pub"]);
    minisign(&["-V", "-p", "ours.pub", "-m", "ours.pub"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_default_bundle_packs_with_its_licences_and_its_record() {
    let (world, bundle) = (World::shared(), default_bundle());
    let archive = world.path(world.ok(["pack"]).stdout.trim());
    assert_stock_programs_open(&archive, bundle);
    let listing = ok(Command::new("tar").arg("tf").arg(&archive)).stdout;
    assert_says(
        &listing,
        &["licenses/compiler-rt/", "licenses/clang-22/", "licenses/lld/", "licenses/gnu/LGPL-2.1"],
    );
    let provenance: Value = serde_json::from_str(&beside(&archive, "intoto.json")).unwrap();
    assert!(
        provenance["predicate"]["buildDefinition"]["internalParameters"]["isolation"].is_string()
    );
    assert!(provenance["predicate"]["runDetails"]["metadata"]["finishedOn"].is_string());
}

#[test]
fn a_pulled_bundles_provenance_names_no_cache_and_outdates_the_earlier_signature() {
    let world = world();
    world.ok(["key", "generate", "key"]);
    let archive = &pack(&world, &["--sign-key", "key"])[0];
    let zeros = "0".repeat(64);
    let record = json!({
        "name": "bundle", "key": zeros, "content": zeros, "size": 1, "inputs": [], "isolation": null,
        "origins": ["https://private.example/cache"], "ponypack": "0.1.0", "created": 1,
    });
    let request = ponypack::pack::Request {
        bundle: &world.path("bundle"),
        built: Some(&serde_json::from_value(record).unwrap()),
        home: None,
        out: &world.path("dist"),
        formats: &[],
        naming: Default::default(),
        key: None,
    };
    ponypack::pack::pack(&request, &Default::default()).unwrap();
    let provenance = beside(archive, "intoto.json");
    assert_says(&provenance, &[r#""fromCache": true"#]);
    assert!(!provenance.contains("private") && !provenance.contains("finishedOn"), "{provenance}");
    assert!(!archive.with_added_extension("minisig").exists());
}

#[test]
#[cfg(unix)]
fn the_bytes_ignore_user_umask_zone_locale_path_and_cores() {
    use std::os::unix::process::CommandExt;
    let world = world();
    pack(&world, &[&ALL_FORMATS[..], &["--jobs", "1"]].concat());
    // Another user may not be able to reach this checkout's folder.
    let open = tempfile::tempdir().unwrap();
    fs::copy(PONYPACK, open.path().join("ponypack")).unwrap();
    ok(Command::new("cp").arg("-R").arg(world.path("bundle")).arg(open.path().join("O'Brien ä")));
    ok(Command::new("chmod").args(["-R", "a+rwX"]).arg(open.path()));
    let mut other = Command::new("sh");
    other
        .args(["-c", "umask 077 && ./ponypack pack --jobs 7 --bundle \"$0\" \"$@\"", "O'Brien ä"])
        .args(ALL_FORMATS);
    other.current_dir(&open).env_clear().envs([
        ("TZ", "Pacific/Chatham"),
        ("LC_ALL", "tr_TR.UTF-8"),
        ("SOURCE_DATE_EPOCH", "99"),
    ]);
    if rustix::process::geteuid().is_root() {
        other.uid(65534).gid(65534);
    }
    ok(&mut other);
    let (first, second) =
        (Tree::scan(&world.path("dist")).unwrap(), Tree::scan(&open.path().join("dist")).unwrap());
    assert_eq!(first.nodes.len(), 15);
    assert_eq!(first.differences(&second), []);
}

#[test]
fn the_documents_name_the_archive_and_each_input() {
    let world = world();
    let archive = &pack(&world, &[])[0];
    let (name, hash) = (format!("{STEM}.tar.zst"), sha256(&fs::read(archive).unwrap()));
    let sbom: Value = serde_json::from_str(&beside(archive, "cdx.json")).unwrap();
    assert_eq!(
        sbom["metadata"]["component"]["hashes"][0],
        json!({ "alg": "SHA-256", "content": hash })
    );
    let component = json!({
        "type": "library", "bom-ref": "input-0", "name": "a+b", "version": "1.0",
        "purl": "pkg:conda/a%2Bb@1.0?channel=conda-forge",
        "licenses": [{ "expression": "MIT OR Zlib" }],
        "hashes": [{ "alg": "SHA-256", "content": "ab".repeat(32) }],
    });
    assert_eq!(sbom["components"], json!([component]));
    let statement: Value = serde_json::from_str(&beside(archive, "intoto.json")).unwrap();
    assert_eq!(
        (&statement["subject"][0]["name"], &statement["subject"][0]["digest"]["sha256"]),
        (&json!(name), &json!(hash))
    );
    assert_eq!(
        statement["predicate"]["buildDefinition"]["resolvedDependencies"][0]["uri"],
        component["purl"]
    );
}

#[test]
fn ponyup_gets_the_names_that_it_expects() {
    let world = world();
    let archive = &pack(&world, &["--ponyup", "ubuntu24.04"])[0];
    assert_eq!(*archive, world.path("dist/ponyc-x86-64-unknown-linux-ubuntu24.04.tar.gz"));
    assert_eq!(
        beside(archive, "sha512").split_once('\n').map(|(hash, rest)| (hash.len(), rest)),
        Some((128, ""))
    );
    let mut entries =
        tar::Archive::new(flate2::read::GzDecoder::new(fs::File::open(archive).unwrap()));
    assert_eq!(&*entries.entries().unwrap().next().unwrap().unwrap().path_bytes(), b"llvm-22.1.0/");

    small_bundle(&world, "bare", "x86-64", &[]);
    for (arguments, complaint) in [
        (["bundle", "--ponyup", "--quiet"], "name a distribution"),
        (["bundle", "--ponyup=ubuntu-24.04", "--quiet"], "without a hyphen"),
        (["bundle", "--ponyup=../x", "--quiet"], "cannot be an archive's name"),
        (["bundle", "--ponyup=alpine3.23", "--format=zip"], "tar.gz elsewhere"),
        (["bare", "--ponyup=alpine3.23", "--quiet"], "has no compiler"),
    ] {
        assert_says(&world.fails(["pack", "--bundle"].iter().chain(&arguments)), &[complaint]);
    }
}

#[test]
fn an_unfit_bundle_is_refused_and_nothing_is_written() {
    let world = world();
    small_bundle(&world, "native", "native", &[]);
    assert_says(&world.fails(["pack", "--bundle", "native"]), &["`native` CPU", "PONY_ARCH"]);
    assert_says(
        &world.fails(["pack", "--bundle", "bundle", "--out", "bundle/new/dist"]),
        &["inside the bundle"],
    );
    for (path, _) in Tree::scan(&world.path("bundle")).unwrap().files() {
        let place = path.under(&world.path("bundle"));
        fs::rename(&place, world.path("aside")).unwrap();
        assert_says(
            &world.fails(["pack", "--bundle", "bundle"]),
            &[&format!("`{path}` is missing")],
        );
        fs::rename(world.path("aside"), &place).unwrap();
    }
    assert!(!world.path("dist").exists() && !world.path("bundle/new").exists());
}

#[test]
fn a_failed_pack_leaves_the_earlier_one_and_a_new_one_drops_its_signature() {
    let world = world();
    world.ok(["key", "generate", "key"]);
    let signature = pack(&world, &["--sign-key", "key"])[0].with_added_extension("minisig");
    let before = Tree::scan(&world.path("dist")).unwrap();
    small_bundle(&world, "other", "x86-64", &[]);
    for trap in ["pack.write=enospc", "pack.rename=eio"] {
        fails(world.command(["pack", "--bundle", "other"]).env("PONYPACK_CHECKPOINT", trap));
        assert_eq!(Tree::scan(&world.path("dist")).unwrap(), before);
    }
    let mut killed = world.command(["pack", "--bundle", "other"]);
    assert!(
        !killed.env("PONYPACK_CHECKPOINT", "pack.rename=kill").output().unwrap().status.success()
    );
    pack(&world, &[]);
    assert_eq!(Tree::scan(&world.path("dist")).unwrap(), before);
    world.ok(["pack", "--bundle", "other"]);
    assert!(!signature.exists());
}

#[test]
fn a_secret_key_is_private_never_replaced_and_never_shown() {
    let world = world();
    let made = world.ok(["key", "generate", "--json"]).json();
    let path = Path::new(made["secret-key-file"].as_str().unwrap());
    assert!(path.starts_with(world.home.canonicalize().unwrap()));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
    let secret = fs::read_to_string(path).unwrap();
    assert_says(&world.fails(["key", "generate"]), &["already exists"]);
    assert_eq!(fs::read_to_string(path).unwrap(), secret);
    let line = secret.lines().nth(1).unwrap();
    for misplaced in [
        ["pack", "--bundle=bundle", "--sign-key", line],
        ["build", "--dry-run", "--trusted-key", line],
    ] {
        let said = world.fails(misplaced);
        assert!(said.contains("minisign") && !said.contains(line), "{said}");
    }
}

#[test]
fn two_runs_into_one_folder_take_turns() {
    let world = world();
    let arguments = ["pack", "--bundle", "bundle"];
    let first = held(&world, &arguments, "pack.rename");
    let mut second = world
        .command(arguments)
        .env("PONYPACK_HOME", "other")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(second.stderr.take().unwrap()).lines().map_while(Result::ok);
    let has_waited = said.any(|line| line.contains("waiting for"));
    release(&world, first);
    assert!(second.wait().unwrap().success() && has_waited);
}

#[test]
fn names_keep_their_unicode_form() {
    let world = World::new();
    small_bundle(
        &world,
        "bundle",
        "x86-64",
        &[("share/\u{e4}", b"one"), ("share/a\u{308}", b"two")],
    );
    for archive in pack(&world, &["--format", "tar.zst,tar.gz"]) {
        assert_stock_programs_open(&archive, &world.path("bundle"));
    }
}
