//! `pack` against `tar czf`, and `install --archive` against checking and then unpacking.

use std::fs;

use crate::Subject;
use crate::support::*;

pub fn run(Subject { name, world, bundle, choice }: &Subject) {
    let here = world.path("");
    let pack = |format| {
        let mut command = world.command(["pack", "--out", "out", "--format", format]);
        command.args(choice);
        command
    };
    let mut tar = shell(&here, r#"tar czf out/upstream.tar.gz -C "$0" ."#);
    tar.arg(bundle);
    let kept = ["upstream.tar.gz", "ours.tar.gz", "ours.tar.zst"];
    let packs = side_by_side(&[tar, pack("tar.gz"), pack("tar.zst")], |index| {
        ok(&mut shell(
            &here,
            &format!("mv out/*.{} {}", kept[index].split_once('.').unwrap().1, kept[index]),
        ));
    });
    let sizes = kept.map(|archive| fs::metadata(world.path(archive)).unwrap().len() as f64 / 1e6);
    compare(&format!("{name}: pack tar.gz"), packs[1], "tar czf", packs[0], 3.0);
    compare(&format!("{name}: pack tar.zst"), packs[2], "tar czf", packs[0], 5.0);
    for (archive, size) in kept.iter().zip(sizes) {
        println!("{name}: {archive}: {size:.1} MB, {:+.1}%", (size / sizes[0] - 1.0) * 100.0);
    }

    ok(&mut shell(
        &here,
        "sha256sum ours.tar.zst > ours.tar.zst.sha256; sha512sum upstream.tar.gz > upstream.sha512",
    ));
    let installs = [
        world.command(["install", "--archive", "ours.tar.zst", "--prefix", "out"]),
        shell(&here, "sha512sum -c upstream.sha512; tar xzf upstream.tar.gz -C out"),
        shell(&here, "sha256sum -c ours.tar.zst.sha256; tar --zstd -xf ours.tar.zst -C out"),
        shell(&here, &format!("cp -R '{}' out", bundle.display())),
    ];
    let installs = side_by_side(&installs, drop);
    compare(&format!("{name}: install"), installs[0], "sha512sum, tar xzf", installs[1], 4.0);
    compare(&format!("{name}: install"), installs[0], "sha256sum, tar --zstd -x", installs[2], 2.0);
    println!("{name}: for scale, cp -R of the unpacked bundle: {:.2} s", installs[3].seconds);
    ok(&mut shell(&here, "rm -rf out ours.* upstream.*"));
}
