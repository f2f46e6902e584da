//! Turns recipes, variables and pins into a graph of keyed steps. Nothing is built here.

mod budget;
mod recipe;
mod repository;
mod scope;
mod source;
mod step;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use miette::Diagnostic;
use thiserror::Error;

use budget::Budget;
use scope::Scope;
pub use scope::Vars;
pub use step::*;

use crate::fetch::Fetcher;
use crate::lock::{LockError, Pins};
use crate::platform::UnknownPlatform;
use crate::project::{Body, Cookbook, Mistake, Text, suggestion};
use crate::tree::TreeError;

const MAX_NESTING: usize = 64;
const MAX_STEPS: usize = 20_000;

#[derive(Debug, Error, Diagnostic)]
pub enum PlanError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Mistake(#[from] Box<Mistake>),
    #[error("{message}")]
    Refused {
        message: String,
        #[help]
        help: String,
    },
    #[error("no source or recipe is named `{name}`")]
    Unknown {
        name: String,
        #[help]
        help: String,
    },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Platform(#[from] UnknownPlatform),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Lock(#[from] LockError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Planner<'a> {
    cookbook: &'a Cookbook,
    pins: &'a Pins,
    /// Asked only for what the lock does not pin.
    registries: &'a Fetcher,
    provided: BTreeMap<String, Arc<Step>>,
    planned: BTreeMap<(String, Vars), Arc<Step>>,
    trail: Vec<(String, Vars)>,
    count: usize,
    budget: Budget,
}

impl<'a> Planner<'a> {
    pub fn new(cookbook: &'a Cookbook, pins: &'a Pins, registries: &'a Fetcher) -> Self {
        Self {
            cookbook,
            pins,
            registries,
            provided: BTreeMap::new(),
            planned: BTreeMap::new(),
            trail: Vec::new(),
            count: 0,
            budget: Budget::default(),
        }
    }

    /// Makes `name` mean a step that the caller has made, such as the user's compiler.
    pub fn provide(&mut self, name: &str, step: Arc<Step>) {
        self.provided.insert(name.into(), step);
    }

    /// Plans a source or recipe, with all that it uses.
    pub fn plan(&mut self, name: &str, vars: &Vars) -> Result<Arc<Step>, PlanError> {
        let usage = (name.to_owned(), vars.clone());
        if let Some(step) = self.provided.get(name).or(self.planned.get(&usage)) {
            return Ok(step.clone());
        }
        let definitions = &self.cookbook.definitions;
        let definition = definitions.get(name).ok_or_else(|| PlanError::Unknown {
            name: name.into(),
            help: suggestion(
                name,
                definitions
                    .keys()
                    .map(String::as_str)
                    .chain(self.trail.is_empty().then_some("bundle")),
            ),
        })?;
        let refuse = |message: String, help: &str| {
            definition.document.mistake(definition.span.clone(), message, Some(help.into()))
        };
        if let Some(start) = self.trail.iter().position(|earlier| *earlier == usage) {
            let cycle: Vec<&str> =
                self.trail[start..].iter().map(|(used, _)| used.as_str()).chain([name]).collect();
            return Err(refuse(
                format!("recipes need each other: {}", cycle.join(" -> ")),
                "remove one of these uses",
            )
            .into());
        }
        self.count += 1;
        if self.trail.len() >= MAX_NESTING || self.count > MAX_STEPS {
            let message = format!(
                "the plan is past the limit of {MAX_NESTING} nested recipes or {MAX_STEPS} steps"
            );
            return Err(refuse(
                message,
                "look for a recipe that uses itself through `with` or `each`",
            )
            .into());
        }
        self.trail.push(usage.clone());
        let scope = Scope::new(&definition.document, vars.clone(), self.budget.clone());
        let action = match &definition.body {
            Body::Source(source) => self.source(name, definition, source, &scope),
            Body::Recipe(recipe) => scope
                .rebind(&recipe.with)
                .map_err(PlanError::from)
                .and_then(|scope| self.recipe(definition, recipe, &scope)),
        };
        self.trail.pop();
        let step = Step::new(name, action?);
        self.planned.insert(usage, step.clone());
        Ok(step)
    }

    /// Plans what a template names. `None` where it comes out empty.
    fn reference(
        &mut self,
        name: &Text,
        scope: &Scope<'_>,
    ) -> Result<Option<Arc<Step>>, PlanError> {
        let Some(rendered) = scope.optional(Some(name))? else { return Ok(None) };
        self.plan(&rendered, &scope.vars.without("item")).map(Some).map_err(|error| match &error {
            PlanError::Unknown { help, .. } => scope.mistake(name, error.to_string(), help).into(),
            _ => error,
        })
    }
}
