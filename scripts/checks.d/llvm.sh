# shellcheck shell=bash
shellcheck --external-sources recipes/llvm/*.sh benches/llvm-build/*.sh
