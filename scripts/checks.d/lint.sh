# shellcheck shell=bash
cargo fmt --check
cargo clippy --locked --all-targets -- --deny warnings
shellcheck --external-sources .ci/run scripts/bench scripts/setup scripts/test scripts/*.d/*.sh
