//! `install` beside a plain copy. docs/performance.md gives the method.
//!
//! With `PONYPACK_BENCH_PONYC` naming a built checkout, the bundle holds that compiler.

mod support;

use std::process::Command;

use support::*;

fn main() {
    let world = World::real();
    let choice = Vec::from_iter(
        std::env::var_os("PONYPACK_BENCH_PONYC")
            .into_iter()
            .flat_map(|checkout| ["--ponyc".into(), checkout]),
    );
    let bundle = ok(world.command(["build"]).args(&choice)).path();
    let install = |prefix: &str| {
        let mut command = world.command(["install", "--prefix", prefix]);
        command.args(&choice);
        command
    };
    let mut copy = Command::new("cp");
    copy.arg("-a").arg(&bundle).arg("out/copy").current_dir(world.path(""));
    let [first, copied] = side_by_side(&[install("out"), copy], drop)[..] else { unreachable!() };
    println!(
        "first install: {first}; cp -a and sync: {:.2} s; {:.2} of its time (goal 1.5)",
        copied.seconds,
        first.seconds / copied.seconds
    );

    ok(&mut install("kept"));
    let [again] = brief([install("kept")], 21);
    // `cmake --install` does not sync.
    let fresh = |round| {
        let mut copy = Command::new("cp");
        copy.arg("-r").arg(&bundle).arg(world.path(&format!("out/fresh-{round}")));
        ponypack::os::sync_tree(&bundle).unwrap();
        brief([copy], 1)[0]
    };
    let fastest = (0..3).map(fresh).fold(f64::MAX, f64::min);
    println!(
        "unchanged install: {:.1} ms; a fresh copy: {:.0} ms; {:.0}x (goal 10x)",
        again * 1e3,
        fastest * 1e3,
        fastest / again
    );
    print_load();
}
