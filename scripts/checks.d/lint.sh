# shellcheck shell=bash
cargo fmt --check
cargo clippy --locked --all-targets -- --deny warnings
shellcheck --external-sources .ci/run scripts/setup scripts/test scripts/*.d/*.sh
