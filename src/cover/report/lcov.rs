//! lcov's tracefile format: written for the user, and read from llvm-cov.

use std::fmt::{self, Write};
use std::path::PathBuf;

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

fn record(File { path, summary, counts, .. }: &File, text: &mut String) -> fmt::Result {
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
            let was_reached =
                outcomes.iter().any(|(_, count)| *count > 0) || counts.line(*line) != Some(0);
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

/// Reads what `llvm-cov export` writes, where branches come as pairs of true and false.
pub fn read(text: &str) -> Option<Vec<(PathBuf, Counts)>> {
    let mut files = Vec::new();
    for (key, value) in text.lines().filter_map(|line| line.split_once(':')) {
        if key == "SF" {
            files.push((value.into(), Counts::default()));
        }
        let (Some((_, counts)), Some((first, rest))) = (files.last_mut(), value.split_once(','))
        else {
            continue;
        };
        match key {
            "DA" => counts.lines.push((first.parse().ok()?, rest.parse().ok()?)),
            "FN" => counts.functions.push(Function {
                name: rest.into(),
                line: first.parse().ok()?,
                calls: 0,
            }),
            "FNDA" => {
                counts.functions.iter_mut().find(|function| function.name == rest)?.calls =
                    first.parse().ok()?
            }
            "BRDA" => {
                let count = rest.rsplit(',').next()?.replace('-', "0").parse().ok()?;
                match counts.branches.last_mut().filter(|branch| branch.outcomes.len() == 1) {
                    Some(branch) => branch.outcomes.push(("false", count)),
                    None => counts.branches.push(Branch {
                        line: first.parse().ok()?,
                        outcomes: vec![("true", count)],
                    }),
                }
            }
            _ => {}
        }
    }
    Some(files)
}
