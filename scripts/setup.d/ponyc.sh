# shellcheck shell=bash
debian fish g++ zlib1g-dev
inputs fetch --dev > /dev/null

# What a bundle takes only once it has a compiler.
mkdir -p "${tools:?}/ponyc"
cat > "$tools/ponyc/ponypack.toml" << 'END'
[recipe.for-a-compiler]
copy = [
  { from = "patchelf", to = "patchelf" },
  { from = "conda-carried", to = "carried" },
  { from = "ponyc-system", each = "glibc_versions", with = { glibc = "{{ item }}" }, to = "{{ item }}" },
]
END
inputs --manifest "$tools/ponyc" fetch > /dev/null
