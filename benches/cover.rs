//! `cover` against a plain debug build and run, on the standard library's `json` tests.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

const PONYPACK: &str = env!("CARGO_BIN_EXE_ponypack");
const ROUNDS: usize = 3;

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

fn seconds(commands: &mut [&mut Command]) -> f64 {
    let start = Instant::now();
    commands.iter_mut().for_each(|command| drop(output(command)));
    start.elapsed().as_secs_f64()
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() {
    let Some(checkout) = std::env::var_os("PONYPACK_TEST_PONYC") else {
        return println!("cover: skipped, as PONYPACK_TEST_PONYC names no built checkout");
    };
    let scratch = tempfile::tempdir().unwrap();
    let command = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&scratch);
        command.envs(std::env::var_os("PONYPACK_TEST_INPUTS").map(|home| ("PONYPACK_HOME", home)));
        command
    };
    output(command(PONYPACK.as_ref(), &["build", "--ponyc"]).arg(&checkout));
    let mut compile =
        command(&scratch.path().join("result/bin/ponyc"), &["--debug", "result/packages/json"]);
    let mut run = command(&scratch.path().join("json"), &[]);
    let mut cover = command(
        PONYPACK.as_ref(),
        &["cover", "result/packages/json", "--lcov", "json.info", "--html", "html", "--ponyc"],
    );
    cover.arg(&checkout);

    let round = |_| (seconds(&mut [&mut compile, &mut run]), seconds(&mut [&mut cover]));
    let (plain, covered): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    let (plain, covered) = (median(plain), median(covered));
    println!(
        "debug build and run: {plain:.2} s\ncover: {covered:.2} s\nratio: {:.2} (goal: at most 2)",
        covered / plain
    );
}
