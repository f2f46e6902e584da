name: ponypack
description: Builds or pulls the pinned Pony toolchain, and puts it on PATH

inputs:
  ponyc:
    description: A version, a requirement, an archive or a built checkout. By default the manifest decides.
    default: ""
  targets:
    description: Further platforms to compile for, separated by spaces
    default: ""
  working-directory:
    description: Where to look for ponypack.toml
    default: .
  cache:
    description: A binary cache to ask before building
    default: ""
  trusted-key:
    description: The public key that signs the cache
    default: ""
  sign-key:
    description: The text of the secret key. With it, what was built is pushed to the cache.
    default: ""

outputs:
  bundle:
    description: The bundle's folder
    value: ${{ steps.toolchain.outputs.bundle }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find Cargo.* build.rs manifests recipes src -type f | LC_ALL=C sort | tr '\n' '\0' | xargs -0 cat | git hash-object --stdin)
        echo "key=ponypack-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-$hash" >> "$GITHUB_OUTPUT"

    - id: program
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/ponypack
        key: ${{ steps.source.outputs.key }}

    - if: steps.program.outputs.cache-hit != 'true'
      shell: bash
      # Not in the caller's checkout, whose rust-toolchain.toml would choose the compiler.
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path . --root "$RUNNER_TEMP/ponypack"

    # Inputs go through the environment, so that they stay text.
    - id: toolchain
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PONYC: ${{ inputs.ponyc }}
        INPUT_TARGETS: ${{ inputs.targets }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_TRUSTED_KEY: ${{ inputs.trusted-key }}
        INPUT_SIGN_KEY: ${{ inputs.sign-key }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action"
