//! All sources and recipes by name: the embedded ones, then the manifest's over them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use include_dir::{Dir, include_dir};

use super::recipe::{Recipe, Source};
use super::{Document, Manifest, Mistake};

pub(crate) static EMBEDDED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/recipes");

#[derive(Debug)]
pub enum Body {
    Source(Box<Source>),
    Recipe(Box<Recipe>),
}

#[derive(Debug)]
pub struct Definition {
    pub body: Body,
    pub document: Arc<Document>,
    /// Where its name stands.
    pub span: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Cookbook {
    pub definitions: BTreeMap<String, Definition>,
    pub vars: toml::Table,
}

impl Cookbook {
    pub fn embedded() -> Result<Self, Box<Mistake>> {
        let mut cookbook = Self::default();
        for file in EMBEDDED.files() {
            let name = file.path().to_string_lossy();
            if name.ends_with(".toml") && name != "platforms.toml" {
                let document = Arc::new(Document::embedded(
                    &format!("recipes/{name}"),
                    file.contents_utf8().unwrap_or_default(),
                ));
                cookbook.take_from(&mut document.parse()?, &document)?;
            }
        }
        Ok(cookbook)
    }

    /// Moves a manifest's definitions in, each replacing any earlier one of its name.
    pub fn take_from(
        &mut self,
        manifest: &mut Manifest,
        document: &Arc<Document>,
    ) -> Result<(), Box<Mistake>> {
        self.vars.extend(std::mem::take(&mut manifest.vars));
        let sources = std::mem::take(&mut manifest.source)
            .into_iter()
            .map(|(name, source)| (name, Body::Source(source.into())));
        let recipes = std::mem::take(&mut manifest.recipe)
            .into_iter()
            .map(|(name, recipe)| (name, Body::Recipe(recipe.into())));
        for (name, body) in sources.chain(recipes) {
            let (span, name) = (name.span(), name.into_inner());
            if !(1..=64).contains(&name.len())
                || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte))
            {
                let help = "use up to 64 ASCII letters, digits and `-_.+`";
                return Err(document.mistake(
                    span,
                    format!("`{name}` cannot name a store entry"),
                    Some(help.into()),
                ));
            }
            let definition = Definition { body, document: document.clone(), span: span.clone() };
            if self
                .definitions
                .insert(name.clone(), definition)
                .is_some_and(|old| Arc::ptr_eq(&old.document, document))
            {
                return Err(document.mistake(
                    span,
                    format!("`{name}` is both a source and a recipe"),
                    Some("rename one".into()),
                ));
            }
        }
        Ok(())
    }
}
