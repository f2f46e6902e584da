# How LLVM is configured. The benchmark reads this too, so that it measures the real settings.
# shellcheck shell=bash disable=SC2154  # The recipe sets the lower-case variables.

fail() {
  echo "error: $*" >&2
  exit 1
}

[[ $root != *[!A-Za-z0-9_./+-]* ]] ||
  fail "LLVM cannot be built under '$root'; allow user namespaces, or set PONYPACK_HOME to a plain ASCII path without spaces"

# LLVM is the source's root, with the other projects in tools/, or else they stand side by side.
llvm=$source
[[ -f $llvm/CMakeLists.txt ]] || llvm=$source/llvm
[[ -f $llvm/CMakeLists.txt ]] || fail "the source has neither CMakeLists.txt nor llvm/CMakeLists.txt"
projects=
for project in lld clang; do
  [[ ! -f $source/$project/CMakeLists.txt ]] || projects+=${projects:+;}$project
done

tools=$root/tools/bin
cc=$tools/clang-22
cxx=$tools/clang++-22
c_flags="--no-default-config -ffile-prefix-map=$source/= -ffile-prefix-map=$root/work/="
cxx_flags="$c_flags -Xclang -fno-pch-timestamp"

export CCACHE_DIR=${cache:-$TMPDIR} CCACHE_DEPEND=1
# The cache's folder is already particular to the tools. Every file's time is fixed, and nothing
# edits a file during its compile.
export CCACHE_COMPILERCHECK=none
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime,locale
[[ ${cache:-} ]] || export CCACHE_DISABLE=1

# ccache knows the headers that a compile read, but would miss a new one that hides one of them.
# So every header that shares its name with another, or could with a generated one, is in all keys.
CCACHE_NAMESPACE=$(
  cd "$root" || exit
  unread=(-regex 'in/source/\(.*/\)?\(test\|unittests\|docs\|compiler-rt\|libc\)' -prune -o)
  find -H in/source tools/lib/{clang,gcc} "tools/$conda_triple/sysroot/usr/include" "${unread[@]}" \
    -regex '.*\.\(h\|def\|inc\)' -printf '%p %f\n' | sort -k2 -k1 > "$TMPDIR/headers"
  # zlib's, and those of C++, which have no suffix. Clang's lib/Headers is shipped, not searched.
  others=$(find -H in/zlib/include tools/lib/gcc/*/*/include/c++ -maxdepth 1 -type f -printf '\\|%f')
  {
    uniq -f1 -D "$TMPDIR/headers"
    sed -n '/\.inc$/p' "$TMPDIR/headers"
    find -H in/source "${unread[@]}" -path '*/lib/Headers' -prune -o \
      ! -type d -regex ".*/\(${others:2}\)" -print | sort
  } | b2sum --length 128
)
export CCACHE_NAMESPACE=${CCACHE_NAMESPACE%% *}

# Configures the folder $1 as ponyc's lib/CMakeLists.txt does, with the pinned compiler.
configure_plainly() {
  cmake -G Ninja -S "$llvm" -B "$1" -Wno-dev \
    -DCMAKE_BUILD_TYPE=Release \
    -DLLVM_ENABLE_PROJECTS="$projects" \
    -DLLVM_TARGETS_TO_BUILD="$backends" \
    -DLLVM_ENABLE_ZLIB=FORCE_ON \
    -DLLVM_ENABLE_{BINDINGS,OCAMLDOC,PLUGINS,WARNINGS,Z3_SOLVER,ZSTD,LIBXML2}=OFF \
    -DLLVM_INCLUDE_{BENCHMARKS,TESTS}=OFF \
    -DLLVM_TOOL_REMARKS_SHLIB_BUILD=OFF \
    -DCLANG_{BUILD_TOOLS,ENABLE_STATIC_ANALYZER,TOOL_CLANG_FUZZER_BUILD}=OFF \
    -DCMAKE_INSTALL_PREFIX="$out" \
    -DCMAKE_{C,ASM}_COMPILER="$cc" -DCMAKE_CXX_COMPILER="$cxx" \
    -DCMAKE_AR="$tools/llvm-ar" -DCMAKE_RANLIB="$tools/llvm-ranlib" \
    -DCMAKE_NM="$tools/llvm-nm" -DCMAKE_STRIP="$tools/llvm-strip" \
    -DCMAKE_SYSROOT="$root/tools/$conda_triple/sysroot" \
    -DCMAKE_C_FLAGS="$c_flags" -DCMAKE_CXX_FLAGS="$cxx_flags" \
    -DCMAKE_{EXE,SHARED,MODULE}_LINKER_FLAGS="-fuse-ld=lld -static-libstdc++ -static-libgcc" \
    -DZLIB_INCLUDE_DIR="$zlib/include" -DZLIB_LIBRARY="$zlib/lib/libz.a" \
    -DLLVM_HOST_TRIPLE="$triple" \
    -DLLVM_{APPEND_VC_REV,ENABLE_LIBEDIT,ENABLE_LIBPFM}=OFF \
    "${@:2}"
}

# Configures the folder $1 so that its `distribution` target builds $parts and nothing else.
configure_leanly() {
  local wanted libraries precompile=$support/precompiled-headers.cmake
  read -ra wanted <<< "$parts"
  # A worker is sent preprocessed text, which a precompiled header cannot be part of.
  [[ ! ${workers:-} ]] || precompile=
  configure_plainly "$1" \
    -DCMAKE_{C,CXX}_COMPILER_LAUNCHER="$tools/bash;$support/compile.sh" \
    ${precompile:+"-DCMAKE_PROJECT_LLVM_INCLUDE=$precompile"} \
    -D{CLANG_BUILD_TOOLS,LLVM_TOOL_LLVM_DRIVER_BUILD}=ON \
    -D{LLVM_INCLUDE_EXAMPLES,LLVM_INCLUDE_DOCS,CLANG_INCLUDE_DOCS}=OFF \
    -DLLVM_DISTRIBUTION_COMPONENTS="${parts// /;}" \
    -DCMAKE_SKIP_INSTALL_RULES=ON \
    "${@:2}"

  # The CMake packages must hold every library that a part links, and only Ninja knows which.
  libraries=$(ninja -C "$1" -t inputs "${wanted[@]}" | sed -n 's|^lib/lib\(.*\)\.a$|\1|p')
  cmake "$1" -Wno-dev -DCMAKE_SKIP_INSTALL_RULES=OFF \
    -DLLVM_DISTRIBUTION_COMPONENTS="${parts// /;};${libraries//$'\n'/;}"
}
