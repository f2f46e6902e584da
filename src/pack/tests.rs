use std::borrow::Cow;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sha2::{Digest as _, Sha256, Sha512};
use tempfile::TempDir;

use super::*;
use crate::blocks::samples::{Sample, noise};
use crate::blocks::tar::Index;
use crate::blocks::{BLOCK_SIZE, record};
use crate::events::Reporter;
use crate::net::Net;
use crate::signing::SecretKey;
use crate::tree::{Access, Digest, Node, Tree, TreePath};

const FORMATS: [Format; 3] = [Format::TarZst, Format::TarGz, Format::Zip];

fn index(tree: &Tree) -> Index<'_> {
    Index { top: TreePath::new("top").ok(), tree: Cow::Borrowed(tree) }
}

fn try_pack(sample: &Sample, format: Format) -> Result<Vec<u8>, PackError> {
    let mut archive = Vec::new();
    let task = Reporter::default().task("packing", "sample");
    compress::write(format, &index(&sample.tree), &sample.root, &mut archive, &task)
        .map(|()| archive)
}

fn pack(sample: &Sample, format: Format) -> Vec<u8> {
    try_pack(sample, format).unwrap()
}

/// Also checks that a refusal leaves nothing behind, and that a success is really on the disk.
fn unpack(archive: &[u8], beside: &[(&str, &[u8])], trust: &Trust) -> Result<Received, Refusal> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("archive");
    fs_err::write(&path, archive).unwrap();
    for (extension, content) in beside {
        fs_err::write(path.with_extension(extension), content).unwrap();
    }
    let (url, to) = (url::Url::from_file_path(&path).unwrap(), folder.path().join("to/tree"));
    let outcome = receive(
        &url,
        trust,
        &to,
        Access::Writable,
        &Net::new(true, Duration::ZERO),
        &Reporter::default(),
    );
    match &outcome {
        Ok(received) => assert_eq!(Tree::scan(&to).unwrap(), received.tree),
        Err(_) => assert_eq!(folder.path().join("to").read_dir().map_or(0, Iterator::count), 0),
    }
    outcome.map_err(|error| error.cause)
}

/// Every proper prefix, every byte with one bit flipped, and one byte too many.
fn spoiled(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let flipped = (0..bytes.len()).map(|at| {
        let mut copy = bytes.to_vec();
        copy[at] ^= 1 << (at % 8);
        copy
    });
    flipped
        .chain((0..bytes.len()).map(|end| bytes[..end].to_vec()))
        .chain([[bytes, b"\0"].concat()])
}

fn large_sample() -> Sample {
    let text = "several blocks\n".repeat(BLOCK_SIZE / 6);
    Sample::new(&[("bin/exact", &noise("exact", BLOCK_SIZE)), ("bin/long", text.as_bytes())])
}

#[test]
fn each_format_comes_back_whole_and_ignores_the_core_count() {
    let sample = large_sample();
    for format in FORMATS {
        let on = |cores| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(cores)
                .build()
                .unwrap()
                .install(|| pack(&sample, format))
        };
        let archive = on(1);
        assert!(archive == on(5), "{format:?}");
        assert_eq!(unpack(&archive, &[], &Trust::default()).unwrap().tree, sample.tree);
    }
}

/// A new compressor can change these. Published archives then stop being reproducible by later
/// releases, which the changelog must say.
#[test]
fn the_bytes_of_each_format_are_pinned() {
    let sample = Sample::new(&[("bin/tool", "some text to compress\n".repeat(500).as_bytes())]);
    let hashes = FORMATS.map(|format| Digest::of(&pack(&sample, format)).short());
    assert_eq!(hashes, ["cbe33419", "687f8c97", "89ba8404"]);
}

#[test]
fn any_damage_to_a_tar_zst_is_refused_even_with_nothing_beside_it() {
    let archive = pack(&Sample::new(&[]), Format::TarZst);
    for (case, bad) in spoiled(&archive).enumerate() {
        assert!(unpack(&bad, &[], &Trust::default()).is_err(), "case {case} of {}", archive.len());
    }
}

#[test]
fn any_damage_to_the_other_formats_is_refused_by_their_checksum() {
    for format in [Format::TarGz, Format::Zip] {
        let archive = pack(&Sample::new(&[]), format);
        let checksum = hex::encode(Sha256::digest(&archive));
        for bad in spoiled(&archive).step_by(7) {
            let refusal = unpack(&bad, &[("sha256", checksum.as_bytes())], &Trust::default());
            assert!(matches!(refusal, Err(Refusal::Mismatch { .. })), "{refusal:?}");
        }
    }
}

#[test]
fn a_trusted_key_demands_its_own_intact_signature() {
    let archive = pack(&Sample::new(&[]), Format::TarZst);
    let (key, other) = (SecretKey::generate().unwrap(), SecretKey::generate().unwrap());
    let trust = Trust { sha256: None, keys: vec![key.public()] };
    let check = |signature: &[u8]| unpack(&archive, &[("minisig", signature)], &trust);
    let good = key.sign(&archive[..], "file:archive").unwrap();
    assert_eq!(
        check(good.as_bytes()).unwrap().assurances,
        [Assurance::Signature { key_id: key.public().id(), signed_as: Some("archive".into()) }]
    );
    let wrong = [
        other.sign(&archive[..], "file:archive").unwrap(),
        key.sign(&b"other"[..], "file:archive").unwrap(),
    ];
    for bad in spoiled(good.as_bytes()).chain(wrong.map(String::into_bytes)) {
        assert!(matches!(check(&bad), Err(Refusal::Signature(_))), "{}", bad.escape_ascii());
    }
    let checksum = hex::encode(Sha256::digest(&archive));
    assert!(matches!(
        unpack(&archive, &[("sha256", checksum.as_bytes())], &trust),
        Err(Refusal::Unsigned)
    ));
}

