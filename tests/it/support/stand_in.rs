//! A sound bundle of a few bytes that needs no real input, as a manifest or as a folder.

use std::path::PathBuf;
use std::process::Command;

use ponypack::bundle::seal;
use ponypack::platform::Platform;
use ponypack::tree::{Access, Tree, TreePath, TreeWriter};
use serde_json::json;

use super::World;

const HOST: &str = "x86_64-linux-gnu";

/// What no bundle may lack, each with its content.
pub fn required_files(arch: &str) -> Vec<(String, &'static str)> {
    let runtime = Platform::named(HOST).unwrap().runtime_files.iter();
    let header = ("lib/clang/22/include/stddef.h".into(), "/* a header */\n");
    runtime.map(|file| (format!("lib/{arch}/{file}"), "!<arch>\n")).chain([header]).collect()
}

/// Its `bin/ponyc` prints `compiler`. With none, the bundle has no compiler.
pub fn stand_in_manifest(compiler: Option<&str>) -> String {
    let program = compiler
        .map(|word| format!(r##""bin/ponyc" = "#!/bin/sh\necho {word}\n""##))
        .unwrap_or_default();
    let required = required_files("x86-64").into_iter();
    let required = String::from_iter(required.map(|(path, text)| format!("{path:?} = {text:?}\n")));
    format!(
        r#"
[bundle]
components = []

[recipe.sandbox-system.write]
nothing = ""

[recipe.bundle-content.write]
"packages/builtin/none.pony" = "primitive None"
{required}{program}
"#
    )
}

/// Makes the folder `name`, with `files` added. Those in `bin/` are executable.
pub fn small_bundle(world: &World, name: &str, arch: &str, files: &[(&str, &[u8])]) -> PathBuf {
    let content = tempfile::tempdir().unwrap();
    let writer = TreeWriter::new(content.path(), Access::Writable).unwrap();
    let add = |path: &str, bytes: &[u8]| {
        writer.bytes(&TreePath::new(path).unwrap(), path.starts_with("bin/"), bytes).unwrap()
    };
    for (path, text) in required_files(arch) {
        add(&path, text.as_bytes());
    }
    for (path, bytes) in files {
        add(path, bytes);
    }
    writer.link(&TreePath::new("include").unwrap(), "lib/clang/22/include").unwrap();
    let tree: Tree = writer.finish().unwrap();
    let input = json!({ "name": "a+b", "version": "1.0", "registry": "conda-forge", "pin": { "sha256": "ab".repeat(32) }, "license": "MIT OR Zlib" });
    let description = json!({
        "host": HOST, "targets": [], "arch": arch, "llvm": 22, "llvm-version": "22.1.0", "components": [], "inputs": [input],
    });
    let folder = world.path(name);
    seal(
        content.path(),
        &tree,
        serde_json::from_value(description).unwrap(),
        TreeWriter::new(&folder, Access::Writable).unwrap(),
    )
    .unwrap();
    folder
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
