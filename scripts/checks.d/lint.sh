# shellcheck shell=bash
cargo fmt --all --check
# Without its default feature, fuzz/ does not compile libFuzzer.
cargo clippy --locked --workspace --no-default-features --all-targets -- --deny warnings
shellcheck --external-sources .ci/run scripts/bench scripts/fuzz scripts/setup scripts/test scripts/*.d/*.sh fuzz/{instrument,seed}
