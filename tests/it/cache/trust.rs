//! What a cache must never get into a store.

use super::*;

#[test]
fn a_cache_without_a_trusted_key_and_a_push_without_a_signing_key_are_errors() {
    let project = Project::new();
    assert_says(
        &fails(project.pull("cache").env("PONYPACK_TRUSTED_KEY", "")),
        &["no key is trusted", "--trusted-key"],
    );
    assert_says(
        &World::new().fails(["cache", "push", "cache"]),
        &["must be signed", "key generate"],
    );
    assert_says(
        &fails(&mut project.pull("ftp://127.0.0.1/cache")),
        &["not the address of a cache"],
    );
}

#[test]
fn an_unsigned_altered_or_misplaced_entry_is_never_used() {
    let project = Project::new();
    ok(&mut project.push("cache"));
    project.world.ok(["cache", "push", "elsewhere", "other"]);
    let (entry, blob) = (&project.objects("entries")[0], &project.objects("blobs")[0]);
    let (good_entry, good_blob) = (fs::read(entry).unwrap(), fs::read(blob).unwrap());
    let others = project
        .world
        .path("elsewhere/v1/entries")
        .read_dir()
        .unwrap()
        .map(|other| fs::read(other.unwrap().path()).unwrap());
    let misplaced = others.max_by_key(Vec::len).unwrap();
    let unsigned = good_entry.splitn(5, |byte| *byte == b'\n').last().unwrap().to_vec();
    let flipped = |good: &[u8]| [&good[..good.len() - 1], &[!good[good.len() - 1]]].concat();
    for (path, good, bad, why) in [
        (entry, &good_entry, unsigned, "signature is missing"),
        (entry, &good_entry, flipped(&good_entry), "does not match its signature"),
        (entry, &good_entry, misplaced, "signed as another entry"),
        (blob, &good_blob, flipped(&good_blob), "damaged"),
        (blob, &good_blob, good_blob[..4 << 20].to_vec(), "cut short"),
    ] {
        fs::write(path, bad).unwrap();
        project.assert_passed_over(&mut project.pull("cache"), why);
        fs::write(path, good).unwrap();
    }
    project.assert_served(&mut project.pull("cache"));
}

#[test]
fn another_keys_entry_is_not_used_until_it_is_pushed_again() {
    let project = Project::new();
    project.world.ok(["key", "generate", "retired"]);
    ok(project.push("cache").args(["--sign-key", "retired"]));
    project.assert_passed_over(&mut project.pull("cache"), "not trusted");
    assert_eq!(
        ok(project.push("cache").args(["--trusted-key", "retired.pub"])).stdout,
        "present  thing\n"
    );
    assert_says(&ok(&mut project.push("cache")).stderr, &["replacing"]);
    project.assert_served(&mut project.pull("cache"));
}

#[test]
fn what_only_a_manifest_trusts_stays_out_of_other_projects() {
    let project = Project::new();
    ok(&mut project.push("cache"));
    let plain = project.world.read("ponypack.toml");
    project.world.write(
        "trusting.toml",
        format!("{plain}[cache]\nurls = ['cache']\ntrusted-keys = ['{}']\n", project.public_key),
    );
    let build = |arguments: &[&str]| {
        project.world.ok(["--home", "shared", "build"].iter().chain(arguments))
    };
    assert_says(&build(&["other", "--manifest", "trusting.toml"]).stderr, &["took thing"]);
    assert_eq!(build(&["other", "--manifest", "trusting.toml", "--dry-run"]).stdout, "");
    assert_eq!(build(&["other", "--trusted-key", &project.public_key, "--dry-run"]).stdout, "");
    assert_says(&build(&["other", "--dry-run"]).stdout, &["-input", "-thing", "-other"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn an_entry_built_with_too_little_isolation_is_not_used() {
    let world = World::real();
    let key = world.ok(["key", "generate"]).stdout;
    world.ok(["cache", "push", "cache", "runtime", "--max-isolation", "clean-env"]);
    let plan = || {
        world
            .ok([
                "--home",
                "empty",
                "build",
                "runtime",
                "--dry-run",
                "--cache",
                "cache",
                "--trusted-key",
                key.trim(),
            ])
            .stdout
    };
    assert!(plan().starts_with("pull "));
    world.manifest("[bundle]\nisolation = 'namespaces'\n");
    assert!(plan().lines().last().unwrap().starts_with("build "));
    assert_says(&world.ok(["cache", "push", "cache", "runtime"]).stdout, &["pushed   runtime"]);
    assert!(plan().starts_with("pull "));
}
