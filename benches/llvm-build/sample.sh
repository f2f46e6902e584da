# Stands in for the recipe's build.sh: configures LLVM both ways, then times a sample of each.
# shellcheck shell=bash disable=SC2154  # The recipe sets the lower-case variables.

# shellcheck source=recipes/llvm/configure.sh
source "$support/configure.sh"
configure_plainly plain
# Under the name that the recipe uses, so that the object cache can supply the generators.
configure_leanly build
ninja -C build -j "$jobs" llvm-min-tblgen llvm-tblgen clang-tblgen
ln -sf "$PWD"/build/bin/*-tblgen plain/bin

# An empty cache: our side pays for filling it, and gains nothing.
CCACHE_DIR=$(mktemp -d) python3 "$support/sample.py" "$(< "$support/request.json")" > "$out/timings.json"
