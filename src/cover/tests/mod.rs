//! What can be checked without a toolchain. `tests/` runs instrumented programs.

mod packages;
mod placing;
mod reports;
