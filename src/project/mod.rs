//! What the user asks for: the manifest, with the recipes that it can use.

mod advice;
mod cookbook;
mod document;
mod manifest;
pub mod recipe;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use miette::Diagnostic;
use thiserror::Error;

pub use advice::suggestion;
pub(crate) use cookbook::EMBEDDED;
pub use cookbook::{Body, Cookbook, Definition};
pub use document::{Document, Mistake, Text};
pub use manifest::{BundleSettings, Component, LlvmSettings, Manifest, PonycSettings, SysrootUse};

pub const MANIFEST_NAME: &str = "ponypack.toml";
pub const DEFAULT_MANIFEST: &str = include_str!("../../manifests/default/ponypack.toml");
const FORMAT: u32 = 1;

#[derive(Debug, Error, Diagnostic)]
pub enum ProjectError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Mistake(#[from] Box<Mistake>),
    #[error("there is no manifest `{}`", path.display())]
    #[diagnostic(help(
        "check `--manifest` and any link of that name, or write one with `ponypack init`"
    ))]
    Absent { path: PathBuf },
    #[error("`{}` is not UTF-8 text", path.display())]
    #[diagnostic(help("save it as UTF-8"))]
    NotUtf8 { path: PathBuf },
    #[error("`{}` is past the limit of {limit} bytes", path.display())]
    #[diagnostic(help("move large content into files beside it"))]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("`{}` belongs to another user", path.display())]
    #[diagnostic(help(
        "a manifest can run code; if you trust this one, name it with `--manifest`"
    ))]
    Foreign { path: PathBuf },
}

impl std::borrow::Borrow<dyn Diagnostic> for Box<Mistake> {
    fn borrow(&self) -> &(dyn Diagnostic + 'static) {
        &**self
    }
}

#[derive(Debug)]
pub struct Project {
    /// `None` for the embedded default.
    pub path: Option<PathBuf>,
    pub document: Arc<Document>,
    pub manifest: Manifest,
    /// The embedded manifest's settings, for whatever this one leaves out.
    pub defaults: BundleSettings,
    pub cookbook: Cookbook,
}

impl Project {
    /// Reads the named manifest, else the nearest one upwards from `folder`, else the default.
    pub fn open(named: Option<&Path>, folder: &Path) -> Result<Self, ProjectError> {
        let path = match named.map(|named| folder.join(named)) {
            Some(named) if named.is_dir() => Some(named.join(MANIFEST_NAME)),
            Some(named) => Some(named),
            None => nearest(folder)?,
        };
        if let Some(path) = path.as_ref().filter(|path| matches!(path.try_exists(), Ok(false))) {
            return Err(ProjectError::Absent { path: path.clone() });
        }
        let default = Document::embedded(MANIFEST_NAME, DEFAULT_MANIFEST);
        let defaults = default.parse::<Manifest>()?.bundle;
        let document = Arc::new(path.as_deref().map_or(Ok(default), Document::read)?);
        let mut manifest: Manifest = document.parse()?;
        if let Some(format) = manifest.format.as_ref().filter(|format| *format.get_ref() != FORMAT)
        {
            let message = format!("this ponypack reads manifests of format {FORMAT} only");
            return Err(document
                .mistake(format.span(), message, Some("upgrade ponypack".into()))
                .into());
        }
        let mut cookbook = Cookbook::embedded()?;
        cookbook.take_from(&mut manifest, &document)?;
        Ok(Self { path, document, manifest, defaults, cookbook })
    }

    pub fn lock_path(&self) -> Option<PathBuf> {
        Some(self.path.as_ref()?.with_extension("lock"))
    }
}

fn nearest(folder: &Path) -> Result<Option<PathBuf>, ProjectError> {
    let Some(path) = folder
        .ancestors()
        .map(|folder| folder.join(MANIFEST_NAME))
        .find(|path| path.symlink_metadata().is_ok())
    else {
        return Ok(None);
    };
    if crate::os::is_foreign(&path)? {
        return Err(ProjectError::Foreign { path });
    }
    Ok(Some(path))
}
