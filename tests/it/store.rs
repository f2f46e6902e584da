//! The store under kills, crowds and `gc`.

use std::fs;
use std::process::Stdio;

use crate::support::*;

fn manifest(word: &str) -> String {
    format!(
        r#"
[recipe.leaf]
write = {{ "leaf.txt" = "{word}" }}
[recipe.steady]
write = {{ "steady.txt" = "steady" }}
[recipe.top]
copy = [{{ from = "leaf" }}, {{ from = "steady" }}]
"#
    )
}

#[test]
fn a_kill_at_any_commit_step_leaves_a_sound_store() {
    for checkpoint in
        ["tree.write", "store.record", "store.sync", "store.rename", "store.renamed", "store.link"]
    {
        for action in ["kill", "enospc"] {
            let world = World::new();
            world.manifest(manifest("one"));
            let trap = format!("{checkpoint}#2={action}");
            assert!(
                !world
                    .command(["build", "top"])
                    .env("PONYPACK_CHECKPOINT", &trap)
                    .output()
                    .unwrap()
                    .status
                    .success(),
                "{trap}"
            );
            assert_eq!(world.ok(["repair"]).stdout, "", "{trap}");
            world.ok(["build", "top"]);
            assert_eq!(world.read("result/leaf.txt"), "one");
            assert_eq!(world.stored(), ["leaf", "steady", "top"]);
        }
    }
}

#[test]
fn killing_the_holder_of_a_lock_lets_the_others_through() {
    let world = World::new();
    world.manifest(manifest("one"));
    let gate = world.path("gate");
    let mut holder = world
        .command(["build", "leaf"])
        .env("PONYPACK_CHECKPOINT", format!("store.rename=hold:{}", gate.display()))
        .spawn()
        .unwrap();
    wait_for(&gate);
    let others: Vec<_> = (0..7)
        .map(|_| {
            world
                .command(["build", "top"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        })
        .collect();
    holder.kill().unwrap();
    holder.wait().unwrap();
    assert!(others.into_iter().all(|mut other| other.wait().unwrap().success()));
    assert_eq!(world.read("result/leaf.txt"), "one");
}

#[test]
fn gc_keeps_what_a_link_leads_to() {
    let world = World::new();
    for word in ["one", "two"] {
        world.manifest(manifest(word));
        world.ok(["build", "top"]);
    }
    assert_eq!(world.ok(["gc", "--dry-run"]).stdout.lines().count(), 2);
    assert_eq!(world.stored().len(), 5);
    world.ok(["gc"]);
    assert_eq!(world.stored(), ["leaf", "steady", "top"]);
    assert_eq!(world.read("result/leaf.txt"), "two");
    fs::remove_file(world.path("result")).unwrap();
    world.ok(["gc", "--all"]);
    assert_eq!(world.stored(), [""; 0]);
}

#[test]
fn gc_spares_what_a_running_build_needs() {
    let world = World::new();
    world.manifest(manifest("one"));
    let gate = world.path("gate");
    let mut build = world
        .command(["build", "top"])
        .env("PONYPACK_CHECKPOINT", format!("store.rename#3=hold:{}", gate.display()))
        .spawn()
        .unwrap();
    wait_for(&gate);
    assert_eq!(world.ok(["gc", "--all"]).stdout, "");
    fs::remove_file(gate).unwrap();
    assert!(build.wait().unwrap().success());
    assert_eq!(world.stored(), ["leaf", "steady", "top"]);
}

#[test]
fn gc_spares_what_was_linked_after_it_marked() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.ok(["build", "top"]);
    fs::remove_file(world.path("result")).unwrap();
    let gate = world.path("gate");
    let mut gc = world
        .command(["gc"])
        .env("PONYPACK_CHECKPOINT", format!("gc.marked=hold:{}", gate.display()))
        .spawn()
        .unwrap();
    wait_for(&gate);
    world.ok(["build", "top"]);
    fs::remove_file(gate).unwrap();
    assert!(gc.wait().unwrap().success());
    assert_eq!(world.stored(), ["leaf", "steady", "top"]);
}

#[test]
fn why_names_the_input_that_changed() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.ok(["build", "top"]);
    world.manifest(manifest("two"));
    let expected = "top will be made again:\n  input `leaf` changed\nleaf will be made again:\n  files.leaf.txt: `one` became `two`\n";
    assert_eq!(world.ok(["why", "top"]).stdout, expected);
    let plan = world.ok(["build", "top", "--dry-run"]).stdout;
    assert_eq!(
        plan.lines().map(|line| line.rsplit('-').next().unwrap()).collect::<Vec<_>>(),
        ["leaf", "top"]
    );
    assert_eq!(world.stored().len(), 3);
    world.ok(["build", "top"]);
    assert_eq!(world.ok(["why", "top"]).stdout, expected.replace("will be", "was"));
}

