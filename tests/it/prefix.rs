//! Installing, switching, removing and repairing.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Command;

use ponypack::tree::Tree;

use crate::support::*;

fn install(world: &World, compiler: Option<&str>) -> String {
    world.manifest(stand_in_manifest(compiler));
    ok(&mut world.stand_in(&["install", "--json"])).json()["name"].as_str().unwrap().into()
}

fn run(world: &World, arguments: &[&str]) -> String {
    ok(&mut world.stand_in(arguments)).stdout
}

fn active_compiler(world: &World) -> String {
    ok(&mut Command::new(world.path("prefix/bin/ponyc"))).stdout.trim().into()
}

#[test]
fn versions_stand_side_by_side_and_roll_back_in_order() {
    let world = World::new();
    let [one, two, three] = ["one", "two", "three"].map(|word| install(&world, Some(word)));
    assert_eq!(active_compiler(&world), "three");
    assert_says(
        &run(&world, &["list"]),
        &[&format!("  {one}"), &format!("  {two}"), &format!("* {three}")],
    );

    run(&world, &["switch", &one]);
    assert_eq!(active_compiler(&world), "one");
    for expected in ["three", "two"] {
        run(&world, &["rollback"]);
        assert_eq!(active_compiler(&world), expected);
    }
    assert_says(&fails(&mut world.stand_in(&["rollback"])), &["no version was active before"]);
    assert_says(&fails(&mut world.stand_in(&["switch", "llvm-22"])), &["it could be", &one, &two]);
}

#[test]
fn uninstalling_the_active_version_brings_back_the_one_before() {
    let world = World::new();
    let [one, two] = ["one", "two"].map(|word| install(&world, Some(word)));
    run(&world, &["uninstall", &two]);
    assert_eq!(active_compiler(&world), "one");
    run(&world, &["uninstall", &one]);
    assert_eq!(fs::read_dir(world.path("prefix/bin")).unwrap().count(), 0);
    assert_says(&fails(&mut world.stand_in(&["switch", &one])), &["nothing is installed"]);
}

#[test]
fn a_version_stays_active_for_as_long_as_any_is_installed() {
    let world = World::new();
    let [one, ..] = [Some("one"), Some("two"), None].map(|word| install(&world, word));
    run(&world, &["rollback"]);
    assert_says(&ok(&mut world.stand_in(&["uninstall", &one])).stderr, &["is active now"]);
    assert_eq!(active_compiler(&world), "two");
    install(&world, Some("three"));
    run(&world, &["rollback"]);
    fs::remove_file(world.path("prefix/lib/pony/current")).unwrap();
    assert_says(&run(&world, &["repair"]), &["no version was active"]);
    assert_eq!(active_compiler(&world), "two");
}

#[test]
fn a_successor_that_cannot_be_activated_does_not_stop_an_uninstall() {
    let world = World::new();
    let [bare, one] = [None, Some("one")].map(|word| install(&world, word));
    run(&world, &["rollback"]);
    world.write("prefix/bin/ponyc", "mine");
    run(&world, &["uninstall", &bare]);
    assert_eq!(run(&world, &["list"]), format!("  {one}\n"));
}

#[test]
fn damage_that_stops_a_command_is_named_with_the_way_out() {
    let world = World::new();
    let name = install(&world, Some("one"));
    let file = |path: &str| world.path("prefix/lib/pony/current").join(path);
    fs::remove_file(file(ponypack::bundle::INVENTORY)).unwrap();
    assert_says(&fails(&mut world.stand_in(&["uninstall", &name])), &["lost its inventory"]);
    fs::remove_file(file("packages/builtin/none.pony")).unwrap();
    fs::create_dir(file("packages/builtin/none.pony")).unwrap();
    assert_says(&fails(&mut world.stand_in(&["repair"])), &["none.pony` is in the way"]);
}

#[test]
fn a_kill_or_a_full_disk_while_mending_leaves_each_file_whole() {
    for action in ["kill", "enospc"] {
        let world = World::new();
        install(&world, Some("one"));
        let files = ["bin/ponyc", "packages/builtin/none.pony"]
            .map(|file| format!("prefix/lib/pony/current/{file}"));
        let whole = world.read(&files[0]);
        files.iter().for_each(|file| drop(world.write(file, "edited")));
        let mut repair = world.stand_in(&["repair"]);
        repair.env("PONYPACK_CHECKPOINT", format!("install.mend#2={action}"));
        assert!(!repair.output().unwrap().status.success());
        assert_eq!(files.each_ref().map(|file| world.read(file)), [&*whole, "edited"]);
        run(&world, &["repair"]);
        run(&world, &["verify", "prefix/lib/pony/current"]);
    }
}

