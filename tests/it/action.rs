//! The GitHub Action's script, with the files and variables that a runner gives it.

use std::process::Command;

use crate::support::*;

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn one_job_fills_a_cache_and_the_next_gets_the_toolchain_from_it() {
    let (publisher, user) = (World::shared(), World::new());
    let public = publisher.ok(["key", "generate", "key"]).stdout;
    let cache = publisher.path("a cache; $(not a command)");
    let job = |world: &World, secret: &str| {
        std::fs::create_dir_all(world.path("ponypack/bin")).unwrap();
        ponypack::os::symlink(PONYPACK.as_ref(), &world.path("ponypack/bin/ponypack")).unwrap();
        let mut step = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action"));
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