#[test]
fn an_entry_whose_record_is_lost_is_made_again() {
    let world = World::new();
    world.manifest(manifest("one"));
    let out = world.ok(["build", "leaf"]).path();
    fs::write(out.with_file_name("record.json"), "").unwrap();
    fs::remove_file(out.join("leaf.txt")).unwrap();
    world.ok(["build", "leaf"]);
    assert_eq!(world.read("result/leaf.txt"), "one");
}

#[test]
fn the_link_never_replaces_a_file() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.write("result", "mine");
    assert_says(
        &world.fails(["build", "leaf"]),
        &["`result` exists and is not a link", "--out-link"],
    );
    assert_eq!(world.read("result"), "mine");
}

/// A change here orphans every store and cache.
#[test]
fn keys_and_content_hashes_are_stable() {
    let world = World::new();
    world.manifest(manifest("one"));
    let record = &world.ok(["build", "top", "--json"]).json()["record"];
    assert_eq!(record["key"], "65d5fd51123563559495b3256ba42444e7c0f9d84209fd86af246bce1f41e3b2");
    assert_eq!(
        record["content"],
        "7bf975067bc65239cad299d649a5a6ce02b05079991ac445fc2a2b14575ff6d9"
    );
}

#[test]
fn gc_leaves_what_a_carelessly_chosen_home_held_before() {
    let world = World::new();
    world.manifest(manifest("one"));
    let folders = ["downloads", "builds", "staging", "conda", "apt", "objects", "store/v1"];
    let mine = folders.map(|folder| world.write(&format!("{folder}/my-file"), "mine"));
    let download = world.write(&format!("downloads/{}", sha256(b"")), "");
    world.ok(["gc", "--all", "--home", "."]);
    world.ok(["repair", "--home", "."]);
    assert_eq!(mine.iter().find(|file| !file.exists()), None);
    assert!(!download.exists());
}

#[test]
fn an_entry_that_was_emptied_through_its_link_is_made_again() {
    let world = World::new();
    world.manifest(manifest("one"));
    world.ok(["build", "top"]);
    // Longer than a tick of the file system's clock.
    std::thread::sleep(std::time::Duration::from_millis(30));
    world.write("result/mine.txt", "mine");
    world.ok(["build", "top"]);
    assert_eq!(world.read("result/mine.txt"), "mine");
    fs::remove_file(world.path("result/leaf.txt")).unwrap();
    assert_says(&world.ok(["build", "top", "--dry-run"]).stdout, &["-top"]);
    world.ok(["build", "top"]);
    assert_eq!(world.read("result/leaf.txt"), "one");
}

#[test]
fn the_link_replaces_no_link_of_the_user_and_needs_a_folder() {
    let world = World::new();
    world.manifest(manifest("one"));
    std::os::unix::fs::symlink(world.write("mine", "mine"), world.path("result")).unwrap();
    assert_says(&world.fails(["build", "leaf"]), &["not a link that ponypack made"]);
    assert_says(&world.fails(["build", "leaf", "-o", "no/link"]), &["no folder `no`"]);
    assert_eq!((&*world.read("result"), world.stored().len()), ("mine", 0));
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let world = World::new();
    world.manifest(manifest("one"));
    let empty = ["HOME", "MIRROR", "CACHE", "TIMEOUT"].map(|name| (format!("PONYPACK_{name}"), ""));
    let built = ok(world.command(["build", "leaf"]).envs(empty)).stdout;
    assert_says(&built, &["/ponypack/store/v1/"]);
}
