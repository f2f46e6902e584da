//! Tests of the program as users run it. All traffic stays on loopback.

mod support;

mod action;
mod archive;
mod bundle;
mod cache;
mod cover;
mod docs;
mod examples;
mod fetch;
mod flake;
mod from_source;
mod git;
mod limits;
mod llvm;
mod lock;
mod long;
mod machines;
mod manifest;
mod pack;
mod platforms;
mod ponyc;
mod prefix;
mod registries;
mod sandbox;
mod slips;
mod soak;
mod store;
mod typing;
mod unpack;
