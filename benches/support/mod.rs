//! What the benchmarks share: the tests' worlds and servers, timing, and peers.

#![allow(dead_code, unused_imports, reason = "each benchmark uses a part")]

mod pixi;
#[path = "../../tests/it/support/mod.rs"]
mod tests;
mod timing;

pub use pixi::*;
pub use tests::*;
pub use timing::*;
