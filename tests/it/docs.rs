//! The manual stays true to the program.

use std::fs;
use std::path::Path;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let paths =
        ["README.md", "CHANGELOG.md", "docs/*.md", "examples/**/*.md"].into_iter().flat_map(
            |pattern| glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(ROOT))).unwrap(),
        );
    paths.flatten().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_command_reference_is_current() {
    let written = fs::read_to_string(Path::new(ROOT).join("docs/commands.md")).unwrap();
    assert!(
        World::new().ok(["manual", "--markdown"]).stdout == written,
        "run `cargo run -- manual --markdown > docs/commands.md`"
    );
}

#[test]
fn the_man_page_has_every_command() {
    assert_says(
        &World::new().ok(["manual"]).stdout,
        &[".TH ponypack 1", ".SS \"ponypack cache push\"", r"\-\-dry\-run"],
    );
}

#[test]
fn links_between_pages_lead_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    for (page, text) in pages() {
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .filter(|link| !link.contains("://"))
        {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            let has_section = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(section.is_empty() || has_section(), "{}: {link}", page.display());
        }
    }
}

#[test]
fn the_architecture_page_places_every_module() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    for module in fs::read_dir(Path::new(ROOT).join("src")).unwrap().flatten() {
        let (name, slash) = (module.file_name(), if module.path().is_dir() { "/" } else { "" });
        if name != "lib.rs" && name != "main.rs" {
            assert_says(&page, &[&format!("`{}{slash}`", name.display())]);
        }
    }
}
