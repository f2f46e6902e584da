//! The GitHub Action's script, with the files and variables that a runner gives it.

use std::process::Command;

use crate::support::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action");

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn one_job_fills_a_cache_and_the_next_gets_the_toolchain_from_it() {
    let (publisher, user) = (World::shared(), World::new());
    let public = publisher.ok(["key", "generate", "key"]).stdout;
    let cache = publisher.path("a cache; $(not a command)");
    let job = |world: &World, secret: &str| {
        std::fs::create_dir_all(world.path("ponypack/bin")).unwrap();
        ponypack::os::symlink(PONYPACK.as_ref(), &world.path("ponypack/bin/ponypack")).unwrap();
        let mut step = Command::new(SCRIPT);
        step.env_clear().envs(
            world.command(["--help"]).get_envs().filter_map(|(name, value)| Some((name, value?))),
        );
        step.current_dir(world.path(""))
            .env("PATH", "/usr/bin:/bin")
            .env("RUNNER_TEMP", world.path(""));
        step.envs([
            ("GITHUB_OUTPUT", "outputs"),
            ("GITHUB_PATH", "path"),
            ("INPUT_PONYC", ""),
            ("INPUT_TARGETS", ""),
        ]);
        ok(step
            .env("INPUT_CACHE", &cache)
            .env("INPUT_TRUSTED_KEY", public.trim())
            .env("INPUT_SIGN_KEY", secret));
    };
    let built = ponypack::tree::Tree::scan(default_bundle()).unwrap();
    job(&publisher, &publisher.read("key"));
    job(&user, "");
    assert_eq!(user.stored(), ["bundle"], "no input was needed");
    let bundle = user.read("outputs").trim().strip_prefix("bundle=").unwrap().to_owned();
    assert_eq!(ponypack::tree::Tree::scan(bundle.as_ref()).unwrap(), built);
    assert_eq!(user.read("path").lines().last(), Some(&*format!("{bundle}/bin")));
    user.ok(["verify", &bundle]);
}

#[test]
#[cfg(unix)]
fn only_the_push_sees_the_secret_and_a_secret_without_a_cache_stops_the_job_at_once() {
    let world = World::new();
    let recorder = world.write("ponypack/bin/ponypack", "#!/bin/sh\nenv > \"$1.env\"\n");
    ponypack::os::set_mode(&recorder, 0o755).unwrap();
    let mut step = Command::new(SCRIPT);
    step.current_dir(world.path("")).env("RUNNER_TEMP", world.path(""));
    step.envs(
        ["PONYC", "TARGETS", "CACHE", "TRUSTED_KEY"].map(|name| (format!("INPUT_{name}"), "")),
    );
    step.envs([
        ("GITHUB_OUTPUT", "outputs"),
        ("GITHUB_PATH", "path"),
        ("INPUT_SIGN_KEY", "the secret"),
    ]);
    assert_says(&fails(&mut step), &["sign-key needs cache"]);
    assert!(!world.path("build.env").exists());
    ok(step.env("INPUT_CACHE", "cache"));
    assert!(!world.read("build.env").contains("the secret"));
    assert!(world.read("cache.env").contains("PONYPACK_SIGN_KEY=the secret"));
}
