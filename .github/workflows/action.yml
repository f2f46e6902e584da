name: action

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  use:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - id: toolchain
        uses: ./
      - run: ponypack verify "$BUNDLE"
        env:
          BUNDLE: ${{ steps.toolchain.outputs.bundle }}
