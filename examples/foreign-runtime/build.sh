#!/bin/sh
# Makes build/libguests.a from two foreign objects, and links the C host to it.
set -eu
cd "$(dirname "$0")"
mkdir -p build

guest() {
  clang -c -fPIC -DNAME="\"$1\"" -DSTATUS="$2" stand-in.c -o "build/$1.o"
  # Only the symbol table changes: the entry gets a name of its own, and all else becomes local.
  llvm-objcopy --redefine-sym "main=$1_main" "build/$1.o"
  llvm-objcopy --keep-global-symbol "$1_main" "build/$1.o"
}
guest first 0
guest second 7
llvm-ar rcs build/libguests.a build/first.o build/second.o

clang c-host.c pony-host/bridge.c -Lbuild -lguests -o build/c-host
