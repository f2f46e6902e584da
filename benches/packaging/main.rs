//! Archives and caches beside their peers. docs/packaging.md and docs/cache.md give the method.
//!
//! Arguments choose among `archives`, `cache`, `transfer` and `scale`, and between the subjects
//! `default` and `ponyc`; with none of a kind, all of it runs. `PONYPACK_BENCH_PONYC` and
//! `PONYPACK_BENCH_OLD_PONYC` name installed trees of two releases of ponyc.

mod archives;
mod cache;
mod scale;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;

use support::*;

/// A bundle in a store of its own.
struct Subject {
    name: &'static str,
    world: World,
    bundle: PathBuf,
    /// The arguments that choose it.
    choice: Vec<String>,
}

impl Subject {
    fn new(name: &'static str, ponyc: Option<&Path>) -> Self {
        let world = World::real();
        let choice = ponyc.map_or_else(Vec::new, |tree| release(&world, tree));
        let bundle = ok(world.command(["build"]).args(&choice)).path();
        Self { name, world, bundle, choice }
    }
}

/// Wraps an installed tree as upstream does, and returns the arguments that pin it.
fn release(world: &World, tree: &Path) -> Vec<String> {
    let top = tree.file_name().unwrap();
    let archive = world.path("").join(top).with_added_extension("tar.zst");
    ok(Command::new("tar")
        .arg("-caf")
        .arg(&archive)
        .arg("-C")
        .arg(tree.parent().unwrap())
        .arg(top));
    let url = url::Url::from_file_path(&archive).unwrap();
    vec!["--ponyc".into(), url.into(), "--sha256".into(), sha256(&std::fs::read(archive).unwrap())]
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let among = |kind: &'static [&str]| {
        let named = kind.iter().copied().filter(|name| arguments.iter().any(|given| given == name));
        Some(Vec::from_iter(named)).filter(|named| !named.is_empty()).unwrap_or(kind.into())
    };
    let (parts, subjects) =
        (among(&["archives", "cache", "transfer", "scale"]), among(&["default", "ponyc"]));
    let tree =
        |variable| std::env::var_os(variable).map(|tree| Path::new(&tree).canonicalize().unwrap());
    let (new, old) = (tree("PONYPACK_BENCH_PONYC"), tree("PONYPACK_BENCH_OLD_PONYC"));
    for name in subjects {
        let ponyc = new.as_deref().filter(|_| name == "ponyc");
        if name == "ponyc" && ponyc.is_none() {
            println!("ponyc: skipped, as PONYPACK_BENCH_PONYC is not set");
            continue;
        }
        let subject = Subject::new(name, ponyc);
        for part in &parts {
            match (*part, ponyc, &old) {
                ("archives", ..) => archives::run(&subject),
                ("cache", ..) => cache::speed(&subject),
                ("scale", None, _) => scale::run(&subject),
                ("transfer", Some(_), Some(old)) => cache::transfer(&subject, old),
                ("transfer", Some(_), None) => {
                    println!("transfer: skipped, as PONYPACK_BENCH_OLD_PONYC is not set")
                }
                _ => {}
            }
        }
    }
    print_load();
}
