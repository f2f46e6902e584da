//! What a recipe's script can and cannot reach.

use std::net::TcpListener;

use crate::support::*;

const CONFINING: [&str; 2] = ["namespaces", "landlock"];

/// The script is unique to its world, so that the shared store has no result for it.
fn with_script(script: &str) -> World {
    let world = World::shared();
    world.manifest(format!(
        "[recipe.trial]\nscript = '''\n# {}\n{script}\n'''\n",
        world.path("").display()
    ));
    world
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_script_cannot_read_a_host_file_or_reach_loopback() {
    let host = World::new();
    let file = host.write("host.txt", "of the host");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    for reach in
        [format!("cat {}", file.display()), format!("echo hello > /dev/tcp/127.0.0.1/{port}")]
    {
        let world = with_script(&format!("{reach}\ntouch \"$out/reached\""));
        for level in CONFINING {
            assert_says(
                &world.fails(["build", "trial", "--max-isolation", level]),
                &[&format!("isolation: {level}"), "the recipe `trial` failed"],
            );
        }
        // The same script does get through where nothing stops it.
        world.ok(["build", "trial", "--max-isolation", "clean-env"]);
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn check_catches_an_unrepeatable_recipe() {
    let world = with_script("echo $SRANDOM$SRANDOM > \"$out/dice\"; echo same > \"$out/steady\"");
    let refusal = world.fails(["build", "trial", "--check"]);
    assert_says(&refusal, &["`trial` does not build the same twice", "`dice` has changed"]);
    assert!(!refusal.contains("steady"));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn an_entry_built_below_the_required_level_is_not_reused() {
    let world = with_script("touch \"$out/a\"");
    let isolation = |arguments: &[&str]| {
        world.ok([&["build", "trial", "--json"], arguments].concat()).json()["record"]["isolation"]
            .clone()
    };
    assert_eq!(isolation(&["--max-isolation", "clean-env"]), "clean-env");
    assert_eq!(isolation(&[]), "clean-env");
    world.manifest(world.read("ponypack.toml") + "[bundle]\nisolation = 'namespaces'\n");
    assert_says(
        &world.fails(["build", "trial", "--max-isolation", "landlock"]),
        &["requires `namespaces`", "only `landlock`"],
    );
    assert_eq!(isolation(&[]), "namespaces");
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn values_reach_a_script_as_text_and_failures_keep_their_log() {
    let world = World::real();
    world.manifest("[recipe.trial]\nenv = { word = '$(touch x); `false`' }\nscript = 'echo \"said $word\"; exit 3'\n");
    assert_says(
        &world.fails(["build", "trial"]),
        &["exit status: 3", "said $(touch x); `false`", "ponypack log trial"],
    );
    assert_eq!(world.ok(["log", "trial"]).stdout, "said $(touch x); `false`\n");
    assert!(!world.stored().contains(&"trial".into()));
}
