//! `cover`, with a real ponyc and with a stand-in that links IR files of our own.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use ponypack::os;
use serde_json::Value;

use crate::support::{self, World, assert_says, default_bundle, ponyc_bundle};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/cover");

struct Project {
    world: World,
    bundle: PathBuf,
}

impl Project {
    fn with(bundle: impl FnOnce(&World) -> PathBuf) -> Self {
        let world = World::new();
        world.copy_in(FIXTURES);
        Self { bundle: bundle(&world), world }
    }

    fn real() -> Self {
        Self::with(|_| ponyc_bundle().into())
    }

    fn stand_in() -> Self {
        Self::with(|world| {
            let bundle = world.path("bundle #1 ä");
            for folder in ["bin", "packages"] {
                fs::create_dir_all(bundle.join(folder)).unwrap();
            }
            for part in ["lib", "share", "bin/clang", "bin/llvm-cov", "bin/llvm-profdata"] {
                os::symlink(&default_bundle().join(part), &bundle.join(part)).unwrap();
            }
            fs::copy(world.path("stand-in-ponyc"), bundle.join("bin/ponyc")).unwrap();
            bundle
        })
    }

    fn cover(&self, arguments: &[&str]) -> Command {
        let mut command = self.world.command(["cover", "--bundle"]);
        command.arg(&self.bundle).args(arguments);
        command
    }

