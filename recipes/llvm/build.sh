# Builds, checks and installs LLVM. It may start again in a folder that it was stopped in.
# shellcheck shell=bash disable=SC2154,SC2034  # Variables are shared with the recipe and configure.sh.

# shellcheck source=recipes/llvm/configure.sh
source "$support/configure.sh"

lines() {
  mapfile -t "$1" < <(printf %s "$2")
}
lines given_options "$cmake_options"
lines check_targets "$check"
lines lit_folders "$lit"

options=()
if [[ $check$lit ]]; then
  # Clang's suite cannot be configured without its fuzzer's targets.
  options+=(-D{LLVM_INCLUDE_TESTS,CLANG_TOOL_CLANG_FUZZER_BUILD}"=ON" "-DLLVM_LIT_ARGS=-sv --no-progress-bar -j$jobs")
fi
for option in "${given_options[@]}"; do
  # The user's flags join ours, which keep paths and times out of the objects.
  case $option in
    -DCMAKE_C_FLAGS=* | -DCMAKE_C_FLAGS:*) c_flags+=" ${option#*=}" ;;
    -DCMAKE_CXX_FLAGS=* | -DCMAKE_CXX_FLAGS:*) cxx_flags+=" ${option#*=}" ;;
    *) options+=("$option") ;;
  esac
done
for folder in "${lit_folders[@]}"; do
  [[ -e $source/$folder ]] || fail "the source has no '$folder', which \`lit\` names"
done

slots=$jobs
if [[ ${workers:-} ]]; then
  # A worker knows the compiler by a name that holds its hash, and refuses any other.
  cc=$(echo "$tools"/seed-*-clang)
  cxx=$cc++
  export CCACHE_PREFIX=distcc DISTCC_DIR=$HOME
  unset CCACHE_DISABLE
  for worker in $workers; do
    slots=$((slots + ${worker##*/}))
  done
  options+=(-DLLVM_PARALLEL_{LINK,TABLEGEN}_JOBS="$jobs")
  export DISTCC_HOSTS="--localslots=$jobs --localslots_cpp=$jobs $workers localhost/$jobs"
fi

if [[ ! -e configured ]]; then
  rm -rf build
  configure_leanly build "${options[@]}"
  found=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' build/CMakeCache.txt)
  [[ ! $version || $found == "$version" ]] ||
    fail "the source is LLVM $found, not $version; set \`version\` under [llvm] in the manifest"
  touch configured
fi

export CCACHE_STATSLOG=$TMPDIR/compiles
: > "$CCACHE_STATSLOG"
TIMEFORMAT='%0R s of wall time, %0U s of user time, %0S s of system time'
time ninja -C build -j "$slots" distribution
echo "object cache $CCACHE_NAMESPACE: compiled $(grep -c '^cache_miss' "$CCACHE_STATSLOG"), reused $(grep -c '^direct_cache_hit' "$CCACHE_STATSLOG")"

# These come first, so that they can build further tools for lit.
[[ ! $check ]] || ninja -C build -j "$slots" -- "${check_targets[@]}"
if [[ $lit ]]; then
  ninja -C build -j "$slots" FileCheck count not split-file llvm-config
  python3 build/bin/llvm-lit -sv --no-progress-bar -j "$jobs" "${lit_folders[@]/#/$source/}"
fi

ninja -C build -j "$jobs" install-distribution-stripped > install.log || { cat install.log && false; }
# Its default for lit is a file of the build folder.
package=$out/lib/cmake/llvm/LLVMConfig.cmake
[[ ! -f $package ]] || sed -i '/^set(LLVM_DEFAULT_EXTERNAL_LIT /d' "$package"
[[ ! -f $llvm/LICENSE.TXT ]] || install -Dm644 "$llvm/LICENSE.TXT" "$out/share/licenses/llvm/LICENSE.TXT"
