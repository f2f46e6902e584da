# shellcheck shell=bash
shellcheck scripts/check-other-systems
scripts/check-other-systems
