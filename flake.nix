{
  description = "A hermetic packager for the toolchain of ponyc, the Pony compiler";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixpkgs-unstable";

  outputs =
    { self, nixpkgs }:
    let
      inherit (nixpkgs) lib;
      crate = (builtins.fromTOML (builtins.readFile ./Cargo.toml)).package;
      systems = [
        "x86_64-linux"
        "aarch64-linux"
        "aarch64-darwin"
      ];
      forEachSystem = make: lib.genAttrs systems (system: make system nixpkgs.legacyPackages.${system});
    in
    {
      packages = forEachSystem (
        system: pkgs: {
          default = pkgs.rustPlatform.buildRustPackage {
            pname = crate.name;
            inherit (crate) version;
            src = self;
            cargoLock.lockFile = ./Cargo.lock;
            # The other tests start sandboxes and servers, which a Nix build may not.
            cargoTestFlags = [ "--lib" ];
            meta = {
              inherit (crate) description;
              license = lib.licenses.bsd2;
              mainProgram = crate.name;
              platforms = systems;
            };
          };
        }
      );

      apps = forEachSystem (
        system: pkgs: {
          default = {
            type = "app";
            program = "${self.packages.${system}.default}/bin/${crate.name}";
            meta = { inherit (crate) description; };
          };
        }
      );

      devShells = forEachSystem (
        system: pkgs: {
          default = pkgs.mkShell {
            inputsFrom = [ self.packages.${system}.default ];
            packages = [
              pkgs.actionlint
              pkgs.clippy
              pkgs.minisign
              pkgs.rustfmt
              pkgs.shellcheck
              pkgs.unzip
              pkgs.zstd
            ];
          };
        }
      );

      checks = forEachSystem (
        system: pkgs:
        let
          package = self.packages.${system}.default;
        in
        {
          inherit package;

          formatting =
            pkgs.runCommand "${crate.name}-formatting"
              {
                nativeBuildInputs = [
                  pkgs.cargo
                  pkgs.rustfmt
                ];
              }
              ''
                cd ${self}
                HOME=$TMPDIR cargo fmt --check
                touch $out
              '';

          keys = pkgs.runCommand "${crate.name}-keys" { nativeBuildInputs = [ pkgs.minisign ]; } ''
            PONYPACK_HOME=$PWD/home ${package}/bin/${crate.name} key generate check.key
            minisign -S -s check.key -m check.key.pub
            minisign -V -p check.key.pub -m check.key.pub
            touch $out
          '';
        }
      );
    };
}
