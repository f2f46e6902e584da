//! Everything in `examples/`, as its README runs it.

use std::path::Path;
use std::process::Command;

use crate::support::{World, assert_says, default_bundle, ok, ponyc_bundle, ponyc_checkout};

const GUESTS: &str = "first started in main\nstatus 0\nsecond started in main\nstatus 7\n";

fn example(name: &str) -> World {
    let world = World::shared();
    world.copy_in(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name));
    world
}

/// The output of a shell command that has the bundle's programs first on its path.
fn shell(world: &World, bundle: &Path, line: &str) -> String {
    let path = format!("{}/bin:{}", bundle.display(), std::env::var("PATH").unwrap());
    ok(Command::new("sh").args(["-c", line]).current_dir(world.path("")).env("PATH", path)).stdout
}

#[test]
#[cfg_attr(not(real_ponyc), ignore = "needs PONYPACK_TEST_PONYC")]
fn c_shim() {
    let output =
        shell(&example("c-shim"), ponyc_bundle(), "ponyc --bin-name c-shim && ./c-shim Wikipedia");
    assert_eq!(output, "Wikipedia: 300286872\n");
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn c_shim_without_pony() {
    let world = example("c-shim");
    world.write("host.c", "#include <checksum.h>\nint main(void) { return checksum((const uint8_t *)\"Wikipedia\", 9) != 300286872; }");
    let line =
        "clang -Iinclude -DCHECKSUM_MODULUS=65521 checksum.c host.c -o host && ./host && echo same";
    assert_eq!(shell(&world, default_bundle(), line), "same\n");
}

#[test]
#[cfg_attr(not(real_ponyc), ignore = "needs PONYPACK_TEST_PONYC")]
fn coverage() {
    let world = example("coverage");
    let output = ok(world
        .command(["cover", "--exclude", "_test.pony", "--html", "report", "--ponyc"])
        .arg(ponyc_checkout()))
    .stdout;
    let table = &output[output.find("File ").unwrap()..];
    assert_says(include_str!("../../examples/README.md"), &[table]);
    assert_says(&world.read("report/index.html"), &["calendar.pony"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn own_recipe_from_c() {
    let world = example("own-recipe");
    world.ok(["build", "words"]);
    world.write("host.c", "unsigned long count_distinct_words(const char *);\nint main(void) { return count_distinct_words(\"a b a c\"); }");
    let line = "clang host.c -Lresult -lwords -lwords-stdc++ -lm -o host; ./host; echo $?";
    assert_eq!(shell(&world, default_bundle(), line), "3\n");
}

#[test]
#[cfg_attr(not(real_ponyc), ignore = "needs PONYPACK_TEST_PONYC")]
fn own_recipe_from_pony() {
    let world = example("own-recipe");
    world.ok(["build", "words"]);
    assert_eq!(
        shell(&world, ponyc_bundle(), "ponyc --bin-name own-recipe && ./own-recipe"),
        "4 distinct words\n"
    );
    // `cover` links with the same paths and libraries.
    assert_says(
        &ok(world.command(["cover", "--bundle"]).arg(ponyc_bundle())).stdout,
        &["4 distinct words\n", "100.0%"],
    );
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn foreign_runtime_in_a_c_host() {
    let world = example("foreign-runtime");
    world.ok(["run", "--", "./build.sh"]);
    assert_eq!(ok(&mut Command::new(world.path("build/c-host"))).stdout, GUESTS);
}

#[test]
#[cfg_attr(not(real_ponyc), ignore = "needs PONYPACK_TEST_PONYC")]
fn foreign_runtime_in_a_pony_host() {
    let line = "./build.sh && ponyc pony-host --output build && build/pony-host";
    assert_eq!(shell(&example("foreign-runtime"), ponyc_bundle(), line), GUESTS);
}
