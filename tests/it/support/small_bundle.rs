//! A sound bundle of a few bytes, for tests that run nothing from it.

use std::path::PathBuf;

use ponypack::bundle::seal;
use ponypack::platform::Platform;
use ponypack::tree::{Access, Tree, TreePath, TreeWriter};
use serde_json::json;

use super::World;

/// Makes the folder `name`, with `files` added. Those in `bin/` are executable.
pub fn small_bundle(world: &World, name: &str, arch: &str, files: &[(&str, &[u8])]) -> PathBuf {
    let host = Platform::named("x86_64-linux-gnu").unwrap();
    let content = tempfile::tempdir().unwrap();
    let writer = TreeWriter::new(content.path(), Access::Writable).unwrap();
    let add = |path: &str, bytes: &[u8]| {
        writer.bytes(&TreePath::new(path).unwrap(), path.starts_with("bin/"), bytes).unwrap()
    };
    add("lib/clang/22/include/stddef.h", b"/* a header */\n");
    for file in &host.runtime_files {
        add(&format!("lib/{arch}/{file}"), b"!<arch>\n");
    }
    for (path, bytes) in files {
        add(path, bytes);
    }
    writer.link(&TreePath::new("include").unwrap(), "lib/clang/22/include").unwrap();
    let tree: Tree = writer.finish().unwrap();
    let input = json!({ "name": "a+b", "version": "1.0", "registry": "conda-forge", "pin": { "sha256": "ab".repeat(32) }, "license": "MIT OR Zlib" });
    let description = json!({
        "host": host.name, "targets": [], "arch": arch, "llvm": 22, "llvm-version": "22.1.0", "components": [], "inputs": [input],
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
