//! The counters behind the probes: an IR module for the profiling runtime, and its profile.

use std::fmt::Write;

/// Declared in `probe.pony`.
const FUNCTION: &str = "ponypack_count";

/// LLVM wants a constant index for each increment, hence the switch. It becomes a jump table.
pub fn module(probes: usize) -> String {
    let (name_size, probes) = (FUNCTION.len(), probes.max(1));
    let (mut cases, mut blocks) = (String::new(), String::new());
    for probe in 0..probes {
        let _ = writeln!(cases, "    i32 {probe}, label %probe{probe}");
        let _ = writeln!(
            blocks,
            "probe{probe}:\n  call void @llvm.instrprof.increment(ptr @__profn_{FUNCTION}, i64 1, i32 {probes}, i32 {probe})\n  ret void"
        );
    }
    // ponyc passes no `-u`, so only this reference makes the linker take the runtime's start-up code.
    format!(
        "@__llvm_profile_runtime = external global i32
@ponypack_runtime = constant ptr @__llvm_profile_runtime
@__profn_{FUNCTION} = private constant [{name_size} x i8] c\"{FUNCTION}\"

define void @{FUNCTION}(i32 %probe) {{
  switch i32 %probe, label %unknown [
{cases}  ]
{blocks}unknown:
  ret void
}}
"
    )
}

/// Reads a profile in llvm-profdata's text form: a function's name, hash, number of counters and their values.
pub fn read(profile: &str, probes: usize) -> Option<Vec<u64>> {
    let record =
        profile.lines().filter(|line| !line.starts_with('#')).skip_while(|line| *line != FUNCTION);
    let counters: Vec<u64> =
        record.skip(3).take(probes).map_while(|line| line.parse().ok()).collect();
    (counters.len() == probes).then_some(counters)
}
