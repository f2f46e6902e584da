//! Uses the bundle's compiler as a Pony programmer would.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use super::probe::Bench;
use super::{Report, VerifyError};
use crate::bundle::Inventory;
use crate::platform::dropped_character;
use crate::ponyc::Summary;
use crate::project::Component;

pub(super) const HELLO: &str = include_str!("../../recipes/probes/hello.pony");
pub(super) const SHIM: &str = include_str!("../../recipes/probes/shim.c");
pub(super) const CALLER: &str = include_str!("../../recipes/probes/caller.pony");
const COUNTED: &str = "void probe(void) {}\n";
const COUNTED_USES: &str = "use \"path:.\"\nuse \"lib:counted\"\nuse \"lib:clang_rt.profile\"\n";

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(60);
const MESSAGE_LIMIT: u64 = 1 << 20;

/// `in_store` says that the bundle is not yet where it will be used.
pub(super) fn run(
    bench: &Bench<'_>,
    inventory: &Inventory,
    compiler: &Summary,
    in_store: bool,
    report: &mut Report,
) -> Result<(), VerifyError> {
    let has = |path: &str| inventory.tree.file(path).is_some();
    let glibc = compiler.libc.and_then(crate::ponyc::Libc::glibc);
    if bench.is_confined() && glibc.is_none() {
        report.skipped.push(
            "the Pony probes, which need the host's C library; `ponypack verify` runs them".into(),
        );
        return Ok(());
    }
    expect("`ponyc --version`", bench.tool("ponyc", ["--version"])?, &compiler.version)?;
    for tool in ["pony-lint", "pony-doc"].into_iter().filter(|tool| has(&format!("bin/{tool}"))) {
        bench.tool(tool, ["--help"])?;
        report.passed.push(format!("{tool} starts"));
    }
    if has("bin/pony-lsp") {
        shake_hands(bench)?;
        report.passed.push("pony-lsp answers `initialize`".into());
    }

    if let Some(character) = dropped_character(&bench.real_path()) {
        let reason = format!("ponyc leaves a path with {character:?} out of its link line");
        if !in_store {
            return Err(VerifyError::Probe {
                what: reason,
                output: "move the bundle to a path without it".into(),
            });
        }
        report.skipped.push(format!("the Pony programs, since {reason}"));
        return Ok(());
    } else if bench.is_confined() && compiler.sysroot.is_none() {
        report.skipped.push(
            "the Pony programs, which link against the host; `ponypack verify` runs them".into(),
        );
        return Ok(());
    }
    // A confined probe may see that the host has a C library, and yet not be allowed to read it.
    let sysroot = bench.path(&format!("sysroot/{}", bench.bundle.host));
    let flags =
        Vec::from_iter(bench.is_confined().then(|| format!("--sysroot={}", sysroot.display())));
    let build_and_run = |name: &str, main: &str| {
        bench.write(&format!("{name}/main.pony"), main)?;
        let arguments = ["--debug", "--verbose=0", "--output", name, name];
        bench.tool("ponyc", flags.iter().map(String::as_str).chain(arguments))?;
        bench.run(&bench.work(&format!("{name}/{name}")), [""; 0])
    };
    expect("hello world", build_and_run("hello", HELLO)?, "hello from Pony")?;
    report.passed.push(format!("ponyc {} builds hello world, which runs", compiler.version));

    if compiler.compiles_c {
        bench.write("shim/shim.c", SHIM)?;
        expect(
            "the program with a C shim",
            build_and_run("shim", CALLER)?,
            "a message starts at 0",
        )?;
        report.passed.push("a C shim includes <stddef.h>, <stdio.h> and <pony.h>, and runs".into());
    } else {
        report.skipped.push("the C shim, since this ponyc compiles no C".into());
    }

    super::cross::run(bench, inventory, compiler, report)?;

    if !(bench.bundle.has(Component::Clang) && bench.bundle.has(Component::LlvmTools)) {
        report
            .skipped
            .push("the Pony profile, which needs the components `clang` and `llvm-tools`".into());
        return Ok(());
    }
    bench.write("counted.c", COUNTED)?;
    bench.write("profile/main.pony", "")?;
    bench.tool(
        "clang",
        ["-fprofile-instr-generate=pony.profraw", "-fcoverage-mapping", "-fPIC", "-c", "counted.c"],
    )?;
    bench.tool("llvm-ar", ["rcs", "profile/libcounted.a", "counted.o"])?;
    build_and_run("profile", &format!("{COUNTED_USES}{CALLER}"))?;
    bench.tool("llvm-profdata", ["merge", "pony.profraw", "-o", "pony.profdata"])?;
    let lcov = bench.tool(
        "llvm-cov",
        ["export", "--format=lcov", "--instr-profile=pony.profdata", "profile/profile"],
    )?;
    expect("llvm-cov", lcov, "FNDA:1,probe")?;
    report
        .passed
        .push("a Pony program links `lib:clang_rt.profile`, and llvm-cov reads its profile".into());
    Ok(())
}

pub(super) fn expect(subject: &str, output: String, wanted: &str) -> Result<(), VerifyError> {
    if output.contains(wanted) {
        return Ok(());
    }
    Err(VerifyError::Probe { what: format!("{subject} does not print `{wanted}`"), output })
}

fn shake_hands(bench: &Bench<'_>) -> Result<(), VerifyError> {
    let mut server = bench.spawn(&bench.path("bin/pony-lsp"), |command| {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    })?;
    let (mut requests, answers) =
        server.stdin.take().zip(server.stdout.take()).expect("both are piped");
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(first_answer(&mut BufReader::new(answers))));
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": { "processId": null, "rootUri": null, "capabilities": {} } }).to_string();
    let answer = write!(requests, "Content-Length: {}\r\n\r\n{request}", request.len())
        .and_then(|()| receiver.recv_timeout(HANDSHAKE_LIMIT).map_err(io::Error::other)?);
    server.kill()?;
    server.wait()?;
    let output = match answer {
        Ok(answer) if answer["result"]["capabilities"].is_object() => return Ok(()),
        Ok(answer) => answer.to_string(),
        Err(error) => error.to_string(),
    };
    Err(VerifyError::Probe { what: "pony-lsp does not answer `initialize`".into(), output })
}

/// Passes over the notifications and requests that a server may send first.
fn first_answer(stream: &mut impl BufRead) -> io::Result<Value> {
    loop {
        let headers = stream
            .by_ref()
            .take(MESSAGE_LIMIT)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let length = headers
            .filter_map(|line| line.strip_prefix("Content-Length:")?.trim().parse::<u64>().ok())
            .last();
        let length = length.ok_or_else(|| io::Error::other("it ended, or sent no message"))?;
        let message: Value =
            serde_json::from_reader(stream.by_ref().take(length.min(MESSAGE_LIMIT)))?;
        if message.get("method").is_none() {
            return Ok(message);
        }
    }
}
