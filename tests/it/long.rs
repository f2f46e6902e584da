//! Scripts marked `long`: resuming, the object cache, limits, progress and workers.

use std::io::Read;
use std::net::TcpListener;
use std::process::Stdio;

use crate::support::*;

/// The script is unique to its world, so that the shared store has no result for it.
fn set_script(world: &World, long: &str, script: &str) {
    let unique = world.path("").display().to_string();
    world.manifest(format!(
        "[recipe.slow]\nlong = {{ {long} }}\nscript = '''\n# {unique}\n{script}\n'''\n"
    ));
}

fn with_script(long: &str, script: &str) -> World {
    let world = World::shared();
    set_script(&world, long, script);
    world
}

const FAILS_ONCE: &str = "echo run >> runs\ntouch $out/$(wc -l < runs)\n(($(wc -l < runs) > 1))";

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_failed_script_resumes_in_its_folder_with_an_empty_output() {
    let world = with_script("", FAILS_ONCE);
    world.fails(["build", "slow"]);
    let resumed = world.ok(["build", "slow"]);
    assert_says(&resumed.stderr, &["resuming slow"]);
    assert!(world.path("result/2").exists() && !world.path("result/1").exists());
    let id = resumed.path().parent().unwrap().file_name().unwrap().to_owned();
    assert!(!world.home.join("builds").join(id).exists());
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_folder_is_not_resumed_under_another_key_or_isolation() {
    let world = with_script("", FAILS_ONCE);
    world.fails(["build", "slow", "--max-isolation", "clean-env"]);
    world.fails(["build", "slow"]);
    set_script(&world, "", &format!("# edited\n{FAILS_ONCE}"));
    world.fails(["build", "slow"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_object_cache_outlives_a_key_and_check_goes_without_it() {
    let world = World::real();
    set_script(&world, "object-cache = true", "echo kept > $cache/object; touch $out/done");
    world.ok(["build", "slow"]);
    set_script(&world, "object-cache = true", "cat ${cache:-.}/object > $out/found || true");
    world.ok(["build", "slow", "--max-isolation", "landlock"]);
    assert_eq!(world.read("result/found"), "kept\n");
    assert_says(&world.fails(["build", "slow", "--check"]), &["`found` has changed"]);

    world.ok(["gc", "--all"]);
    assert_eq!(fs_err::read_dir(world.home.join("objects")).unwrap().count(), 0);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn disk_is_checked_first_and_jobs_are_fitted_to_memory() {
    let world = with_script("disk-mb = 1_000_000_000", "echo $jobs > $out/jobs");
    assert_says(&world.fails(["build", "slow"]), &["`slow` needs 1000.00 TB", "ponypack gc"]);
    set_script(&world, "job-memory-mb = 1_000_000_000", "echo $jobs > $out/jobs");
    assert_says(&world.ok(["build", "slow", "--jobs", "8"]).stderr, &["1 of 8 jobs"]);
    assert_eq!(world.read("result/jobs"), "1\n");
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_home_too_deep_for_the_builds_paths_is_refused_before_it_starts() {
    let world = World::real();
    set_script(&world, "", "touch $out/done");
    // Linux takes paths of 4,095 bytes. This leaves enough for the store, but not for the build.
    let mut home = world.path("");
    while home.as_os_str().len() < 3800 {
        home.push("d".repeat(20));
    }
    let said = fails(world.command(["build", "slow", "--home"]).arg(home));
    assert_says(&said, &["`slow` needs room for two names", "a shorter path"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn counts_become_progress_and_a_failure_shows_its_first_error() {
    let script = "sleep 0.4; echo '[3/9] Building'; echo 'a.c:1: error: the first'; seq 100; echo 'error: the last'; false";
    let said = with_script("", script).fails(["build", "slow", "--json"]);
    assert_says(&said, &[r#""done":3"#, r#""total":9"#, "error: the first", "-slow.log"]);
    assert!(!said.contains("the last"));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_network_opens_only_if_both_the_recipe_and_the_user_ask() {
    for level in ["namespaces", "landlock"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let script = format!(
            "echo \"${{workers:-}}\" > /dev/tcp/127.0.0.1/{}; touch $out/sent",
            address.port()
        );
        let alone = ["build", "slow", "--max-isolation", level];
        let with_worker = [&alone[..], &["--worker"]].concat();
        let worker = format!("{address}/3");
        let with_worker = || with_worker.iter().copied().chain([&*worker]);

        assert_says(&with_script("", &script).fails(with_worker()), &["/dev/tcp"]);
        let world = with_script("workers = true", &script);
        assert_says(&world.fails(alone), &["/dev/tcp"]);
        assert_says(&world.ok(with_worker()).stderr, &["may use the network"]);
        let mut heard = String::new();
        listener.accept().unwrap().0.read_to_string(&mut heard).unwrap();
        assert_eq!(heard.trim(), worker);
        // What workers made is not taken for a local build.
        let local = world.command(alone).stderr(Stdio::null()).status().unwrap();
        assert!(!local.success());
    }
}