    /// Checks each line of each reported file against its `//=` comment, and gives the files' names.
    fn check_comments(&self, arguments: &[&str]) -> Vec<String> {
        let report = support::ok(&mut self.cover(&[&["--json"], arguments].concat())).json();
        let check = |file: &Value| {
            let (name, source) = (file["name"].as_str().unwrap(), file["path"].as_str().unwrap());
            for (number, line) in (1..).zip(fs::read_to_string(source).unwrap().lines()) {
                let expected = line.split_once(" //= ").map_or("", |(_, counts)| counts);
                assert_eq!(counts_on(file, number), expected, "{name}:{number}: {line}");
            }
            name.to_owned()
        };
        items(&report["files"]).map(check).collect()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn counts_on(file: &Value, line: u32) -> String {
    let count =
        items(&file["lines"]).filter(|entry| entry[0] == line).map(|entry| entry[1].to_string());
    let branches = items(&file["branches"]).filter(|branch| branch["line"] == line).map(|branch| {
        let outcomes: Vec<_> =
            items(&branch["outcomes"]).map(|outcome| outcome[1].to_string()).collect();
        format!("[{}]", outcomes.join(" "))
    });
    count.chain(branches).collect::<Vec<_>>().join(" ")
}

macro_rules! with_each_compiler {
    ($($test:ident),* $(,)?) => {
        mod stand_in {$(
            #[test]
            #[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
            fn $test() {
                super::$test(&super::Project::stand_in());
            }
        )*}
        mod ponyc {$(
            #[test]
            #[cfg_attr(not(real_ponyc), ignore = "needs PONYPACK_TEST_PONYC")]
            fn $test() {
                super::$test(&super::Project::real());
            }
        )*}
    };
}

with_each_compiler!(
    each_construct_is_counted_on_many_threads,
    shims_are_counted_with_their_settings,
    macros_constants_and_namesakes_in_c_are_counted,
    genhtml_agrees_with_the_table,
    a_failure_stays_one_and_loses_no_count,
    an_interrupted_program_gets_its_report,
    a_request_to_end_reaches_the_program,
    a_shortfall_fails_after_the_reports_are_written,
    a_browser_shows_markup_as_text,
);

fn each_construct_is_counted_on_many_threads(project: &Project) {
    assert_eq!(
        project.check_comments(&["constructs", "--", "--ponynoscale"]),
        ["constructs/main.pony"]
    );
}

fn shims_are_counted_with_their_settings(project: &Project) {
    assert_eq!(
        project.check_comments(&["shims"]),
        ["shims/include/clamp.h", "shims/main.pony", "shims/shim.c"]
    );
    for (flags, greeting) in [(&[][..], "hello from C 2\n"), (&["-D", "wide"], "hello from C 5\n")]
    {
        assert_says(&support::ok(project.cover(&["shims"]).args(flags)).stdout, &[greeting]);
    }
}

fn macros_constants_and_namesakes_in_c_are_counted(project: &Project) {
    assert_eq!(project.check_comments(&["namesakes", "--debug", "--lcov", "all.info"]).len(), 4);
    let lcov = project.world.read("all.info");
    assert_says(&lcov, &["FN:1,shared\nFNDA:3,shared\nFNF:1\n"]);
    let mut genhtml = Command::new("genhtml");
    genhtml.current_dir(project.world.path("")).args(["--branch-coverage", "all.info"]);
    assert_eq!(support::ok(&mut genhtml).stderr, "");
}

fn genhtml_agrees_with_the_table(project: &Project) {
    for (package, totals) in [("constructs", [(61, 76), (30, 44)]), ("shims", [(13, 17), (4, 8)])] {
        // The variable must not take the counts elsewhere.
        let table = support::ok(
            project.cover(&[package, "--lcov", "out/all.info"]).env("LLVM_PROFILE_FILE", "stray"),
        )
        .stdout;
        let mut genhtml = Command::new("genhtml");
        genhtml.current_dir(project.world.path("out")).args(["--branch-coverage", "all.info"]);
        let summary = support::ok(&mut genhtml);
        assert_eq!(summary.stderr, "");
        for (hit, total) in totals {
            assert_says(table.lines().last().unwrap(), &[&format!(" {hit}/{total}")]);
            assert_says(&summary.stdout, &[&format!("({hit} of {total} ")]);
        }
    }
}

fn a_failure_stays_one_and_loses_no_count(project: &Project) {
    for (arguments, status, last_line) in
        [(&["exit"][..], 3, "DA:11,1\n"), (&["and", "abort"], 134, "DA:13,1\n")]
    {
        let output = project
            .cover(&["shims", "--lcov", "all.info", "--fail-under", "1", "--"])
            .args(arguments)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
        assert_says(&project.world.read("all.info"), &["DA:9,1\nDA:10,0\n", last_line]);
    }
}

/// Sends a signal to `cover` alone, while the program waits for input.
fn signalled(project: &Project, signal: &str) -> Child {
    let mut command = project.cover(&["shims", "--lcov", "all.info", "--", "wait", "for", "input"]);
    let mut cover =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut greeting = String::new();
    BufReader::new(cover.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
    assert_eq!(greeting, "hello from C 2\n");
    support::ok(Command::new("sh").args(["-c", "kill -$0 $1", signal, &cover.id().to_string()]));
    cover
}

fn a_request_to_end_reaches_the_program(project: &Project) {
    let mut cover = signalled(project, "TERM");
    let _still_open = cover.stdin.take();
    assert_eq!(cover.wait().unwrap().code(), Some(143));
    assert_says(&project.world.read("all.info"), &["DA:8,1\n"]);
}

fn an_interrupted_program_gets_its_report(project: &Project) {
    let mut cover = signalled(project, "INT");
    // Waiting closes the input, which ends the program.
    assert!(cover.wait().unwrap().success());
    assert_says(&project.world.read("all.info"), &["DA:15,1\n"]);
}

fn a_shortfall_fails_after_the_reports_are_written(project: &Project) {
    let error = support::fails(&mut project.cover(&[
        "constructs",
        "--fail-under",
        "80.3",
        "--html",
        "report",
    ]));
    assert_says(&error, &["61 of 76 lines ran, which is under 80.3%"]);
    assert!(project.world.path("report/index.html").exists());
    support::ok(&mut project.cover(&["constructs", "--fail-under", "80.2"]));
}

fn a_browser_shows_markup_as_text(project: &Project) {
    let (name, text) =
        ("<img src=x> \"a\" &amp; ü", "// </code><script>document.title = 'ran'</script>");
    let world = &project.world;
    world.write("shims/main.pony", world.read("shims/main.pony") + text);
    fs::rename(world.path("shims/shim.c"), world.path(&format!("shims/{name}.c"))).unwrap();
    support::ok(&mut project.cover(&["shims", "--html", "report"]));
    let page = page_in_browser(&world.path("report/index.html"));
    assert!(!page.contains("<img") && !page.contains("<script"), "{page}");
    let shown = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    assert_says(
        &page,
        &[
            "<title>Coverage of shims</title>",
            &shown(name),
            &format!("<code>{}</code>", shown(text)),
        ],
    );
}

/// The document that Chromium makes of a file, with no way to reach a network.
fn page_in_browser(file: &Path) -> String {
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--no-proxy-server",
    ]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]);
    chromium.arg(format!("--user-data-dir={}", file.with_extension("profile").display()));
    support::ok(chromium.arg(url::Url::from_file_path(file).unwrap().as_str())).stdout
}

#[test]
#[cfg_attr(not(real_ponyc), ignore = "needs PONYPACK_TEST_PONYC")]
fn generics_traits_and_dependencies_are_counted_once() {
    let counted = Project::real().check_comments(&["language/app", "-D", "extra"]);
    assert_eq!(counted, ["language/app/main.pony", "language/library/shape.pony"]);
}

#[test]
#[cfg_attr(not(real_ponyc), ignore = "needs PONYPACK_TEST_PONYC")]
fn a_standard_package_runs_its_own_tests() {
    let outcome = support::ok(&mut Project::real().cover(&["ini", "--fail-under", "80"]));
    assert_says(&outcome.stdout, &["---- Passed: ", "\nini/ini_map.pony "]);
    assert!(!outcome.stdout.contains("pony_test/"));
}

#[test]
#[cfg_attr(not(real_ponyc), ignore = "needs PONYPACK_TEST_PONYC")]
fn link_and_safety_flags_pass_through() {
    let project = Project::real();
    project.check_comments(&["shims", "--ponyc-flag=--static", "--ponyc-flag=--safe=shims"]);
    let error = support::fails(&mut project.cover(&["shims", "--ponyc-flag=--safe=constructs"]));
    assert_says(&error, &["isn't allowed to do C FFI"]);
}

