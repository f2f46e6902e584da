{
  description = "Stands in for nixpkgs, so that ponypack's flake can be evaluated offline";

  outputs =
    { self }:
    let
      lib = {
        genAttrs =
          names: value:
          builtins.listToAttrs (map (name: { inherit name; value = value name; }) names);
        licenses.bsd2 = "BSD-2-Clause";
      };
      packagesFor =
        system:
        let
          # Never built. Every argument is evaluated, so that a mistake in one shows.
          make =
            name: arguments:
            derivation {
              inherit name system;
              builder = "/stand-in";
              arguments = builtins.toJSON arguments;
            };
          tools = [ "actionlint" "cargo" "clippy" "minisign" "rustfmt" "shellcheck" "unzip" "zstd" ];
        in
        lib.genAttrs tools (name: make name { })
        // {
          rustPlatform.buildRustPackage = arguments: make "${arguments.pname}-${arguments.version}" arguments;
          mkShell = make "shell";
          runCommand = name: arguments: script: make name (arguments // { inherit script; });
        };
    in
    {
      inherit lib;
      legacyPackages = lib.genAttrs [ "x86_64-linux" "aarch64-linux" "aarch64-darwin" ] packagesFor;
    };
}
