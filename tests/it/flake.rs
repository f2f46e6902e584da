//! `flake.nix`, evaluated by Nix against a stand-in for nixpkgs. Nothing is built or fetched.

use std::path::Path;
use std::process::Command;

use crate::support::*;

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the programs that scripts/test installs")]
fn the_flake_evaluates_and_its_lock_is_current() {
    let (world, checkout) = (World::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    for name in ["flake.nix", "flake.lock", "Cargo.toml", "Cargo.lock"] {
        world.write(&format!("flake/{name}"), std::fs::read(checkout.join(name)).unwrap());
    }
    world.write("nixpkgs/flake.nix", include_str!("../nix/nixpkgs/flake.nix"));
    let registry = world.write("registry.json", r#"{ "version": 2, "flakes": [] }"#);
    let settings = format!(
        "experimental-features = nix-command flakes\nsubstituters =\nflake-registry = {}\nstore = {}",
        registry.display(),
        world.path("store").display()
    );
    let nix = |arguments: &[&str]| {
        let mut command = Command::new("nix");
        ok(command
            .args(arguments)
            .arg("--offline")
            .current_dir(world.path("flake"))
            .env("HOME", world.path(""))
            .env("NIX_CONFIG", &settings))
    };
    let locked = nix(&["flake", "metadata", "--no-update-lock-file", "--json"]).json();
    assert_eq!(locked["locks"]["nodes"]["nixpkgs"]["locked"]["rev"].as_str().unwrap().len(), 40);
    let stand_in = format!("path:{}", world.path("nixpkgs").display());
    let overridden = |arguments: &[&str]| {
        nix(&[arguments, &["--no-write-lock-file", "--override-input", "nixpkgs", &stand_in]]
            .concat())
    };
    overridden(&["flake", "check", "--no-build"]);
    let program = overridden(&["eval", "--raw", ".#apps.aarch64-darwin.default.program"]).stdout;
    assert!(
        program.ends_with(concat!("-ponypack-", env!("CARGO_PKG_VERSION"), "/bin/ponypack")),
        "{program}"
    );
    ponypack::os::remove_all(&world.path("store")).unwrap();
}
