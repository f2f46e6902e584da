//! Cross-compiles a Pony program for each target that has a libponyrt.

use super::pony::{CALLER, HELLO, SHIM, expect};
use super::probe::Bench;
use super::{Report, VerifyError};
use crate::bundle::Inventory;
use crate::ponyc::Summary;
use crate::project::Component;

pub(super) fn run(
    bench: &Bench<'_>,
    inventory: &Inventory,
    compiler: &Summary,
    report: &mut Report,
) -> Result<(), VerifyError> {
    for target in bench.bundle.platforms()?.into_iter().skip(1) {
        let name = &target.name;
        let runtime = format!("{}/libponyrt.a", bench.bundle.runtime_folder(target));
        if inventory.tree.file(&runtime).is_none() || !bench.bundle.has(Component::Sysroot) {
            report
                .skipped
                .push(format!("{name}: a Pony program, which needs its libponyrt and sysroot"));
            continue;
        }
        let (main, wanted) = if compiler.compiles_c {
            (CALLER, "a message starts at 0")
        } else {
            (HELLO, "hello from Pony")
        };
        bench.write("cross/main.pony", main)?;
        bench.write("cross/shim.c", SHIM)?;
        bench.tool(
            "ponyc",
            ["--debug", "--verbose=0", "--triple", name, "--output", "cross", "cross"],
        )?;
        let sysroot = bench.bundled_sysroot(target);
        let starter = match bench.starter(target, &sysroot, false) {
            Ok(starter) => starter,
            Err(reason) => {
                report.passed.push(format!("{name}: `ponyc --triple` links a program"));
                report.skipped.push(format!("{name}: running a Pony program, since {reason}"));
                continue;
            }
        };
        let words = [starter, vec![bench.work("cross/cross")]].concat();
        expect(&format!("the program for {name}"), bench.run(&words[0], &words[1..])?, wanted)?;
        report.passed.push(format!("{name}: `ponyc --triple` builds a program, which runs"));
    }
    Ok(())
}
