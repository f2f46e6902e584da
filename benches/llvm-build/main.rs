//! The CPU time of LLVM's plain build against ours, estimated from a sample of compile steps.
//!
//! The plain build's steps are put in strata by the size of their source, and two are drawn from
//! each. A drawn step is timed there, and again in ours unless ours skips it.
//! Code generators and precompiled headers are timed in full. Links are left out of both.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use clap::Parser;
use serde::Deserialize;

/// The half-width of a 95% interval, in standard errors.
const Z: f64 = 1.96;
/// The least share of a core that a compile gets on an idle machine.
const UNDISTURBED: f64 = 0.9;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many compile steps to time
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(2..))]
    size: u32,
    #[arg(long, default_value = "X86", value_delimiter = ',')]
    backends: Vec<String>,
    /// The user and system time in the log of a complete build with an empty object cache
    #[arg(long, value_name = "SECONDS")]
    complete: Option<f64>,
    /// How many steps to time at once [default: one for each core]
    #[arg(long)]
    jobs: Option<u16>,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Deserialize)]
struct Timings {
    lean_steps: usize,
    plain_fixed: f64,
    lean_fixed: f64,
    strata: Vec<Stratum>,
}

#[derive(Deserialize)]
struct Stratum {
    steps: usize,
    pairs: [Pair; 2],
}

#[derive(Deserialize)]
struct Pair {
    plain: f64,
    lean: Option<f64>,
    /// Of both compiles together.
    wall: f64,
}

impl Timings {
    /// The sum of `value` over all the plain build's steps, and its error.
    fn total(&self, value: impl Fn(&Pair) -> f64) -> (f64, f64) {
        let (mut sum, mut variance) = (0.0, 0.0);
        for Stratum { steps, pairs } in &self.strata {
            let (steps, [first, second]) = (*steps as f64, pairs.each_ref().map(&value));
            sum += steps * (first + second) / 2.0;
            variance += steps * (steps - 2.0) * (first - second).powi(2) / 4.0;
        }
        (sum, Z * variance.sqrt())
    }
}

fn main() {
    let arguments = Arguments::parse();
    let timings = measure(&arguments);
    let lean_time = |pair: &Pair| pair.lean.unwrap_or(0.0);
    let ((plain, plain_error), (lean, lean_error)) =
        (timings.total(|pair| pair.plain), timings.total(lean_time));
    let (plain, lean) = (plain + timings.plain_fixed, lean + timings.lean_fixed);
    let ratio = plain / lean;
    // Both sides time the same files, so their errors largely cancel in the ratio.
    let ratio_error = timings.total(|pair| pair.plain - ratio * lean_time(pair)).1 / lean;
    let kept = timings.total(|pair| pair.lean.map_or(0.0, |_| pair.plain)).0;

    println!(
        "{} steps sampled with seed {}; errors are for 95% confidence",
        2 * timings.strata.len(),
        arguments.seed
    );
    println!(
        "plain: {} compile steps, {plain:.0} ± {plain_error:.0} s of CPU",
        timings.strata.iter().map(|stratum| stratum.steps).sum::<usize>()
    );
    println!("ours:  {} compile steps, {lean:.0} ± {lean_error:.0} s of CPU", timings.lean_steps);
    let skipping = plain / (kept + timings.plain_fixed);
    println!("skipped steps give {skipping:.2}x, precompiled headers {:.2}x", ratio / skipping);
    let share =
        timings.total(|pair| pair.plain + lean_time(pair)).0 / timings.total(|pair| pair.wall).0;
    println!("each compile had {:.0}% of a core", 100.0 * share);
    if share < UNDISTURBED {
        println!("other work inflates CPU time on both sides, which the errors do not allow for");
    }
    if let Some(complete) = arguments.complete {
        let verdict = if (lean - complete).abs() <= lean_error { "within" } else { "OUTSIDE" };
        let departure = 100.0 * (lean / complete - 1.0);
        println!(
            "the complete build took {complete:.0} s: our estimate is {departure:+.0}%, {verdict} its error"
        );
    }
    println!("the ratio's error is ± {ratio_error:.2}");
    println!("ratio {ratio:.2}");
}

/// Runs the real recipe, with the sampler in place of its build script.
fn measure(arguments: &Arguments) -> Timings {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let project = tempfile::tempdir().unwrap();
    let file = |path: &str| repository.join(path).display().to_string();
    // The time keeps the store from answering with an earlier run.
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let request =
        serde_json::json!({ "seed": arguments.seed, "size": arguments.size, "started": started });
    let manifest = serde_json::json!({
        "llvm": { "backends": arguments.backends },
        "recipe": { "llvm-scripts": {
            "write": { "request.json": request.to_string() },
            "files": {
                "build.sh": file("benches/llvm-build/sample.sh"),
                "sample.py": file("benches/llvm-build/sample.py"),
                "compile.sh": file("recipes/llvm/compile.sh"),
                "configure.sh": file("recipes/llvm/configure.sh"),
                "precompiled-headers.cmake": file("recipes/llvm/precompiled-headers.cmake"),
            },
        } },
    });
    fs_err::write(project.path().join("ponypack.toml"), toml::to_string(&manifest).unwrap())
        .unwrap();

    let mut build = Command::new(env!("CARGO_BIN_EXE_ponypack"));
    build.current_dir(&project).args(["build", "llvm-build"]).stderr(Stdio::inherit());
    build.args(arguments.jobs.map(|jobs| format!("--jobs={jobs}")));
    if let Some(home) = std::env::var_os("PONYPACK_TEST_INPUTS") {
        build.env("PONYPACK_HOME", home);
    }
    let output = build.output().unwrap();
    assert!(output.status.success(), "the sample could not be timed");
    let entry = PathBuf::from(String::from_utf8(output.stdout).unwrap().trim_end());
    serde_json::from_slice(&fs_err::read(entry.join("timings.json")).unwrap()).unwrap()
}
