//! Archives as real programs write them, and as no honest program would.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use ponypack::tree::{Access, Limits, Tree, TreeWriter};
use ponypack::unpack::{Options, unpack};
use proptest::prelude::*;
use tar::EntryType;

use crate::support::*;

fn unpack_into(folder: &Path, mut archive: impl Read, limits: Limits) -> Result<Tree, String> {
    let writer = TreeWriter::new(folder, Access::Writable).unwrap().with_limits(limits);
    unpack(&mut archive, &Options::default(), &writer).map_err(|error| error.to_string())?;
    writer.finish().map_err(|error| error.to_string())
}

/// A tar with names that the tar crate itself would refuse to write.
fn raw_tar(entries: &[(EntryType, impl AsRef<str>, impl AsRef<str>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (kind, name, target) in entries {
        let (name, target) = (name.as_ref().as_bytes(), target.as_ref().as_bytes());
        let content: &[u8] = if kind.is_file() { b"planted" } else { b"" };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name);
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target);
        header.set_entry_type(*kind);
        header.set_size(content.len() as u64);
        header.set_mode(0o4777);
        header.set_cksum();
        archive.append(&header, content).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the test command's set-up")]
fn archives_from_real_programs_give_the_tree_that_went_in() {
    let world = World::new();
    world.write(&format!("in/{0}/{0}/ä 测试.txt", "long".repeat(20)), "deep");
    world.write("in/empty", "");
    world.write("in/bin/back\\slash", "");
    world.write("in/big", noise(3, 700_000));
    fs::set_permissions(
        world.write("in/bin/tool", "#!/bin/sh\n"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    fs::hard_link(world.path("in/bin/tool"), world.path("in/bin/twin")).unwrap();
    symlink(format!("{}../empty", "./".repeat(60)), world.path("in/bin/link")).unwrap();
    symlink("itself", world.path("in/itself")).unwrap();
    fs::File::create(world.path("in/holes")).unwrap().set_len(1 << 20).unwrap();
    let expected = Tree::scan(&world.path("in")).unwrap();

    let git = "export GIT_DIR=../git GIT_WORK_TREE=.; git init -q; git add .; git -c user.name=a -c user.email=a@example.org commit -qm a; git archive";
    let writers = [
        "tar cf ../a .",
        "tar cSzf ../a *",
        "tar --format=pax -cJf ../a .",
        "tar cf - . | zstd -q > ../a",
        "tar cjf ../a .",
        "tar cf ../t . && (head -c 9999 ../t | gzip; tail -c +10000 ../t | gzip) > ../a",
        "tar cf ../t . && (head -c 9999 ../t | xz; tail -c +10000 ../t | xz) > ../a",
        "tar cf ../a empty && tar rf ../a .",
        "bsdtar --no-read-sparse -czf ../a .",
        "bsdtar --format zip -cf - . > ../a",
        "python3 -m tarfile -c ../a.tgz . && mv ../a.tgz ../a",
        "zip -qry - . > ../a",
        &format!("{git} HEAD > ../a"),
        &format!("{git} --format=zip HEAD > ../a"),
    ];
    let written = |script: &str| {
        ok(Command::new("sh")
            .args(["-c", script])
            .current_dir(world.path("in"))
            .env("LC_ALL", "C.UTF-8"));
        let out = tempfile::tempdir().unwrap();
        unpack_into(out.path(), fs::File::open(world.path("a")).unwrap(), Limits::default())
            .inspect(|tree| assert_eq!(*tree, Tree::scan(out.path()).unwrap()))
    };
    for script in writers {
        assert_eq!(
            written(script).map(|tree| expected.differences(&tree)),
            Ok(Vec::new()),
            "{script}"
        );
    }
    for script in ["tar --format=pax -cSf ../a holes", "bsdtar -cf ../a holes"] {
        assert_says(&written(script).unwrap_err(), &["holes` is a sparse file"]);
    }
    assert_says(
        &written("mkfifo pipe; tar cf ../a pipe").unwrap_err(),
        &["`pipe` is a device, pipe"],
    );
    assert_says(&written("zip -qP secret - big > ../a").unwrap_err(), &["`big` is encrypted"]);
    assert_says(&written("echo '<html>Not found</html>' > ../a").unwrap_err(), &["not an archive"]);
}

#[test]
fn backslashes_part_the_names_of_a_zip_from_windows() {
    for (system, path) in [(zip::System::Dos, "bin/tool"), (zip::System::Unix, r"bin\tool")] {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        archive
            .start_file(r"bin\tool", zip::write::SimpleFileOptions::DEFAULT.system(system))
            .unwrap();
        let (archive, out) = (archive.finish().unwrap().into_inner(), tempfile::tempdir().unwrap());
        unpack_into(out.path(), &archive[..], Limits::default()).unwrap();
        assert!(out.path().join(path).is_file(), "{path}");
    }
}

#[test]
fn every_way_out_is_refused_by_name() {
    use EntryType::{Directory, Link, Regular, Symlink};
    type Entry = (EntryType, &'static str, &'static str);
    let cases: [(&[Entry], &str); 7] = [
        (&[(Regular, "../sibling/planted", "")], "leads outside"),
        (&[(Regular, "/planted", "")], "leads outside"),
        (
            &[(Symlink, "door", "../sibling"), (Regular, "door/planted", "")],
            "`door/planted` lies below `door`",
        ),
        (
            &[(Regular, "door/planted", ""), (Symlink, "door", "../sibling")],
            "`door/planted` lies below `door`",
        ),
        (&[(Symlink, "door", "../sibling"), (Directory, "door/deeper", "")], "lies below `door`"),
        (&[(Symlink, "here", "."), (Symlink, "door", "here/..")], "`door` points outside"),
        (&[(Link, "twin", "../sibling/kept")], "leads outside"),
    ];
    for (entries, reason) in cases {
        let world = World::new();
        world.write("sibling/kept", "kept");
        let before = Tree::scan(&world.path("sibling")).unwrap();
        assert_says(
            &unpack_into(&world.path("out"), &raw_tar(entries)[..], Limits::default()).unwrap_err(),
            &[reason],
        );
        assert_eq!(Tree::scan(&world.path("sibling")).unwrap(), before);
    }
}

#[test]
fn a_folder_entry_changes_no_mode_through_a_link() {
    let world = World::new();
    let sibling = world.write("sibling/kept", "kept").with_file_name("");
    fs::set_permissions(&sibling, fs::Permissions::from_mode(0o700)).unwrap();
    let archive =
        raw_tar(&[(EntryType::Symlink, "door", "../sibling"), (EntryType::Directory, "door", "")]);
    unpack_into(&world.path("out"), &archive[..], Limits::default()).unwrap();
    assert!(!world.path("out/door").is_symlink());
    assert_eq!(sibling.metadata().unwrap().permissions().mode() & 0o7777, 0o700);
}

#[test]
fn a_pax_size_outranks_the_headers_as_it_does_for_tar() {
    let hidden = &tar(&[("smuggled", b"")])[..512];
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_pax_extensions([("size", &b"512"[..])]).unwrap();
    let mut header = tar::Header::new_ustar();
    header.set_size(0);
    header.set_mode(0o644);
    archive.append_data(&mut header, "outer", hidden).unwrap();
    let (archive, out) = (archive.into_inner().unwrap(), tempfile::tempdir().unwrap());
    let tree = unpack_into(out.path(), &archive[..], Limits::default()).unwrap();
    assert_eq!(Vec::from_iter(tree.files().map(|(path, size)| (&**path, size))), [("outer", 512)]);
}

#[test]
fn names_that_the_file_system_takes_for_one_are_both_named() {
    for (first, second) in [("xt_MARK.h", "xt_mark.h"), ("Net/a", "net/b"), ("\u{e4}", "a\u{308}")]
    {
        let archive = tar(&[(first, b"1"), (second, b"2")]);
        let [first, second] = [first, second].map(|path| path.split('/').next().unwrap());
        let out = tempfile::tempdir().unwrap();
        // The link makes the second name lead to the first, as such a file system does.
        symlink(first, out.path().join(second)).unwrap();
        let refusal = unpack_into(out.path(), &archive[..], Limits::default()).unwrap_err();
        assert_eq!(refusal, format!("`{first}` and `{second}` are one name on this file system"));
    }
}

#[test]
fn no_truncation_passes_for_a_whole_archive() {
    let plain = tar(&[("a", &noise(1, 600)), ("b", b"b")]);
    for archive in [zstd::encode_all(&plain[..], 1).unwrap(), plain] {
        for length in (0..archive.len()).step_by(16) {
            assert!(
                unpack_into(
                    tempfile::tempdir().unwrap().path(),
                    &archive[..length],
                    Limits::default()
                )
                .is_err(),
                "{length}"
            );
        }
    }
}

#[test]
fn input_past_a_limit_is_refused_without_reading_it_all() {
    let refusal = |archive: &mut dyn Read, limits| {
        unpack_into(tempfile::tempdir().unwrap().path(), archive, limits).unwrap_err()
    };
    let endless = |kind, size| {
        let mut header = tar::Header::new_gnu();
        header.set_path("a").unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(0o644);
        header.set_cksum();
        std::io::Cursor::new(header.as_bytes().to_vec()).chain(std::io::repeat(b'a'))
    };
    assert_says(
        &refusal(&mut endless(EntryType::Regular, 1 << 40), Limits::default()),
        &["limit of 68719476736 bytes"],
    );
    assert_says(
        &refusal(&mut endless(EntryType::GNULongName, 1 << 40), Limits::default()),
        &["a header is past the limit"],
    );
    assert_says(
        &refusal(&mut &tar(&[(&"a/".repeat(101)[..201], b"")])[..], Limits::default()),
        &["limit of 100 folders"],
    );
    assert_says(
        &refusal(&mut &tar(&[("a", &b""[..]); 4])[..], Limits { entries: 3, ..Limits::default() }),
        &["limit of 3 entries"],
    );
    assert_says(
        &refusal(&mut &tar(&[("a/b/c/d/e", b"")])[..], Limits { entries: 3, ..Limits::default() }),
        &["limit of 3 folders"],
    );
}

fn any_path() -> impl Strategy<Value = String> {
    prop::collection::vec(
        prop::sample::select(vec!["a", "a", "b", "b", "c", ".", "..", "sibling"]),
        1..4,
    )
    .prop_map(|parts| parts.join("/"))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn whatever_the_entries_nothing_is_written_or_linked_outside(
        entries in prop::collection::vec(
            (prop::sample::select(vec![EntryType::Regular, EntryType::Directory, EntryType::Symlink, EntryType::Link]), any_path(), any_path()),
            1..5,
        )
    ) {
        let world = World::new();
        world.write("sibling/a", "kept");
        let (before, out) = (Tree::scan(&world.path("")).unwrap(), world.path("out"));
        if let Ok(tree) = unpack_into(&out, &raw_tar(&entries)[..], Limits::default()) {
            prop_assert_eq!(tree.differences(&Tree::scan(&out).unwrap()), []);
            for real in tree.nodes.keys().filter_map(|path| path.under(&out).canonicalize().ok()) {
                prop_assert!(real.starts_with(&out));
            }
        }
        fs::remove_dir_all(out).unwrap();
        prop_assert_eq!(Tree::scan(&world.path("")).unwrap(), before);
    }
}
