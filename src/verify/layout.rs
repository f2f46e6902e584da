//! Checks that each file is where ponyc and clang look for it.

use super::VerifyError;
use crate::bundle::Inventory;
use crate::platform::{Format, Platform};
use crate::project::Component;
use crate::tree::{Node, Resolved};

pub(super) fn problems(inventory: &Inventory) -> Result<Vec<String>, VerifyError> {
    let (bundle, tree) = (&inventory.description, &inventory.tree);
    let mut required = vec![format!("lib/clang/{}/include/stddef.h", bundle.llvm)];
    let host = Platform::named(&bundle.host)?;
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
            .map(|name| format!("bin/{name}{}", host.exe)),
    );
    if bundle.ponyc.is_some() {
        let runtime = if host.format == Format::Coff { "libponyrt.lib" } else { "libponyrt.a" };
        required.push(format!("{}/{runtime}", bundle.runtime_folder(host)));
        required.extend([format!("bin/ponyc{}", host.exe), "packages/builtin/env.pony".into()]);
        if host.has_launcher() {
            required.extend(["libexec/ponyc", "libexec/ponyc.rules"].map(String::from));
        }
    }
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
    problems.extend(misplaced(inventory)?);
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

/// Runtime files beside the programs would win over a cross target's, and elsewhere under `lib`
/// ponyc never sees them.
fn misplaced(inventory: &Inventory) -> Result<Vec<String>, VerifyError> {
    let bundle = &inventory.description;
    let homes = bundle.platforms()?.into_iter().flat_map(|target| {
        target.runtime_files.iter().map(|file| format!("{}/{file}", bundle.runtime_folder(target)))
    });
    let homes: Vec<String> = homes.collect();
    let names = Vec::from_iter(Platform::all().iter().flat_map(|row| &row.runtime_files));
    let strays = inventory.tree.nodes.keys().filter(|path| {
        names.iter().any(|name| *name == path.file_name())
            && ["bin", "lib", "libexec"].iter().any(|folder| path.below(folder).is_some())
            && path.below("lib/clang").is_none()
            && !homes.iter().any(|home| **home == ***path)
    });
    Ok(strays.map(|path| format!("`{path}` is not where ponyc looks for such a file")).collect())
}
