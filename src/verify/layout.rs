//! Checks that each file is where ponyc and clang look for it.

use super::VerifyError;
use crate::bundle::Inventory;
use crate::project::Component;
use crate::tree::{Node, Resolved};

pub(super) fn problems(inventory: &Inventory) -> Result<Vec<String>, VerifyError> {
    let (bundle, tree) = (&inventory.description, &inventory.tree);
    let mut required = vec![format!("lib/clang/{}/include/stddef.h", bundle.llvm)];
    let programs: [(Component, &[&str]); 3] = [
        (Component::Clang, &["clang", "ld.lld"]),
        (Component::ClangCxx, &["clang++"]),
        (Component::LlvmTools, &["ld.lld", "llvm-ar", "llvm-cov", "llvm-objcopy", "llvm-profdata"]),
    ];
    required.extend(
        programs
            .iter()
            .filter(|(component, _)| bundle.has(*component))
            .flat_map(|(_, names)| *names)
            .map(|name| format!("bin/{name}")),
    );
    for target in bundle.platforms()? {
        required.extend(
            target
                .runtime_files
                .iter()
                .map(|file| format!("{}/{file}", bundle.runtime_folder(target))),
        );
        if bundle.has(Component::Sysroot) {
            required.extend(
                target
                    .sysroot_files
                    .iter()
                    .map(|file| format!("{}/{file}", bundle.sysroot_folder(target))),
            );
        }
    }
    let mut problems: Vec<String> = required
        .iter()
        .filter(|path| tree.file(path).is_none())
        .map(|path| format!("`{path}` is missing"))
        .collect();
    for (path, node) in &tree.nodes {
        let is_present = |real: &str| tree.nodes.contains_key(real) || tree.is_folder(real);
        if let Node::Link { target } = node
            && !matches!(tree.resolve(path), Resolved::Inside(real) if is_present(&real))
        {
            problems.push(format!("`{path}` links to `{target}`, which is not in the bundle"));
        }
    }
    Ok(problems)
}