#[test]
#[cfg_attr(not(real_ponyc), ignore = "needs PONYPACK_TEST_PONYC")]
fn mistakes_are_shown_in_the_users_files() {
    let project = Project::real();
    for (file, mistake) in
        [("bad/main.pony", "if"), ("bad/main.pony", "missing()"), ("bad/shim.c", "")]
    {
        project.world.write(
            "bad/main.pony",
            format!("actor Main\n  new create(env: Env) => None\n{mistake}"),
        );
        project.world.write("bad/shim.c", if mistake.is_empty() { "\n\nnot C" } else { "" });
        let error = support::fails(&mut project.cover(&["bad"]));
        assert_says(&error, &["`bad` does not compile", &format!("/project/{file}:3:")]);
        assert!(!error.contains("Ponypack"), "{error}");
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn what_is_missing_is_named() {
    let project = Project::stand_in();
    assert_says(
        &support::fails(&mut project.cover(&["absent"])),
        &["there is no package `absent`"],
    );
    assert_says(
        &support::fails(&mut project.cover(&["shims", "--exclude", "shims"])),
        &["nothing is left to count"],
    );
    assert_says(
        &support::fails(project.cover(&["shims"]).env("TMPDIR", project.world.path("absent"))),
        &["absent`", "`TMPDIR`"],
    );
    assert_says(&World::shared().fails(["cover"]), &["the bundle has no `bin/ponyc`", "`--ponyc`"]);
}

#[test]
fn bad_flags_are_refused_before_anything_is_built() {
    let world = World::new();
    assert_says(&world.fails(["cover", "--release"]), &["optimised build", "`ifdef debug`"]);
    assert_says(&world.fails(["cover", "--ponyc-flag", "--pass=ir"]), &["cannot pass `--pass=ir`"]);
    assert_says(&world.fails(["cover", "--fail-under", "101"]), &["from 0 to 100"]);
    assert!(world.stored().is_empty());
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_temporary_folder_that_ponyc_would_drop_is_passed_over() {
    let project = Project::stand_in();
    support::ok(project.cover(&["shims"]).env("TMPDIR", &project.bundle));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn with_no_compiler_named_the_installed_one_is_used() {
    let project = Project::stand_in();
    let versions = project.world.path("../.local/lib/pony");
    fs::create_dir_all(&versions).unwrap();
    fs::rename(&project.bundle, versions.join("0.69.1")).unwrap();
    os::symlink(Path::new("0.69.1"), &versions.join("current")).unwrap();
    let outcome = project.world.ok(["cover", "shims", "--offline"]);
    assert_says(&outcome.stderr, &["using the installed", "0.69.1"]);
    assert_says(&project.world.fails(["cover", "shims", "--ponyc", "./absent"]), &["absent"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_signal_during_the_compile_leaves_no_temporary_folder() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    // A terminal signals the whole group, and `kill` one process.
    for (signal, whom) in [(2, "-"), (15, "")] {
        let project = Project::stand_in();
        let (world, slow) = (&project.world, "#!/bin/sh\necho >> started\nexec sleep 100\n");
        fs::write(project.bundle.join("bin/ponyc"), slow).unwrap();
        fs::create_dir(world.path("tmp")).unwrap();
        let mut command = project.cover(&["constructs"]);
        let mut cover = command.env("TMPDIR", world.path("tmp")).process_group(0).spawn().unwrap();
        support::wait_for(&world.path("started"));
        support::ok(
            Command::new("sh").args(["-c", &format!("kill -{signal} {whom}{}", cover.id())]),
        );
        assert_eq!(cover.wait().unwrap().signal(), Some(signal));
        assert_eq!(world.path("tmp").read_dir().unwrap().count(), 0);
        assert_eq!(world.read("started"), "\n");
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn a_bundle_that_ponyc_cannot_link_from_is_not_blamed_on_the_program() {
    let mut project = Project::stand_in();
    let moved = project.world.path("O'Brien");
    fs::rename(std::mem::replace(&mut project.bundle, moved), &project.bundle).unwrap();
    assert_says(&support::fails(&mut project.cover(&["shims"])), &["ponyc cannot link from"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn lcov_replaces_only_a_tracefile() {
    let project = Project::stand_in();
    let source = project.world.read("shims/main.pony");
    os::symlink("shims/main.pony".as_ref(), &project.world.path("link")).unwrap();
    let folder = if cfg!(target_os = "linux") { "/dev/shm".into() } else { std::env::temp_dir() };
    let in_memory = tempfile::NamedTempFile::new_in(folder).unwrap();
    fs::write(&in_memory, &source).unwrap();
    let in_memory = in_memory.path().to_str().unwrap();
    for place in ["shims/main.pony", "link", "shims", "new/", "-", in_memory] {
        let said = support::fails(&mut project.cover(&["shims", "--lcov", place]));
        assert_says(&said, &["is not a tracefile"]);
    }
    assert_eq!(project.world.read("shims/main.pony"), source);
    for _ in 0..2 {
        support::ok(&mut project.cover(&["constructs", "--lcov", "out.info"]));
    }
}
