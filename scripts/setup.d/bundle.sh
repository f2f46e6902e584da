# shellcheck shell=bash
debian bzip2 git libarchive-tools openssl python3 shellcheck strace unzip xz-utils zip zstd
inputs fetch > /dev/null
