//! A TOML file that can point at its own mistakes.

use std::ops::Range;
use std::path::{Path, PathBuf};

use miette::{Diagnostic, NamedSource, SourceSpan};
use serde::de::DeserializeOwned;
use thiserror::Error;

use super::{ProjectError, advice};

const SIZE_LIMIT: u64 = 4 << 20;

/// A string with its place in its file.
pub type Text = toml::Spanned<String>;

#[derive(Debug, Error, Diagnostic)]
#[error("{message}")]
pub struct Mistake {
    message: String,
    #[source_code]
    file: NamedSource<String>,
    #[label]
    span: SourceSpan,
    #[help]
    help: Option<String>,
}

impl Mistake {
    pub fn with_help(mut self: Box<Self>, help: &str) -> Box<Self> {
        self.help = Some(help.into());
        self
    }
}

#[derive(Debug)]
pub struct Document {
    pub name: String,
    pub text: String,
    /// What relative paths in it start from; `None` for an embedded file.
    pub folder: Option<PathBuf>,
}

impl Document {
    pub fn embedded(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.into(), folder: None }
    }

    pub fn read(path: &Path) -> Result<Self, ProjectError> {
        if fs_err::metadata(path)?.len() > SIZE_LIMIT {
            return Err(ProjectError::TooLarge { path: path.into(), limit: SIZE_LIMIT });
        }
        let text = String::from_utf8(fs_err::read(path)?)
            .map_err(|_| ProjectError::NotUtf8 { path: path.into() })?;
        // How a checkout ends its lines must not change a script, and so a key.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Self {
            name: path.display().to_string(),
            text,
            folder: path.parent().map(Path::to_owned),
        })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Box<Mistake>> {
        toml::from_str(&self.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let before = &self.text[..self.text.floor_char_boundary(span.start)];
            let rest = &self.text[before.rfind('\n').map_or(0, |end| end + 1)..];
            let (message, help) = advice::explain(
                error.message(),
                self.text.get(span.clone()).unwrap_or_default(),
                rest.split('\n').next().unwrap_or_default(),
            );
            self.mistake(span, message, help)
        })
    }

    pub fn mistake(
        &self,
        span: Range<usize>,
        message: impl Into<String>,
        help: Option<String>,
    ) -> Box<Mistake> {
        Box::new(Mistake {
            message: message.into(),
            file: NamedSource::new(&self.name, self.text.clone()),
            span: span.into(),
            help,
        })
    }

    /// A URL, or a path as `path` reads it.
    pub fn location(&self, written: &Text) -> Result<url::Url, Box<Mistake>> {
        crate::net::location(written.get_ref(), |path| self.path(path))
            .map_err(|error| self.mistake(written.span(), error.to_string(), None))
    }

    /// A path as a user writes it in this file: relative to the file, or from `~`.
    pub fn path(&self, written: &str) -> PathBuf {
        let path = crate::os::expand_home(Path::new(written)).unwrap_or_else(|_| written.into());
        self.folder.clone().unwrap_or_default().join(path)
    }
}
