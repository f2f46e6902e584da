name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Every test. Debian's packages are among the inputs, and namespaces need a privileged container.
  linux:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add clippy rustfmt
      - run: scripts/test

  native:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --profile minimal --no-self-update "$RUSTUP_TOOLCHAIN"
      - run: cargo test --locked --lib
      - run: cargo install --locked --debug --path .
      - run: ponypack doctor
      - name: Build, verify, pack and install a bundle with the latest compiler
        run: |
          ponypack build --ponyc latest
          ponypack verify result
          ponypack pack --bundle result --out "$RUNNER_TEMP/dist" --format zip
          ponypack install --prefix "$RUNNER_TEMP/prefix" --archive "$RUNNER_TEMP"/dist/*.zip
          programs=("$RUNNER_TEMP"/prefix/bin/ponyc*)
          "${programs[0]}" --version
