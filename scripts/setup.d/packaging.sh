# shellcheck shell=bash
debian apache2-utils docker-registry minisign nix-bin
conda seaweedfs
conda actionlint
