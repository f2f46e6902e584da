//! A release that a cache has is never downloaded.

use super::BARE;
use super::stand_in::StandIn;
use crate::support::*;

#[test]
fn a_pinned_release_comes_from_the_cache() {
    let (world, archive) = (World::new(), StandIn::default().archive());
    let hash = sha256(&archive);
    let origin = Server::start(move |_| Reply::ok(archive.clone()));
    world
        .manifest(format!("{BARE}[ponyc]\nfrom = '{}/ponyc.tar'\nsha256 = '{hash}'\n", origin.url));
    let key = world.ok(["key", "generate"]).stdout;
    assert_says(
        &world.ok(["cache", "push", "cache", "ponyc"]).stdout,
        &["pushed   ponyc-archive-facts"],
    );
    let downloads = origin.requests().len();
    let pulled = world.ok([
        "--home",
        "empty",
        "build",
        "ponyc",
        "--cache",
        "cache",
        "--trusted-key",
        key.trim(),
    ]);
    assert_says(&pulled.stderr, &["took ponyc-archive-facts", "took ponyc ("]);
    assert!(!pulled.stderr.contains("took ponyc-archive ("), "{}", pulled.stderr);
    assert!(pulled.path().join("bin/ponyc").exists());
    assert_eq!(origin.requests().len(), downloads);
}

#[test]
fn facts_that_a_manifests_key_signed_hold_only_under_that_manifest() {
    let (world, archive) = (World::new(), StandIn::default().archive());
    let hash = sha256(&archive);
    let origin = Server::start(move |_| Reply::ok(archive.clone()));
    let plain = format!("{BARE}[ponyc]\nfrom = '{}/ponyc.tar'\nsha256 = '{hash}'\n", origin.url);
    world.manifest(&plain);
    let key = world.ok(["key", "generate"]).stdout;
    world.ok(["cache", "push", "cache", "ponyc"]);
    let downloads = origin.requests().len();
    let plan = || world.ok(["--home", "other", "build", "ponyc", "--dry-run"]);
    world.manifest(format!("{plain}[cache]\nurls = ['cache']\ntrusted-keys = ['{}']", key.trim()));
    plan();
    assert_eq!(origin.requests().len(), downloads);
    world.manifest(&plain);
    plan();
    assert!(origin.requests().len() > downloads);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn choosing_a_sysroot_needs_nothing_but_the_cache() {
    let world = World::shared();
    StandIn { needs: "getrandom", ..StandIn::default() }.install(&world, "ponyc");
    world.manifest("[ponyc]\nfrom = 'ponyc'\n[recipe.chosen.write]\nglibc = '{{ glibc }}'\n");
    let key = world.ok(["key", "generate", "key"]).stdout;
    world.ok(["cache", "push", "cache", "chosen", "--sign-key", "key"]);
    let mut pull = world.command(["build", "chosen", "--home", "empty", "-o", "pulled"]);
    ok(pull.args(["--cache", "cache", "--trusted-key", key.trim()]).env_remove("PONYPACK_MIRROR"));
    assert_eq!(world.read("pulled/glibc"), "2.28");
}
