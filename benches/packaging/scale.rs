//! Time and memory at the usual size and at ten times as much.

use std::fs;
use std::path::Path;

use ponypack::bundle::{INVENTORY, Inventory, seal};
use ponypack::tree::{Access, TreePath, TreeWriter};

use crate::Subject;
use crate::support::*;

pub fn run(subject: &Subject) {
    let [usual, large] = [1, 10].map(|times| measure(&subject.bundle, times));
    for ((what, usual), large) in
        ["pack", "install --archive", "cache push", "from a cache"].iter().zip(usual).zip(large)
    {
        println!(
            "scale: {what}: {usual}; at ten times: {large}; {:.1}x the time",
            large.seconds / usual.seconds
        );
    }
}

fn measure(bundle: &Path, times: u8) -> [Timing; 4] {
    let world = World::new();
    let tidy = |script: &str| ok(&mut shell(&world.path(""), script));
    enlarge(bundle, times, &world);
    let pack = once(&world.command(["pack", "--bundle", "bundle", "--out", "out"]));
    let sha256 = tidy("rm -rf bundle content; mv out/*.zst archive; cut -c 1-64 out/*.sha256")
        .stdout
        .trim()
        .to_owned();
    let install = once(&world.command([
        "install",
        "--archive",
        "archive",
        "--sha256",
        &sha256,
        "--prefix",
        "out",
    ]));
    let url = url::Url::from_file_path(world.path("archive")).unwrap();
    world.manifest(format!("[source.whole]\nurl = '{url}'\nsha256 = '{sha256}'\n"));
    tidy("rm -rf out");
    world.ok(["key", "generate", "key"]);
    world.ok(["build", "whole"]);
    let push = once(&world.command(["cache", "push", "cache", "whole", "--sign-key", "key"]));
    ponypack::os::remove_all(&world.home).unwrap();
    tidy("rm archive");
    [
        pack,
        install,
        push,
        once(&world.command(["build", "whole", "--cache", "cache", "--trusted-key", "key.pub"])),
    ]
}

/// Each further copy has a number added to every byte, so that it shares nothing with the others.
fn enlarge(bundle: &Path, times: u8, world: &World) {
    let Inventory { description, mut tree } = Inventory::read(bundle).unwrap();
    tree.nodes.remove(INVENTORY);
    let content = TreeWriter::new(&world.path("content"), Access::Writable).unwrap();
    for (path, node) in &tree.nodes {
        content.share(path, node, &path.under(bundle)).unwrap();
    }
    for (path, _) in tree.files() {
        let mut bytes = fs::read(path.under(bundle)).unwrap();
        for copy in 1..times {
            bytes.iter_mut().for_each(|byte| *byte = byte.wrapping_add(1));
            content
                .bytes(
                    &TreePath::new(&format!("share/copy-{copy}/{path}.data")).unwrap(),
                    false,
                    &bytes,
                )
                .unwrap();
        }
    }
    let writer = TreeWriter::new(&world.path("bundle"), Access::Writable).unwrap();
    seal(&world.path("content"), &content.finish().unwrap(), description, writer).unwrap();
}
