//! Git sources, and patches over any source.

use ponypack::tree::{Selection, Tree};

use crate::support::*;

fn built(world: &World, name: &str, file: &str) -> String {
    fs_err::read_to_string(world.ok(["build", name]).path().join(file)).unwrap()
}

#[test]
fn a_branch_stays_at_its_locked_commit_until_it_is_updated() {
    let world = World::new();
    let repository = Repository::new(&world, "fork");
    let first = repository.commit(&[("a.txt", "one")]);
    world.manifest("[source.fork]\ngit = 'fork'\nbranch = 'main'\n");
    assert_says(&world.fails(["build", "fork", "--locked"]), &["does not pin"]);
    world.ok(["lock"]);
    assert_says(
        &world.read("ponypack.lock"),
        &["repository = \"fork\"", "refs/heads/main", &first],
    );

    repository.commit(&[("a.txt", "two")]);
    assert_eq!(built(&world, "fork", "a.txt"), "one");
    fs_err::remove_file(world.path("ponypack.lock")).unwrap();
    assert_eq!(built(&world, "fork", "a.txt"), "two");
}

#[test]
fn an_annotated_tag_and_its_commit_are_one_entry() {
    let world = World::new();
    let repository = Repository::new(&world, "fork");
    let commit = repository.commit(&[("a.txt", "one")]);
    repository.git(&["tag", "--annotate", "--message=Release", "v1"]);
    repository.commit(&[("a.txt", "two")]);
    let entry = |revision: &str| {
        world.manifest(format!("[source.fork]\ngit = 'fork'\n{revision}\n"));
        world.ok(["build", "fork", "--offline"]).path()
    };
    assert_eq!(entry("tag = 'v1'"), entry(&format!("commit = '{commit}'")));
    assert_eq!(world.read("result/a.txt"), "one");
}

#[test]
fn files_arrive_as_committed_whatever_the_attributes_and_the_users_settings() {
    let world = World::new();
    let repository = Repository::new(&world, "fork");
    let attributes = "kept export-ignore\nid export-subst\nlines text eol=crlf\n";
    let files = [
        (".gitattributes", attributes),
        ("kept", "here"),
        ("id", "$Format:%H$"),
        ("lines", "a\n"),
        ("plain", "b\n"),
    ];
    let commit = repository.commit(&files);
    repository.write(&[("plain", "not committed"), ("stray", "")]);
    world.write("../.gitconfig", "[core]\nautocrlf = true\n");
    world.manifest(format!("[source.fork]\ngit = 'fork'\ncommit = '{commit}'\n"));
    for (name, content) in files {
        assert_eq!(built(&world, "fork", name), content);
    }
    assert!(!world.path("result/stray").exists());
}

#[test]
fn a_revision_that_is_not_there_is_refused_and_no_other_is_taken() {
    let world = World::new();
    Repository::new(&world, "fork").commit(&[("a.txt", "one")]);
    let absent = "1".repeat(40);
    for (keys, complaint) in [
        ("branch = 'ain'", "has no `refs/heads/ain`"),
        (&format!("commit = '{absent}'"), &*format!("could not fetch the commit {absent}")),
        ("commit = 'abc123'", "not a commit's full hash"),
        ("branch = 'main'\ntag = 'v1'", "exactly one revision"),
        ("", "exactly one revision"),
    ] {
        world.manifest(format!("[source.fork]\ngit = 'fork'\n{keys}\n"));
        assert_says(&world.fails(["build", "fork"]), &[complaint]);
    }
    assert_eq!(world.stored(), [""; 0]);
}

#[test]
fn a_remote_is_not_asked_offline_and_its_password_is_never_shown() {
    let (world, server) = (World::new(), Server::start(|_| Reply::status(404)));
    let address = server.url.replace("://", "://user:secret@");
    world.manifest(format!("[source.fork]\ngit = '{address}/fork'\nbranch = 'main'\n"));
    let offline = world.fails(["build", "fork", "--offline"]);
    assert!(server.requests().is_empty());
    let online = world.fails(["build", "fork"]);
    assert!(!server.requests().is_empty());
    assert_says(&online, &[&format!("{}/fork", server.url)]);
    assert!(!(offline + &online).contains("secret"));
}

