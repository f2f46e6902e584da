//! Manifests, from their text to the keys of their steps. Planning twice gives the same outcome.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use miette::{Diagnostic, GraphicalReportHandler};
use ponypack::events::Reporter;
use ponypack::project::Body;
use ponypack::sandbox::Isolation;
use ponypack::session::{Choices, Options, Session};
use ponypack::tree::Digest;

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap().keep();
    let lock = include_str!("../../manifests/default/ponypack.lock");
    std::fs::write(folder.join("ponypack.lock"), lock).unwrap();
    folder
});

libfuzzer_sys::fuzz_target!(|manifest: &[u8]| {
    std::fs::write(FOLDER.join("ponypack.toml"), manifest).unwrap();
    let options = Options {
        home: Some(FOLDER.join("home")),
        manifest: Some(FOLDER.clone()),
        offline: true,
        stall: Duration::ZERO,
        lock: ponypack::lock::Mode::Locked,
        jobs: 1,
        workers: Vec::new(),
        max_isolation: Isolation::CleanEnv,
        mirrors: Default::default(),
        caches: Vec::new(),
        trusted_keys: Vec::new(),
    };
    match Session::open(options, Reporter::default()) {
        Ok(session) if names_local_files(&session) => {}
        Ok(session) => assert_eq!(keys(&session), keys(&session)),
        Err(error) => assert_ne!(rendered(error), ""),
    }
});

fn keys(session: &Session) -> Result<Vec<Digest>, String> {
    let mut setting = session.setting_without_compiler(&Choices::default()).map_err(rendered)?;
    let definitions = session.project.cookbook.definitions.iter();
    let own = definitions.filter(|(_, definition)| definition.document.folder.is_some());
    own.map(|(name, _)| Ok(setting.plan(name).map_err(rendered)?.key)).collect()
}

/// Planning reads these, and a fuzzer would soon name `/`.
fn names_local_files(session: &Session) -> bool {
    let definitions = session.project.cookbook.definitions.values();
    let mut own = definitions.filter(|definition| definition.document.folder.is_some());
    own.any(|definition| match &definition.body {
        Body::Source(source) => source.path.is_some(),
        Body::Recipe(recipe) => !(recipe.files.is_empty() && recipe.patches.is_empty()),
    })
}

fn rendered(error: impl Diagnostic) -> String {
    let mut text = String::new();
    GraphicalReportHandler::new().render_report(&mut text, &error).unwrap();
    text
}
