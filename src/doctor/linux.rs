//! The files that ponyc takes from a Linux host, and the packages that hold them.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::Finding;
use crate::bundle::binary::Binary;
use crate::platform::Platform;
use crate::tree::map_file;

#[derive(Deserialize)]
struct Table {
    folders: BTreeMap<String, Vec<String>>,
    part: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    files: Vec<String>,
    among: Vec<String>,
    /// By the `ID` or `ID_LIKE` of `os-release`.
    packages: BTreeMap<String, String>,
}

pub(super) fn findings(platform: &Platform) -> Vec<Finding> {
    let table: Table = toml::from_str(include_str!("../../recipes/doctor/host-parts.toml"))
        .expect("the table is tested");
    let release = fs_err::read_to_string("/etc/os-release").unwrap_or_default();
    let families = release
        .lines()
        .filter_map(|line| line.strip_prefix("ID=").or(line.strip_prefix("ID_LIKE=")));
    let families: Vec<&str> = families.flat_map(|names| names.split([' ', '"'])).collect();
    let inspect = |part: &Part| {
        let folders: Vec<String> = part
            .among
            .iter()
            .flat_map(|group| &table.folders[group])
            .map(|folder| folder.replace("{cpu}", &platform.cpu))
            .collect();
        let patterns = folders
            .iter()
            .flat_map(|folder| part.files.iter().map(move |file| format!("{folder}/{file}")));
        let mut candidates =
            patterns.flat_map(|pattern| glob::glob(&pattern).into_iter().flatten().flatten());
        if let Some(path) = candidates.find(|path| suits(path, platform)) {
            return Finding::fine(&part.files[0], path.display());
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
        Finding::limited(&part.files[0], format!("not in {}", folders.join(", ")), remedy)
    };
    table.part.iter().map(inspect).collect()
}

/// Where 32-bit and 64-bit files stand side by side, the wrong one does not count.
fn suits(path: &Path, platform: &Platform) -> bool {
    let is_ours =
        |binary: Binary| binary.machines.iter().all(|machine| *machine == platform.machine);
    map_file(path)
        .is_ok_and(|data| Binary::parse(&data).is_ok_and(|binary| binary.is_none_or(is_ours)))
}