const PATCHED: &str = "[source.base]\npath = 'base'\n[recipe.patched]\ncopy = [{ from = 'base' }]\npatches = ['one.diff', 'two.diff']\n";

#[test]
fn patches_give_the_tree_that_git_made_them_from() {
    let world = World::new();
    let repository = Repository::new(&world, "work");
    let long: String = (0..40).map(|line| format!("line {line}\n")).collect();
    let files = [
        ("edit.c", &*long),
        ("gone.c", "old\n"),
        ("src/moved.c", &long.to_uppercase()),
        ("run.sh", "true\n"),
    ];
    let base = repository.commit(&files);
    for (name, content) in files {
        world.write(&format!("base/{name}"), content);
    }
    repository.git(&["rm", "gone.c"]);
    repository.git(&["mv", "src/moved.c", "src/ä b.c"]);
    let middle =
        repository.commit(&[("edit.c", &long.replace("line 3\n", "three\n")), ("new/empty", "")]);
    world.write("one.diff", repository.git(&["diff", &base, &middle]));
    ponypack::os::set_mode(&repository.path.join("run.sh"), 0o755).unwrap();
    repository
        .commit(&[("edit.c", &long.replace("line 3\n", "3\n")), ("new/unended", "no newline")]);
    repository.commit(&[("new/unended", "a second commit\n")]);
    world.write("two.diff", repository.git(&["format-patch", "--stdout", &middle]));

    world.manifest(PATCHED);
    let wanted =
        Tree::scan_selected(&repository.path, &Selection::new(&[""; 0], &[".git"]).unwrap())
            .unwrap();
    assert_eq!(Tree::scan(&world.ok(["build", "patched"]).path()).unwrap(), wanted);
    assert_eq!(built(&world, "base", "edit.c"), long, "the unpatched entry shares its files");
}

fn with_patches(one: &str, two: &str) -> World {
    let world = World::new();
    world.manifest(PATCHED);
    world.write("base/a", "moved down\nfirst\nsecond\n");
    world.write("one.diff", one);
    world.write("two.diff", two);
    world
}

const EDIT: &str = "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n first\n-second\n+third\n";
const CREATE: &str = "--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+new\n";

#[test]
fn why_names_the_patch_that_changed() {
    let world = with_patches(EDIT, CREATE);
    assert_eq!(built(&world, "patched", "a"), "moved down\nfirst\nthird\n");
    world.write("two.diff", CREATE.replace("new\n", "newer\n"));
    let why = world.ok(["why", "patched"]).stdout;
    assert!(why.contains("two.diff") && !why.contains("one.diff"), "{why}");
}

#[test]
fn a_patch_that_does_not_apply_whole_is_named_and_nothing_is_stored() {
    let git_header = "diff --git a/a b/a\n";
    for (patch, complaint) in [
        (
            EDIT.replace("first", "other"),
            "`two.diff` does not apply to `a`: error applying hunk #1",
        ),
        (EDIT.replace("/a\n", "/c\n"), "no such file"),
        (CREATE.into(), "has that file already"),
        ("--- a/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-first\n".into(), "more than the patch removes"),
        (CREATE.replace("b/b", "b/../outside"), "leads outside"),
        (format!("{git_header}Binary files a/a and b/a differ\n"), "binary file"),
        (
            format!("{git_header}{EDIT}some words\n{}", CREATE.replace("b/b", "b/c")),
            "cannot be read",
        ),
        ("just words\n".into(), "`two.diff` cannot be read"),
    ] {
        let world = with_patches(CREATE, &patch);
        assert_says(&world.fails(["build", "patched"]), &[complaint]);
        assert_eq!(world.stored(), ["base"]);
    }
}
