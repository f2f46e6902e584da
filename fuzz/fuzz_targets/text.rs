//! The small text formats. The first byte chooses one.

#![no_main]

use std::fmt::{Debug, Display};
use std::path::Path;
use std::str::FromStr;

use ponypack::bundle::binary::LibcVersion;
use ponypack::bundle::{Inventory, script};
use ponypack::cache::credentials;
use ponypack::cover::flags::Flags;
use ponypack::cover::{counters, shims};
use ponypack::execute::Worker;
use ponypack::lock::Lock;
use ponypack::net::login;
use ponypack::patch::{self, File, Patch};
use ponypack::platform::Platform;
use ponypack::ponyc::{self, Spec};
use ponypack::project::Document;
use ponypack::signing::{PublicKey, Signature};
use ponypack::tree::{Digest, Tree, TreePath};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((choice, bytes)) = data.split_first() else { return };
    let text = String::from_utf8_lossy(bytes);
    match choice {
        b'd' => diff(bytes),
        b'i' => drop(inventory(bytes)),
        b'k' => key_or_signature(&text),
        b'l' => lock(&text),
        b'n' => logins(&text),
        b'r' => report(&text),
        b's' => linker_script(bytes),
        b'v' => version(bytes),
        _ => option(&text),
    }
});

fn diff(text: &[u8]) {
    let original =
        |_: &TreePath| Ok(Some(File { content: b"1\n2\n3\n".into(), executable: false }));
    let read = |path: &TreePath| if path.ends_with("new") { Ok(None) } else { original(path) };
    let changes = patch::changes(&[Patch { name: "diff".into(), text: text.into() }], read);
    for (path, file) in changes.unwrap_or_default() {
        assert!(!path.starts_with('/') && path.split('/').all(|name| name != ".."));
        assert!(file.unwrap_or_default().content.len() <= text.len() + 6);
    }
}

/// It gets its right hash, which a fuzzer could not find.
fn inventory(json: &[u8]) -> Option<()> {
    let mut document: serde_json::Map<_, _> = serde_json::from_slice(json).ok()?;
    let files: Tree = serde_json::from_value(document.get("files")?.clone()).ok()?;
    let digest = Digest::of_value(&(document.get("bundle")?, &files));
    document.insert("digest".into(), digest.to_string().into());
    let inventory = Inventory::parse(&serde_json::to_vec(&document).ok()?).ok()?;
    // Its name becomes a folder of a prefix.
    assert_eq!(Path::new(&inventory.name()).components().count(), 1, "{}", inventory.name());
    assert!(inventory.tree.files().all(|(_, size)| size <= inventory.tree.size()));
    Some(())
}

fn key_or_signature(text: &str) {
    reads_back::<PublicKey>(text);
    assert!(Signature::parse(text.as_bytes(), &[]).is_err());
}

fn lock(text: &str) {
    let parse = |text: &str| Lock::parse(&Document::embedded("lock", text));
    if let Ok(lock) = parse(text) {
        assert_eq!(parse(&lock.to_toml()).unwrap(), lock);
    }
}

/// No login is given for a host or a profile that the file does not name.
fn logins(text: &str) {
    let names = |word| text.to_lowercase().replace('\\', "").contains(word);
    assert!(login::netrc_entry(text, "host").is_none() || names("host"));
    assert!(credentials::profile_setting(text, "ci", "region").is_none() || names("ci]"));
}

/// It becomes part of a folder's name.
fn version(program: &[u8]) {
    if let Some((version, _)) = ponyc::versions(program) {
        assert_eq!(Path::new(&version).file_name(), Some(version.as_ref()));
    }
}

fn report(text: &str) {
    let (json, lcov) = text.split_once('\n').unwrap_or_default();
    if let Some(files) = shims::read(lcov, json, json) {
        assert!(
            files
                .values()
                .flat_map(|counts| &counts.branches)
                .all(|branch| branch.outcomes.len() <= 2)
        );
    }
    assert_eq!(shims::scrambled(text).lines().count(), text.lines().count());
    assert!(counters::read(text, 2).is_none_or(|counters| counters.len() == 2));
}

fn linker_script(bytes: &[u8]) {
    let Some(files) = script::inputs(bytes) else { return };
    assert!(files.iter().all(|file| !file.contains(['(', ')', ' '])), "{files:?}");
}

fn option(text: &str) {
    reads_back::<Digest>(text);
    reads_back::<LibcVersion>(text);
    reads_back::<Worker>(text);
    if let Ok(path) = TreePath::new(text) {
        assert_eq!(TreePath::new(&path).unwrap(), path);
        assert!(
            Path::new(&*path)
                .components()
                .all(|part| matches!(part, std::path::Component::Normal(_)))
        );
    }
    if let Ok(platform) = Platform::named(text) {
        assert_eq!(Platform::named(&platform.triple).unwrap().name, platform.name);
    }
    let spec = |text: &str| Spec::parse(text, Path::new("/absent"));
    if let Ok(release @ Spec::Release(_)) = spec(text) {
        assert_eq!(spec(&release.to_string()).unwrap(), release);
    }
    let words = Vec::from_iter(text.split(' ').map(String::from));
    if let Ok(flags) = Flags::parse(&words) {
        assert!(flags.all("define").all(|value| text.contains(value)));
    }
}

fn reads_back<T: FromStr<Err: Debug> + Display>(text: &str) {
    if let Ok(shown) = text.parse::<T>().map(|value| value.to_string()) {
        assert_eq!(shown.parse::<T>().unwrap().to_string(), shown);
    }
}
