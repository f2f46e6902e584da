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

    let ours = |command: &str| {
        world.command([command, "--home", "out/home", "--mirror", &format!("{}/files", server.url)])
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
    let mut pixi = with_pixi_home(&world, Command::new("pixi"));
    pixi.arg("install").current_dir(world.path("out"));
    let [ours, theirs] = brief([ours("build"), pixi], 101);
    println!(
        "nothing to do: {:.1} ms; pixi install: {:.1} ms; {:.1}x (goal 2x)",
        ours * 1e3,
        theirs * 1e3,
        theirs / ours
    );
    print_load();
}
