# shellcheck shell=bash
inputs fetch --from-source > /dev/null
inputs build llvm-worker --out-link "$tools/llvm-worker" > /dev/null
