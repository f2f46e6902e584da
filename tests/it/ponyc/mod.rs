//! The compiler in a bundle, and what a ponyc checkout is given.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod bundling;
mod cached;
mod forms;
mod launcher;
mod libs;
mod real;
mod releases;
mod shell;
mod stand_in;

/// With no sysroot to choose, planning a bundle downloads nothing but the compiler.
const BARE: &str = "[bundle]\ncomponents = []\n";
