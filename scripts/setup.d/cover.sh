# shellcheck shell=bash
debian chromium lcov
inputs --manifest examples/own-recipe fetch > /dev/null
