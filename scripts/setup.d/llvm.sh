# shellcheck shell=bash disable=SC2154
inputs fetch --from-source > /dev/null
inputs build llvm-worker --out-link "$tools/llvm-worker" > /dev/null
