//! Pony source. Probes keep each line in its place, and leave a program that still parses.

#![no_main]

use ponypack::cover::booleans::Declarations;
use ponypack::cover::conditions::Conditions;
use ponypack::cover::pony::{self, SyntaxError};
use ponypack::cover::probes::{self, Placer};

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let lines = |text: &[u8]| text.split(|byte| *byte == b'\n').count();
    match instrument(source) {
        Ok(edited) => {
            assert_eq!(lines(&edited), lines(source));
            if let Err(error) = pony::parse(&edited).and_then(|module| module.types) {
                // Probes are calls, which nest their arguments deeper.
                assert!(error.problem.contains("nested"), "{error}\n{}", edited.escape_ascii());
            }
        }
        Err(error) => assert!((1..=lines(source)).contains(&(error.line as usize))),
    }
});

fn instrument(source: &[u8]) -> Result<Vec<u8>, SyntaxError> {
    let module = pony::parse(source)?;
    let mut declarations = Declarations::default();
    module.signatures.iter().for_each(|signature| declarations.add(signature, false));
    let conditions = Conditions::new("x86_64-unknown-linux-gnu", ["extra"]);
    let mut placer = Placer::new(&declarations, &conditions);
    let (edits, formulas) = placer.place(module.types.as_ref().map_err(Clone::clone)?);
    let counters = vec![1; placer.probes()];
    formulas.resolve(|formula| formula.value(&counters));
    Ok(probes::apply(source, edits))
}
