//! `fetch` and `build` beside pixi. docs/performance.md gives the method.

mod support;

use std::process::Command;

use ponypack::bundle::Inventory;
use support::*;

fn main() {
    let world = World::new();
    let pinned = Inventory::read(default_bundle()).unwrap().description.inputs;
    std::fs::create_dir(world.path("site")).unwrap();
    ponypack::os::symlink(&inputs().join("downloads"), &world.path("site/files")).unwrap();
    let server = Server::folder(world.path("site"));
    let packages = pinned.iter().filter(|input| input.registry.as_deref() == Some("conda-forge"));
    pixi_workspace(&world, packages.clone(), &server);

    let ours = |line: &str| {
        let mirror = format!("{}/files", server.url);
        world
            .command(["--home", "out/home", "--mirror", &mirror].into_iter().chain(line.split(' ')))
    };
    let timings = side_by_side(&[ours("fetch"), ours("build"), pixi_install(&world)], drop);
    compare(
        &format!("fetch of {} packages", packages.count()),
        timings[0],
        "pixi install",
        timings[2],
        2.0,
    );
    println!("build from an empty store: {}; pixi install: {}", timings[1], timings[2]);

    once(&pixi_install(&world));
    ok(&mut ours("build"));
    ok(&mut ours("env"));
    for (our_line, their_line) in
        [("build", "install"), ("lock", "lock"), ("env", "shell-hook"), ("run true", "run true")]
    {
        let mut pixi = with_pixi_home(&world, Command::new("pixi"));
        pixi.args(their_line.split(' ')).current_dir(world.path("out"));
        let [ours, theirs] = brief([ours(our_line), pixi], 101).map(|seconds| seconds * 1e3);
        let ratio = theirs / ours;
        println!(
            "warm {our_line}: {ours:.1} ms; pixi {their_line}: {theirs:.1} ms; {ratio:.1}x (goal 2x)"
        );
    }
    print_load();
}
