//! A hermetic packager for the toolchain of ponyc, the Pony compiler.
//!
//! Data flows one way: a manifest, a lock and recipes give a plan; the plan is realised in the
//! store; a bundle from the store is verified, then installed or packed.

pub mod blocks;
pub mod bundle;
pub mod cache;
pub mod checkpoint;
pub mod cli;
pub mod cover;
pub mod doctor;
pub mod events;
pub mod execute;
pub mod fetch;
pub mod from_source;
pub mod git;
pub mod libs;
pub mod lock;
pub mod net;
pub mod os;
pub mod pack;
pub mod parallel;
pub mod patch;
pub mod plan;
pub mod platform;
pub mod ponyc;
pub mod prefix;
pub mod project;
pub mod repair;
pub mod sandbox;
pub mod scratch;
pub mod session;
pub mod shell;
pub mod signing;
pub mod store;
pub mod tree;
pub mod unpack;
pub mod verify;
