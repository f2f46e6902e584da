//! What ran how often, in Pony and C alike.

mod html;
mod lcov;
mod table;

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::path::PathBuf;

use serde::Serialize;

use super::CoverError;

/// `N` is a count, or before the run, the way to work it out.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Counts<N = u64> {
    /// Line numbers with their counts.
    pub lines: Vec<(u32, N)>,
    pub branches: Vec<Branch<N>>,
    pub functions: Vec<Function<N>>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Branch<N = u64> {
    pub line: u32,
    pub outcomes: Vec<(&'static str, N)>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Function<N = u64> {
    pub name: String,
    pub line: u32,
    pub calls: N,
    /// Part of a lambda or an object literal.
    pub is_literal: bool,
}

impl Branch {
    fn total(&self) -> u64 {
        self.outcomes.iter().map(|(_, count)| count).sum()
    }
}

impl<N> Default for Counts<N> {
    fn default() -> Self {
        Self { lines: Vec::new(), branches: Vec::new(), functions: Vec::new() }
    }
}

impl<N> Counts<N> {
    /// Sorts by line. A line that several statements start on counts as the busiest of them.
    pub fn resolve(self, value: impl Fn(N) -> u64) -> Counts {
        let mut lines = BTreeMap::new();
        for (line, count) in self.lines {
            let most = lines.entry(line).or_default();
            *most = value(count).max(*most);
        }
        let branch = |Branch { line, outcomes }| Branch {
            line,
            outcomes: outcomes.into_iter().map(|(label, count)| (label, value(count))).collect(),
        };
        let function = |Function { name, line, calls, is_literal }| Function {
            name,
            line,
            calls: value(calls),
            is_literal,
        };
        let branches: Vec<_> = self.branches.into_iter().map(branch).collect();
        // A `try` or an `iftype` may start a line in the middle of a statement.
        for branch in &branches {
            lines.entry(branch.line).or_insert(branch.total());
        }
        let mut counts = Counts {
            lines: lines.into_iter().collect(),
            branches,
            functions: self.functions.into_iter().map(function).collect(),
        };
        counts.branches.sort_by_key(|branch| branch.line);
        counts.functions.sort_by_key(|function| function.line);
        counts
    }
}

impl Counts {
    fn summary(&self) -> Summary {
        Summary {
            lines: self.lines.iter().map(|(_, count)| *count).collect(),
            branches: self
                .branches
                .iter()
                .flat_map(|branch| &branch.outcomes)
                .map(|(_, count)| *count)
                .collect(),
            functions: self.functions.iter().map(|function| function.calls).collect(),
        }
    }

    /// How often a line ran, if it holds code.
    pub fn line(&self, number: u32) -> Option<u64> {
        self.lines
            .binary_search_by_key(&number, |(line, _)| *line)
            .ok()
            .map(|index| self.lines[index].1)
    }
}

#[derive(Debug, Serialize)]
pub struct File {
    /// Short, for people.
    pub name: String,
    pub path: PathBuf,
    #[serde(skip)]
    pub text: Vec<u8>,
    pub summary: Summary,
    #[serde(flatten)]
    pub counts: Counts,
}

impl File {
    pub fn new(name: String, path: PathBuf, text: Vec<u8>, counts: Counts) -> Self {
        Self { name, path, text, summary: counts.summary(), counts }
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub title: String,
    pub summary: Summary,
    pub files: Vec<File>,
}

impl Report {
    pub fn new(title: String, mut files: Vec<File>) -> Self {
        files.retain(|file| file.summary.lines.total + file.summary.branches.total > 0);
        files.sort_by(|first, second| first.name.cmp(&second.name));
        let sum = |part: fn(&Summary) -> Ratio| files.iter().map(|file| part(&file.summary)).sum();
        let summary = Summary {
            lines: sum(|file| file.lines),
            branches: sum(|file| file.branches),
            functions: sum(|file| file.functions),
        };
        Self { title, summary, files }
    }

    /// Fails unless at least `wanted` percent of the lines ran.
    pub fn require(&self, wanted: f64) -> Result<(), CoverError> {
        let Ratio { hit, total } = self.summary.lines;
        if hit as f64 * 100.0 / total as f64 >= wanted {
            Ok(())
        } else {
            Err(CoverError::UnderThreshold { hit, total, wanted })
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Summary {
    pub lines: Ratio,
    pub branches: Ratio,
    pub functions: Ratio,
}

impl Summary {
    fn columns(self) -> [Ratio; 3] {
        [self.lines, self.branches, self.functions]
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Ratio {
    pub hit: usize,
    pub total: usize,
}

impl Ratio {
    /// Rounded down, so that 100.0% means all.
    fn percent(self) -> String {
        (self.hit * 1000)
            .checked_div(self.total)
            .map_or("-".into(), |tenths| format!("{}.{}%", tenths / 10, tenths % 10))
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.hit, self.total)
    }
}

impl Sum for Ratio {
    fn sum<I: Iterator<Item = Self>>(ratios: I) -> Self {
        ratios.fold(Self::default(), |sum, next| Self {
            hit: sum.hit + next.hit,
            total: sum.total + next.total,
        })
    }
}

impl FromIterator<u64> for Ratio {
    fn from_iter<I: IntoIterator<Item = u64>>(counts: I) -> Self {
        counts.into_iter().map(|count| Self { hit: usize::from(count > 0), total: 1 }).sum()
    }
}
