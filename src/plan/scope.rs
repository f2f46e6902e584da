//! The variables of templates, and their evaluation.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Serialize;

use super::budget::{BYTES_PER_FUEL, Budget, MAX_FUEL, ROUND, cost};
use crate::platform::Platform;
use crate::project::{Document, Mistake, Text};
use crate::tree::TreePath;

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(MAX_FUEL));
    environment
});

/// Shared until changed, since planning clones and compares them at every use of a recipe.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Vars(Arc<BTreeMap<Arc<str>, Value>>);

impl Ord for Vars {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Vars {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Vars {
    pub fn set(&mut self, name: &str, value: impl Serialize) {
        Arc::make_mut(&mut self.0).insert(name.into(), Value::from(Serde(value)));
    }

    pub fn with(&self, name: &str, value: impl Serialize) -> Self {
        let mut changed = self.clone();
        changed.set(name, value);
        changed
    }

    pub(super) fn without(&self, name: &str) -> Self {
        let mut changed = self.clone();
        if self.0.contains_key(name) {
            Arc::make_mut(&mut changed.0).remove(name);
        }
        changed
    }
}

/// Variables as seen from one file.
pub(super) struct Scope<'a> {
    pub document: &'a Document,
    pub vars: Vars,
    context: Value,
    budget: Budget,
}

type Outcome<T> = Result<T, Box<Mistake>>;

impl<'a> Scope<'a> {
    pub fn new(document: &'a Document, vars: Vars, budget: Budget) -> Self {
        let context = Value::from_dyn_object(vars.0.clone());
        Self { document, vars, context, budget }
    }

    pub fn with_vars(&self, vars: Vars) -> Self {
        Self::new(self.document, vars, self.budget.clone())
    }

    pub fn mistake(
        &self,
        at: &Text,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Box<Mistake> {
        self.document.mistake(at.span(), message, Some(help.into()))
    }

    pub fn text(&self, text: &Text) -> Outcome<String> {
        let template = text.get_ref();
        self.spend(text, cost(template))?;
        if !template.contains("{{") && !template.contains("{%") {
            return Ok(template.clone());
        }
        let captured = TEMPLATES
            .template_from_str(template)
            .and_then(|template| template.render_captured(self.context.clone()))
            .map_err(|error| self.failed(text, &error))?;
        self.spend(text, captured.state().fuel_levels().unwrap_or_default().0)?;
        let rendered = captured.into_output();
        // The engine drops a last newline, which a file wants.
        Ok(if template.ends_with('\n') && !rendered.is_empty() {
            rendered + "\n"
        } else {
            rendered
        })
    }

    /// `None` where it is absent or comes out empty.
    pub fn optional(&self, text: Option<&Text>) -> Outcome<Option<String>> {
        Ok(text.map(|text| self.text(text)).transpose()?.filter(|text| !text.is_empty()))
    }

    /// Items that come out empty are dropped.
    pub fn list(&self, texts: &[Text]) -> Outcome<Vec<String>> {
        texts.iter().filter_map(|text| self.optional(Some(text)).transpose()).collect()
    }

    pub fn globs(&self, texts: &[Text]) -> Outcome<Vec<String>> {
        for text in texts {
            globset::Glob::new(&self.text(text)?).map_err(|error| {
                self.mistake(text, error.to_string(), "escape `[` and `{` with a backslash")
            })?;
        }
        self.list(texts)
    }

    /// `None` for the root of a tree.
    pub fn path(&self, text: Option<&Text>) -> Outcome<Option<TreePath>> {
        let (Some(text), Some(path)) = (text, self.optional(text)?.filter(|path| path != "."))
        else {
            return Ok(None);
        };
        TreePath::new(&path).map(Some).map_err(|error| {
            self.mistake(text, error.to_string(), "give a relative path without `..`")
        })
    }

    pub fn evaluate(&self, text: &Text) -> Outcome<Value> {
        self.spend(text, cost(text.get_ref()))?;
        let value = TEMPLATES
            .compile_expression_owned(text.get_ref().clone())
            .and_then(|expression| expression.eval(self.context.clone()));
        match value.map_err(|error| self.failed(text, &error))? {
            value if value.is_undefined() => {
                Err(self.failed(text, &minijinja::ErrorKind::UndefinedError.into()))
            }
            value => Ok(value),
        }
    }

    pub fn each(&self, text: &Text) -> Outcome<Vec<Self>> {
        let items = self.evaluate(text)?.try_iter().map_err(|error| self.failed(text, &error))?;
        let round =
            |item| self.spend(text, ROUND).map(|()| self.with_vars(self.vars.with("item", item)));
        items.map(round).collect()
    }

    /// Applies a `with` table. `host` and `target` are looked up in the platform table.
    pub fn rebind(self, changes: &BTreeMap<String, Text>) -> Outcome<Self> {
        if changes.is_empty() {
            return Ok(self);
        }
        let mut vars = self.vars.clone();
        for (name, text) in changes {
            let value = self.text(text)?;
            match name.as_str() {
                "host" | "target" => vars.set(
                    name,
                    Platform::named(&value)
                        .map_err(|error| self.mistake(text, error.to_string(), error.help))?,
                ),
                _ => vars.set(name, value),
            }
        }
        Ok(self.with_vars(vars))
    }

    fn spend(&self, at: &Text, fuel: u64) -> Outcome<()> {
        self.budget.spend(fuel);
        if self.budget.is_spent() { Err(self.runaway(at)) } else { Ok(()) }
    }

    fn runaway(&self, at: &Text) -> Box<Mistake> {
        self.mistake(
            at,
            format!(
                "the plan's templates are past the limit of {MAX_FUEL} instructions or {} bytes",
                MAX_FUEL * BYTES_PER_FUEL
            ),
            "shorten the loop, or make large files with a `script`",
        )
    }

    fn failed(&self, text: &Text, error: &minijinja::Error) -> Box<Mistake> {
        if error.kind() == minijinja::ErrorKind::OutOfFuel {
            return self.runaway(text);
        }
        let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
        let names: Vec<&str> = self.vars.0.keys().map(|name| &**name).collect();
        self.mistake(
            text,
            format!("{} in a template{detail}", error.kind()),
            format!("the variables are `{}`", names.join("`, `")),
        )
    }
}
