# shellcheck shell=bash
shellcheck examples/*/*.sh tests/fixtures/cover/stand-in-ponyc
