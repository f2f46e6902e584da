//! A TOML file that can point at its own mistakes.

use std::ops::Range;
use std::path::{Path, PathBuf};

use miette::{Diagnostic, NamedSource, SourceSpan};
use serde::de::DeserializeOwned;
use thiserror::Error;

use super::ProjectError;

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
            let (span, message) = (error.span().unwrap_or(0..0), error.message());
            // serde lists the names that it knows between backticks, after the one that it does not.
            let mut names = message.split('`').skip(1).step_by(2);
            match (names.next(), message.split_once(',')) {
                (Some(given), Some((problem, _))) if message.starts_with("unknown ") => self
                    .mistake(
                        span,
                        problem.replace("field", "key").replace("variant", "value"),
                        Some(suggestion(given, names)),
                    ),
                _ => self.mistake(span, message, None),
            }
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

    /// A path as a user writes it in this file: relative to the file, or from `~`.
    pub fn path(&self, written: &str) -> PathBuf {
        let path = crate::os::expand_home(Path::new(written)).unwrap_or_else(|_| written.into());
        self.folder.clone().unwrap_or_default().join(path)
    }
}

/// Advice for a name that is not among `known`.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&given.to_lowercase(), name), name));
    match scored.filter(|(likeness, _)| *likeness > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, closest)) => format!("did you mean `{closest}`?"),
        None => format!("use one of `{}`", known.join("`, `")),
    }
}