#[test]
fn a_bundle_without_a_compiler_displaces_one_only_by_switch() {
    let world = World::new();
    install(&world, Some("one"));
    let bare = install(&world, None);
    assert_eq!(active_compiler(&world), "one");
    run(&world, &["switch", &bare]);
    assert!(!world.path("prefix/bin/ponyc").is_symlink());
}

#[test]
fn files_that_are_not_ours_are_never_touched() {
    let world = World::new();
    world.manifest(stand_in_manifest(Some("one")));
    world.write("prefix/bin/ponyc", "mine");
    world.write("prefix/lib/pony/0.60.0/bin/ponyc", "upstream's");
    assert_says(&fails(&mut world.stand_in(&["install"])), &["prefix/bin/ponyc` is in the way"]);
    assert_eq!(world.read("prefix/bin/ponyc"), "mine");

    fs::remove_file(world.path("prefix/bin/ponyc")).unwrap();
    let name = install(&world, Some("one"));
    assert_eq!(run(&world, &["list"]), format!("* {name}\n"));
    fails(&mut world.stand_in(&["uninstall", "0.60.0"]));
    let added = world.write("prefix/lib/pony/current/packages/mine.pony", "mine");
    install(&world, Some("one"));
    assert_says(&fails(&mut world.stand_in(&["uninstall", &name])), &["packages/mine.pony"]);
    assert!(added.exists() && world.path("prefix/lib/pony/0.60.0/bin/ponyc").exists());
}

#[test]
fn a_staged_install_holds_no_trace_of_the_staging_and_can_move() {
    let world = World::new();
    world.manifest(stand_in_manifest(Some("one")));
    ok(world.stand_in(&["install"]).env("DESTDIR", world.path("stage-here")));
    assert!(!world.path("prefix").exists());

    let staged = world.path("stage-here").join(world.path("prefix").strip_prefix("/").unwrap());
    for entry in walkdir::WalkDir::new(&staged)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
    {
        let content = fs::read_link(entry.path()).map_or_else(
            |_| fs::read_to_string(entry.path()).unwrap(),
            |target| target.display().to_string(),
        );
        assert!(!content.contains("ponypack-test-"), "{}", entry.path().display());
    }
    fs::rename(staged, world.path("prefix")).unwrap();
    fs::remove_dir_all(&world.home).unwrap();
    assert_eq!(active_compiler(&world), "one");
}

#[test]
fn an_edit_stays_out_of_the_store_and_a_reinstall_undoes_it() {
    let world = World::new();
    install(&world, Some("one"));
    let file = "prefix/lib/pony/current/packages/builtin/none.pony";
    let before = fs::metadata(world.path(file)).unwrap();
    assert_eq!(before.nlink(), 1);
    assert_eq!(ok(&mut world.stand_in(&["install", "--json"])).json()["written"], 0);

    fs::File::options()
        .write(true)
        .open(world.write(file, "primitive Some"))
        .unwrap()
        .set_modified(before.modified().unwrap())
        .unwrap();
    run(&world, &["install", "--prefix", "other"]);
    assert_eq!(world.read("other/lib/pony/current/packages/builtin/none.pony"), "primitive None");
    assert_eq!(ok(&mut world.stand_in(&["install", "--json"])).json()["written"], 1);
    assert_eq!(world.read(file), "primitive None");
}

#[test]
fn a_prefix_that_ponyc_would_drop_is_refused() {
    let world = World::new();
    world.manifest(stand_in_manifest(Some("one")));
    fs::create_dir(world.path("a&b")).unwrap();
    symlink("a&b", world.path("plain")).unwrap();
    for (prefix, character) in [("O'Brien", r"'\''"), ("pony (old)", "'('"), ("plain/pony", "'&'")]
    {
        assert_says(
            &fails(&mut world.stand_in(&["install", "--prefix", prefix])),
            &["drops any link path", character],
        );
        assert!(!world.path(prefix).exists());
    }
    assert_says(&fails(&mut world.stand_in(&["install", "--prefix", "a:b"])), &["without `:`"]);
    run(&world, &["install", "--prefix", "with space ä 测试/"]);
    run(&world, &["install", "--prefix=~/pony"]);
    assert!(world.path("../pony/bin/ponyc").exists());
}

