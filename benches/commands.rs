//! Every command, the first time and again, with 1,000 other entries in the store.
//!
//! The argument is how many times the default bundle's size to use. docs/performance.md gives the
//! method.

mod support;

use support::*;

const OTHER_ENTRIES: usize = 1000;

fn main() {
    let scale: usize = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1);
    let world = World::real();
    world.write(
        "crowd/ponypack.toml",
        format!(
            "[recipe.other]\nwrite = {{ '{{{{ n }}}}' = '' }}\n[recipe.crowd]\ncopy = [{{ from = 'other', each = 'range({OTHER_ENTRIES})', with = {{ n = '{{{{ item }}}}' }} }}]\n"
        ),
    );
    world.ok(["build", "crowd", "--manifest", "crowd", "--out-link", "crowd/result"]);
    let copy = |from, to| {
        format!(
            "{{ from = '{from}', each = 'range(1, {scale})', to = '{to}/copy-{{{{ item }}}}' }}"
        )
    };
    let copies = [copy("clang", "share"), copy("llvm-tools", "share"), copy("sysroot", "sysroot")]
        .join(", ");
    world.manifest(if scale == 1 {
        String::new()
    } else {
        format!("[bundle]\nextras = ['copies']\n[recipe.copies]\ncopy = [{copies}]\n")
    });
    world.write("older/ponypack.toml", "[bundle]\ncomponents = []\n");
    world.ok(["key", "generate", "key"]);

    let run = |line: &str| {
        let mut command = world.command(line.split(' '));
        command.env("PONYPACK_PREFIX", world.path("prefix"));
        ponypack::os::sync_tree(&world.home).unwrap();
        brief([command], 1)[0] * 1e3
    };
    let twice = |line: &str| println!("| `{line}` | {:.0} | {:.0} |", run(line), run(line));
    let alone = |line: &str| println!("| `{line}` | {:.0} | |", run(line));
    println!("| Command | First, ms | Again, ms |\n|---|---|---|");
    alone("init fresh");
    [
        "lock",
        "build --dry-run",
        "fetch",
        "build",
        "build --check",
        "verify",
        "why",
        "log",
        "doctor",
        "env",
        "run -- true",
        "completions bash",
        "manual",
    ]
    .into_iter()
    .for_each(twice);
    run("install --manifest older");
    let older = world.ok(["list", "--prefix", "prefix"]).stdout[2..].trim().to_owned();
    ["install", "list", "repair"].into_iter().for_each(twice);
    let peer = |script: &str| {
        ponypack::os::sync_tree(&world.home).unwrap();
        println!(
            "| peer: `{script}` | {:.0} | |",
            brief([shell(&world.path(""), script)], 1)[0] * 1e3
        );
    };
    peer("find result/ -type f -exec sha256sum {} + > /dev/null");
    ok(&mut shell(&world.path(""), "cp -r result/ copy"));
    peer("rm -rf copy");
    let newer =
        ok(world.command(["install", "--json"]).args(["--prefix", "prefix"])).json()["name"]
            .as_str()
            .unwrap()
            .to_owned();
    ["rollback", &format!("switch {newer}"), &format!("uninstall {newer}")]
        .into_iter()
        .for_each(alone);
    run(&format!("uninstall {older}"));
    ["pack --out packed --format tar.zst", "cache push cache --sign-key key", "gc"]
        .into_iter()
        .for_each(twice);
    println!(
        "bundle: {} MB",
        world.ok(["build", "--json"]).json()["record"]["size"].as_u64().unwrap() / 1_000_000
    );
    std::fs::remove_file(world.path("crowd/result")).unwrap();
    alone("gc --all");
    print_load();
}
