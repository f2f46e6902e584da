//! A small bundle that needs no real input, for tests of what is done with bundles.

use std::process::Command;

use ponypack::platform::Platform;

use super::World;

/// Its `bin/ponyc` prints `compiler`. With none, the bundle has no compiler.
pub fn stand_in_manifest(compiler: Option<&str>) -> String {
    let program = compiler
        .map(|word| format!(r##""bin/ponyc" = "#!/bin/sh\necho {word}\n""##))
        .unwrap_or_default();
    let files = Platform::named("x86_64-linux-gnu").unwrap().runtime_files.iter();
    let runtime = Vec::from_iter(files.map(|file| format!(r#""lib/x86-64/{file}" = "!<arch>\n""#)))
        .join("\n");
    format!(
        r#"
[bundle]
components = []

[recipe.sandbox-system.write]
nothing = ""

[recipe.bundle-content.write]
"lib/clang/22/include/stddef.h" = "typedef unsigned long size_t;"
"packages/builtin/none.pony" = "primitive None"
{runtime}
{program}
"#
    )
}

impl World {
    /// A command on the stand-in bundle, which has no sandbox to run in.
    pub fn stand_in(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command
            .arg("--offline")
            .env("PONYPACK_MAX_ISOLATION", "clean-env")
            .env("PONYPACK_PREFIX", self.path("prefix"));
        command
    }
}
