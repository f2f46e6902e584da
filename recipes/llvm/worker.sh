#!/bin/sh
# Serves compiles to `ponypack build --worker`. The arguments are distccd's.
set -eu
bin=$(dirname "$(readlink -f "$0")")
export DISTCCD_PATH="$bin" DISTCC_CMDLIST="$bin/../share/distcc/compilers"
# Only the compilers on that list are run. The last option spares distccd its search for another
# list in /usr/lib, which it would not consult anyway.
exec "$bin/distccd" --daemon --no-detach --log-stderr --enable-tcp-insecure "$@"