#[test]
fn a_given_hash_outranks_the_checksum_file_and_upstreams_form_is_read() {
    let archive = pack(&Sample::new(&[]), Format::TarGz);
    let bare = format!("{}\n", hex::encode(Sha512::digest(&archive)));
    let beside = [("sha512", bare.as_bytes())];
    let received = unpack(&archive, &beside, &Trust::default()).unwrap();
    assert_eq!(received.assurances, [Assurance::ChecksumFile { extension: "sha512" }]);
    let wrong = Trust { sha256: Some(Digest([0; 32])), keys: Vec::new() };
    assert!(matches!(unpack(&archive, &beside, &wrong), Err(Refusal::Mismatch { .. })));
    let page = unpack(&archive, &[("sha256", b"<html>")], &Trust::default());
    assert!(matches!(page, Err(Refusal::BadChecksumFile { .. })));
}

#[test]
fn an_index_that_disagrees_with_the_tar_is_refused() {
    let sample = Sample::new(&[("bin/tool", b"content")]);
    let archive = pack(&sample, Format::TarZst);
    let blocks = &archive[index(&sample.tree).to_bytes().unwrap().len()..];
    for (executable, content, complaint) in
        [(false, b"content", "headers do not match"), (true, b"CONTENT", "does not match its hash")]
    {
        let mut tree = sample.tree.clone();
        tree.nodes.insert(
            TreePath::new("bin/tool").unwrap(),
            Node::File { size: 7, executable, digest: Digest::of(content) },
        );
        let mixed = [&index(&tree).to_bytes().unwrap(), blocks].concat();
        let refusal = unpack(&mixed, &[], &Trust::default()).unwrap_err().to_string();
        assert!(refusal.contains(complaint), "{refusal}");
    }
}

#[test]
fn an_index_is_refused_at_its_first_value_that_is_out_of_place() {
    let opening = &index(&Tree::default()).to_bytes().unwrap()[..26];
    // Reading on past it would mean that it is being held in memory, however large it is.
    for node in [r#"{ "other": [[0], unread"#, r#"{ "size": [[0], unread"#, "[[0], unread"] {
        let json = format!(r#"{{ "top": null, "tree": {{ "a": {node}"#);
        let frame = zstd::bulk::compress(json.as_bytes(), 1).unwrap();
        let archive = [opening, &record::wrap(&record::skippable(&frame))].concat();
        let refusal = Index::read(&mut &archive[..]).unwrap_err().to_string();
        assert!(refusal.contains("unknown field") || refusal.contains("invalid type"), "{refusal}");
    }
}

#[test]
fn a_link_out_of_the_top_folder_is_refused() {
    let mut sample = Sample::new(&[]);
    sample
        .tree
        .nodes
        .insert(TreePath::new("up").unwrap(), Node::Link { target: "../beside".into() });
    let refusal = unpack(&pack(&sample, Format::TarZst), &[], &Trust::default());
    assert!(matches!(refusal, Err(Refusal::Tree(TreeError::EscapingLink { .. }))), "{refusal:?}");
}

#[test]
fn a_file_that_changes_under_pack_fails_it() {
    let sample = large_sample();
    fs_err::write(sample.root.join("bin/long"), "SEVERAL blocks\n".repeat(BLOCK_SIZE / 6)).unwrap();
    for format in FORMATS {
        assert!(matches!(
            try_pack(&sample, format),
            Err(PackError::Tree(TreeError::Changed { .. }))
        ));
    }
}

/// Names that sort around `/`, that other systems treat specially, and that end near the hundred
/// bytes of a tar header's field.
fn any_name() -> impl Strategy<Value = String> {
    prop_oneof![4 => "[ab][-.0]?", 2 => r"a[ \\\n*'ä测]b?", 1 => "a{88,92}ä?"]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_tree_comes_back_from_each_format(
        files in prop::collection::vec(
            ("bin|lib", prop::collection::vec(any_name(), 1..4), prop::sample::select(vec![0, 1, 511, 512, 513, 70_000])),
            0..8,
        )
    ) {
        let files = std::collections::BTreeMap::from_iter(files.into_iter().map(|(top, names, size)| {
            // A file's name ends as no folder's does.
            let path = format!("{top}/{}~", names.join("/"));
            (path.clone(), noise(&path, size))
        }));
        let sample = Sample::new(&Vec::from_iter(files.iter().map(|(path, content)| (&**path, &**content))));
        for format in FORMATS {
            let received = unpack(&pack(&sample, format), &[], &Trust::default()).unwrap();
            prop_assert_eq!(&received.tree, &sample.tree, "{:?}", format);
        }
    }
}
