# shellcheck shell=bash
actionlint .github/workflows/*.yml
shellcheck scripts/action
