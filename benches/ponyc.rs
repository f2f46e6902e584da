//! `libs` from an empty and a warm store, and the launcher's cost. docs/developing-ponyc.md gives the method.

mod support;

use std::process::Command;

use support::*;

#[path = "../tests/it/ponyc/stand_in.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod stand_in;

fn main() {
    libs();
    launcher();
    print_load();
}

fn libs() {
    let (world, server) = (World::new(), Server::folder(inputs().join("downloads")));
    stand_in::checkout(&world, "ponyc", stand_in::LLVM_22_COMMIT);
    let run = |what: &str, goal: &str| {
        let timing = once(&world.command(["libs", "ponyc", "--mirror", &server.url]));
        println!("libs, {what}: {timing} ({goal})");
    };
    run("empty store", "goal 30 s");
    ponypack::os::remove_all(&world.path("ponyc/build")).unwrap();
    run("warm store", "goal 5 s");
    run("nothing to do", "every file is hashed");
}

fn launcher() {
    let world = World::shared();
    stand_in::StandIn::default().install(&world, "tree");
    let bundle = world.ok(["build", "--ponyc", "tree"]).path();
    let version = |program: &str| {
        let mut command = Command::new(bundle.join(program));
        command.arg("--version");
        command
    };
    let [through, direct] = brief([version("bin/ponyc"), version("libexec/ponyc")], 501);
    println!(
        "the launcher adds {:.2} ms to {:.2} ms (goal 2 ms)",
        (through - direct) * 1e3,
        direct * 1e3
    );
}
