# shellcheck shell=bash
debian libc6-arm64-cross qemu-user wine wine64
inputs fetch --target={x86_64,aarch64}-linux-musl --target={aarch64,riscv64}-linux-gnu --target=armv7-linux-gnueabihf > /dev/null
inputs fetch --host aarch64-linux-gnu > /dev/null
inputs fetch --dev --target aarch64-linux-gnu > /dev/null

# With no tools asked for, no channel is asked whether it has them.
kits=$PONYPACK_TEST_INPUTS/tools/kits
mkdir -p "$kits"
printf '[bundle]\ncomponents = []\n' > "$kits/ponypack.toml"
rm -f "$kits/ponypack.lock"
for host in aarch64-macos x86_64-windows-msvc x86_64-freebsd; do
  inputs --manifest "$kits" fetch --host "$host" > /dev/null
done
