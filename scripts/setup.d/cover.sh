# shellcheck shell=bash
debian chromium lcov
inputs --manifest examples/own-recipe fetch > /dev/null
if [[ ${PONYPACK_TEST_PONYC:-} ]]; then
  inputs fetch --ponyc "$PONYPACK_TEST_PONYC" > /dev/null
fi
