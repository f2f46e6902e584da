//! Reads Pony source, as far as placing probes needs: control flow exactly, types hardly at all.

mod expression;
mod lex;
mod parse;
pub mod syntax;

pub use parse::parse;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct SyntaxError {
    pub line: u32,
    pub problem: String,
}

/// A Pony string literal that stands for `text`.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