#[test]
fn a_kill_or_a_full_disk_at_any_step_leaves_the_old_or_the_new_version() {
    for action in ["kill", "enospc"] {
        let mut seen = Vec::new();
        for step in 1.. {
            let world = World::new();
            install(&world, Some("old"));
            world.manifest(stand_in_manifest(Some("new")));
            if world
                .stand_in(&["install"])
                .env("PONYPACK_CHECKPOINT", format!("*#{step}={action}"))
                .output()
                .unwrap()
                .status
                .success()
            {
                break;
            }
            seen.push(active_compiler(&world));
            run(&world, &["verify", "prefix/lib/pony/current"]);
            install(&world, Some("new"));
            assert_eq!(active_compiler(&world), "new");
            assert_eq!(run(&world, &["repair"]), "");
            run(&world, &["rollback"]);
            assert_eq!(active_compiler(&world), "old");
        }
        seen.dedup();
        assert_eq!(seen, ["old", "new"]);
    }
}

#[test]
fn repair_names_and_mends_damage_in_the_store_and_the_prefix() {
    let world = World::new();
    install(&world, Some("one"));
    let stored = ok(&mut world.stand_in(&["build"])).path().join("packages/builtin/none.pony");
    overwrite(&stored, "primitive Nope");
    world.write("prefix/lib/pony/current/share/ponypack/inventory.json", "{");
    fs::remove_file(world.path("prefix/lib/pony/current/bin/ponyc")).unwrap();
    world.write("prefix/lib/pony/.ponypack/unrelated", "");

    assert_says(
        &run(&world, &["repair"]),
        &[
            "`packages/builtin/none.pony` has changed",
            "`bin/ponyc` is missing",
            "inventory.json` has changed",
        ],
    );
    run(&world, &["verify", "result"]);
    run(&world, &["verify", "prefix/lib/pony/current"]);
    assert_eq!(run(&world, &["repair"]), "");
}

#[test]
fn a_prefix_whose_state_is_lost_still_knows_its_versions() {
    let world = World::new();
    let [one, _] = ["one", "two"].map(|word| install(&world, Some(word)));
    world.write("prefix/lib/pony/.ponypack/state.json", "");
    run(&world, &["switch", &one]);
    run(&world, &["rollback"]);
    assert_eq!(active_compiler(&world), "two");
}

#[test]
fn a_bundle_that_needs_a_newer_c_library_is_refused_with_both_versions() {
    let world = World::new();
    install(&world, Some("one"));
    let bundle = small_bundle(&world, "future", "x86-64", &[]);
    restate(&bundle, "glibc-floor", "9.99");
    let prefix =
        ponypack::prefix::Prefix::new(Some(&world.path("prefix")), None, Default::default())
            .unwrap();
    let refusal = prefix.lock().unwrap().install(&bundle).unwrap_err().to_string();
    assert_says(&refusal, &["needs glibc 9.99, and this machine has glibc 2."]);
    assert_eq!(active_compiler(&world), "one");
}

#[test]
fn a_bin_folder_that_is_a_link_gets_links_that_work() {
    let world = World::new();
    world.write("dotfiles/scripts/bin/mine", "");
    fs::create_dir(world.path("prefix")).unwrap();
    symlink("../dotfiles/scripts/bin", world.path("prefix/bin")).unwrap();
    let name = install(&world, Some("one"));
    assert_eq!(active_compiler(&world), "one");
    run(&world, &["uninstall", &name[..name.len() - 3]]);
    assert_eq!(fs::read_dir(world.path("prefix/bin")).unwrap().count(), 1);
}

#[test]
fn a_current_link_of_the_user_is_not_replaced() {
    let world = World::new();
    world.manifest(stand_in_manifest(Some("one")));
    world.write("prefix/lib/pony/0.60.0/bin/ponyc", "upstream's");
    symlink("0.60.0", world.path("prefix/lib/pony/current")).unwrap();
    assert_says(&fails(&mut world.stand_in(&["install"])), &["current` is in the way"]);
    assert_eq!(world.read("prefix/lib/pony/current/bin/ponyc"), "upstream's");
}

