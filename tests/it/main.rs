//! Tests of the program as users run it. All traffic stays on loopback.

mod support;

mod bundle;
mod cache;
mod cover;
mod examples;
mod flake;
mod pack;
