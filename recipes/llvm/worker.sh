#!/bin/sh
# Serves compiles to `ponypack build --worker`. The arguments are distccd's.
set -eu
bin=$(dirname "$(readlink -f "$0")")
DISTCC_CMDLIST=$(mktemp)
export DISTCC_CMDLIST
printf '%s\n' "$bin"/seed-* > "$DISTCC_CMDLIST"
# Started by root, distccd reads it as another user.
chmod a+r "$DISTCC_CMDLIST"
exec "$bin/distccd" --daemon --no-detach --log-stderr "$@"