#[test]
fn a_version_past_mending_does_not_stop_the_repair_of_another() {
    for (lost, kept) in [("one", "two"), ("two", "one")] {
        let world = World::new();
        let names = [lost, kept].map(|word| install(&world, Some(word)));
        run(&world, &["gc"]);
        for name in &names {
            world.write(&format!("prefix/lib/pony/{name}/bin/ponyc"), "");
        }
        assert_says(&fails(&mut world.stand_in(&["repair"])), &[&names[0], "cannot supply"]);
        assert_eq!(active_compiler(&world), kept);
    }
}

#[test]
fn doctor_sees_a_shadowed_compiler_and_a_deleted_version() {
    let world = World::new();
    let [_, two] = ["one", "two"].map(|word| install(&world, Some(word)));
    world.write("ponyup/ponyc", "");
    let doctor = |folders: [&str; 2]| {
        let path = std::env::join_paths(folders.map(|folder| world.path(folder))).unwrap();
        let output = world.stand_in(&["doctor"]).env("PATH", path).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_says(&doctor(["prefix/bin", "ponyup"]), &[&format!("ok      prefix: {two}")]);
    assert_says(&doctor(["ponyup", "prefix/bin"]), &["ponyup` has another ponyc"]);
    fs::remove_dir_all(world.path(&format!("prefix/lib/pony/{two}"))).unwrap();
    assert_says(&doctor(["prefix/bin", "ponyup"]), &["no version is active"]);
}

#[test]
fn a_stopped_uninstall_leaves_a_whole_version_and_the_next_change_finishes_it() {
    for step in 1.. {
        let world = World::new();
        let [one, two] = ["one", "two"].map(|word| install(&world, Some(word)));
        let mut uninstall = world.stand_in(&["uninstall", &two]);
        if uninstall
            .env("PONYPACK_CHECKPOINT", format!("*#{step}=kill"))
            .output()
            .unwrap()
            .status
            .success()
        {
            return assert!(step > 3);
        }
        run(&world, &["verify", "prefix/lib/pony/current"]);
        let is_listed = run(&world, &["list"]).contains(&two);
        run(&world, &if is_listed { ["uninstall", &two] } else { ["switch", &one] });
        assert_eq!(active_compiler(&world), "one");
        assert!(!world.path("prefix/lib/pony").join(two).exists());
    }
}

#[test]
fn a_lost_inventory_is_not_taken_for_an_unchanged_version() {
    let world = World::new();
    install(&world, Some("one"));
    fs::remove_file(world.path("prefix/lib/pony/current").join(ponypack::bundle::INVENTORY))
        .unwrap();
    assert_eq!(ok(&mut world.stand_in(&["install", "--json"])).json()["written"], 1);
    run(&world, &["verify", "prefix/lib/pony/current"]);
}

#[test]
fn an_install_edits_no_profile_and_says_when_it_has_no_compiler() {
    let world = World::new();
    world.manifest(stand_in_manifest(None));
    world.write("user/.profile", "PATH=%VAR%:$PATH");
    let before = Tree::scan(&world.path("user")).unwrap();
    let said = ok(world.stand_in(&["install"]).env("HOME", world.path("user"))).stderr;
    assert_says(&said, &["has no compiler; `--ponyc` names one"]);
    assert_eq!(Tree::scan(&world.path("user")).unwrap(), before);
}

#[test]
fn deep_folders_work_and_no_name_is_too_long_for_ecryptfs() {
    let (mut world, deep, longest) = (World::new(), "deep-folder/".repeat(100), "n".repeat(64));
    world.home = world.path(&deep).join("home");
    world.manifest(format!("{}[recipe.{longest}.write]\na = ''", stand_in_manifest(Some("one"))));
    run(&world, &["build", &longest]);
    run(&world, &["install", "--prefix", &deep]);
    run(&world, &["verify", &format!("{deep}lib/pony/current")]);
    for entry in walkdir::WalkDir::new(world.path("")).into_iter().flatten() {
        assert!(entry.file_name().len() <= 143, "{entry:?}");
    }
    world.manifest(format!("[recipe.{longest}n.write]\na = ''"));
    assert_says(&fails(&mut world.stand_in(&["build"])), &["up to 64"]);
}
