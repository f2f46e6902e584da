//! lcov's tracefile format.

use std::fmt::{self, Write};

use super::{Branch, Counts, File, Function, Report};

impl Report {
    pub fn lcov(&self) -> String {
        let mut text = String::new();
        self.files
            .iter()
            .try_for_each(|file| record(file, &mut text))
            .expect("a string takes any text");
        text
    }
}

/// lcov 2 takes a function to reach as far as the next one, and refuses an uncalled one that holds a line that ran.
fn flat_functions(counts: &Counts) -> Vec<Function> {
    let methods: Vec<_> = counts.functions.iter().filter(|function| !function.is_literal).collect();
    let mut flat = Vec::new();
    for (index, &method) in methods.iter().enumerate() {
        flat.push(method.clone());
        let end = methods.get(index + 1).map_or(u32::MAX, |next| next.line);
        let later = &counts.lines[counts.lines.partition_point(|(line, _)| *line <= method.line)..];
        let ran = later.iter().take_while(|(line, _)| *line < end).find(|(_, count)| *count > 0);
        if let (0, Some(&(line, calls))) = (method.calls, ran) {
            flat.push(Function {
                name: format!("initialiser@{line}"),
                line,
                calls,
                is_literal: false,
            });
        }
    }
    flat
}

/// lcov 2 also refuses a line with branches unless it ran just when one of them was taken.
fn consistent_branches(counts: &Counts) -> Vec<Branch> {
    let mut branches = counts.branches.clone();
    for branch in branches.iter_mut().filter(|branch| branch.total() > 0) {
        // The guard of a case that was never taken.
        let earlier =
            &counts.lines[..counts.lines.partition_point(|(line, _)| *line <= branch.line)];
        branch.line =
            earlier.iter().rfind(|(_, count)| *count > 0).map_or(branch.line, |(line, _)| *line);
    }
    branches.sort_by_key(|branch| branch.line);
    let complete = |on_one_line: &[Branch]| {
        // An empty loop, a `match` that nothing fits, or a condition that raised an error.
        let line = on_one_line[0].line;
        let count = counts
            .line(line)
            .filter(|count| *count > 0 && on_one_line.iter().all(|branch| branch.total() == 0));
        [
            on_one_line,
            count.map(|count| Branch { line, outcomes: vec![("other", count)] }).as_slice(),
        ]
        .concat()
    };
    branches.chunk_by(|first, second| first.line == second.line).flat_map(complete).collect()
}

fn record(File { path, counts, .. }: &File, text: &mut String) -> fmt::Result {
    let counts = Counts {
        lines: counts.lines.clone(),
        branches: consistent_branches(counts),
        functions: flat_functions(counts),
    };
    let summary = counts.summary();
    writeln!(text, "TN:\nSF:{}", path.display())?;
    for Function { name, line, .. } in &counts.functions {
        writeln!(text, "FN:{line},{name}")?;
    }
    for Function { name, calls, .. } in &counts.functions {
        writeln!(text, "FNDA:{calls},{name}")?;
    }
    writeln!(text, "FNF:{}\nFNH:{}", summary.functions.total, summary.functions.hit)?;
    for on_one_line in counts.branches.chunk_by(|first, second| first.line == second.line) {
        for (block, Branch { line, outcomes }) in on_one_line.iter().enumerate() {
            let was_reached = counts.line(*line) != Some(0);
            for (index, (_, count)) in outcomes.iter().enumerate() {
                writeln!(
                    text,
                    "BRDA:{line},{block},{index},{}",
                    if was_reached { count.to_string() } else { "-".into() }
                )?;
            }
        }
    }
    writeln!(text, "BRF:{}\nBRH:{}", summary.branches.total, summary.branches.hit)?;
    for (line, count) in &counts.lines {
        writeln!(text, "DA:{line},{count}")?;
    }
    writeln!(text, "LF:{}\nLH:{}\nend_of_record", summary.lines.total, summary.lines.hit)
}
