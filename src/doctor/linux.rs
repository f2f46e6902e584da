//! The files that ponyc takes from a Linux host, and the packages that hold them.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::Finding;
use crate::bundle::binary::Binary;
use crate::platform::Platform;
use crate::project::Cookbook;
use crate::tree::map_file;

/// The variables of `recipes/host-parts.toml`.
#[derive(Deserialize)]
struct Table {
    host_link_folders: Vec<String>,
    host_parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    files: Vec<String>,
    /// By the `ID` or `ID_LIKE` of `os-release`.
    packages: BTreeMap<String, String>,
}

pub(super) fn findings(platform: &Platform) -> Vec<Finding> {
    let recipes = Cookbook::embedded().expect("the recipes are tested");
    let table: Table = recipes.vars.try_into().expect("the table is tested");
    let folders = table.host_link_folders.iter().map(|folder| folder.replace("CPU", &platform.cpu));
    let folders = Vec::from_iter(folders);
    let release = fs_err::read_to_string("/etc/os-release").unwrap_or_default();
    let families = release
        .lines()
        .filter_map(|line| line.strip_prefix("ID=").or(line.strip_prefix("ID_LIKE=")));
    let families: Vec<&str> = families.flat_map(|names| names.split([' ', '"'])).collect();
    let inspect = |(part, file): (&Part, &String)| {
        let patterns = folders.iter().map(|folder| format!("{folder}/{file}"));
        let mut candidates =
            patterns.flat_map(|pattern| glob::glob(&pattern).into_iter().flatten().flatten());
        if let Some(path) = candidates.find(|path| suits(path, platform)) {
            return Finding::fine(file, path.display());
        }
        let everywhere = || {
            Vec::from_iter(
                part.packages.iter().map(|(family, package)| format!("`{package}` ({family})")),
            )
            .join(", ")
        };
        let package = families
            .iter()
            .find_map(|family| part.packages.get(*family))
            .map_or_else(everywhere, |package| format!("`{package}`"));
        let remedy = format!(
            "ponyc links against the bundle's sysroot instead; to link against this machine's libraries, install {package}"
        );
        Finding::limited(file, format!("not in {}", folders.join(", ")), remedy)
    };
    let files = table.host_parts.iter().flat_map(|part| std::iter::repeat(part).zip(&part.files));
    files.map(inspect).collect()
}

/// Where 32-bit and 64-bit files stand side by side, the wrong one does not count.
fn suits(path: &Path, platform: &Platform) -> bool {
    let is_ours =
        |binary: Binary| binary.machines.iter().all(|machine| *machine == platform.machine);
    map_file(path)
        .is_ok_and(|data| Binary::parse(&data).is_ok_and(|binary| binary.is_none_or(is_ours)))
}
