use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Action, Assembly, Part, PlanError, Planner, Scope, Script, Step};
use crate::project::recipe::{Copy, Recipe, Refusal};
use crate::project::{Definition, EMBEDDED, Text};
use crate::sandbox::{RESERVED_VARIABLES, SHELL_RECIPE, SYSTEM_RECIPE};

impl Planner<'_> {
    pub(super) fn recipe(
        &mut self,
        definition: &Definition,
        recipe: &Recipe,
        scope: &Scope<'_>,
    ) -> Result<Action, PlanError> {
        for Refusal { when, message, help } in &recipe.refuse {
            if scope.evaluate(when)?.is_true() {
                return Err(PlanError::Refused {
                    message: scope.text(message)?,
                    help: scope.text(help)?,
                });
            }
        }
        let assembles = !(recipe.copy.is_empty()
            && recipe.write.is_empty()
            && recipe.files.is_empty()
            && recipe.patches.is_empty()
            && recipe.link.is_empty());
        let builds = !(recipe.tools.is_empty()
            && recipe.inputs.is_empty()
            && recipe.env.is_empty()
            && recipe.long.is_none());
        match &recipe.script {
            Some(script) if !assembles => {
                let script = self.script(script, recipe, scope)?;
                match native_cpu_flag(&script) {
                    None => Ok(Action::Script(script)),
                    Some(flag) => Err(PlanError::Refused {
                        message: format!("`{flag}` would give each machine other code under one key, and a cache or an archive would take it to CPUs that cannot run it"),
                        help: "name the CPU in the recipe or in `cmake-options`, as in `-march=x86-64-v3`".into(),
                    }),
                }
            }
            None if assembles && !builds => Ok(Action::Assemble(self.assembly(recipe, scope)?)),
            _ => {
                let help = "give either `script` (with `tools`, `inputs`, `env` and `long`), or `copy`, `write`, `files`, `link` and `patches`";
                Err(scope
                    .document
                    .mistake(
                        definition.span.clone(),
                        "a recipe either runs a script or assembles files",
                        Some(help.into()),
                    )
                    .into())
            }
        }
    }

    fn script(
        &mut self,
        script: &str,
        recipe: &Recipe,
        scope: &Scope<'_>,
    ) -> Result<Script, PlanError> {
        self.budget.spend(super::budget::cost(script));
        let mut inputs = BTreeMap::new();
        for (name, input) in &recipe.inputs {
            if let Some(step) = self.reference(input, scope)? {
                inputs.insert(variable(name, scope)?, step);
            }
        }
        let env = recipe
            .env
            .iter()
            .map(|(name, value)| Ok((variable(name, scope)?, scope.text(value)?)))
            .collect::<Result<_, PlanError>>()?;
        let mut parts = vec![Part::whole(self.plan(SHELL_RECIPE, &scope.vars)?)];
        // The first tool named wins, as on a `PATH`.
        for tool in recipe.tools.iter().rev() {
            parts.extend(self.reference(tool, scope)?.map(Part::whole));
        }
        let tools = Step::new("tools", Action::Assemble(Assembly { parts, ..Assembly::default() }));
        Ok(Script {
            script: script.into(),
            env,
            inputs,
            tools,
            system: self.plan(SYSTEM_RECIPE, &scope.vars)?,
            long: recipe.long,
            distributed: recipe.long.is_some_and(|long| long.workers)
                && scope.evaluate(&Text::new(0..0, "distributed".into()))?.is_true(),
        })
    }

    fn assembly(&mut self, recipe: &Recipe, scope: &Scope<'_>) -> Result<Assembly, PlanError> {
        let patches = super::repository::patches(&recipe.patches, scope)?;
        let mut assembly = Assembly { patches, ..Assembly::default() };
        for copy in &recipe.copy {
            let once = || vec![scope.with_vars(scope.vars.clone())];
            for scope in
                copy.each.as_ref().map(|each| scope.each(each)).transpose()?.unwrap_or_else(once)
            {
                assembly.parts.extend(self.part(copy, &scope.rebind(&copy.with)?)?);
            }
        }
        for (path, content) in &recipe.write {
            if let Some(path) = scope.path(Some(path))? {
                assembly.files.insert(path, scope.text(content)?);
            }
        }
        for (path, file) in &recipe.files {
            if let Some(path) = scope.path(Some(path))? {
                assembly.files.insert(path, neighbour(file, scope)?);
            }
        }
        for (path, target) in &recipe.link {
            if let Some(path) = scope.path(Some(path))? {
                assembly.links.insert(path, scope.text(target)?);
            }
        }
        Ok(assembly)
    }

    fn part(&mut self, copy: &Copy, scope: &Scope<'_>) -> Result<Option<Part>, PlanError> {
        if let Some(when) = &copy.when
            && !scope.evaluate(when)?.is_true()
        {
            return Ok(None);
        }
        let from: Option<Arc<Step>> = self.reference(&copy.from, scope)?;
        let place = |text: &Option<Text>| {
            scope
                .path(text.as_ref())
                .map(|path| path.map(|path| path.to_string()).unwrap_or_default())
        };
        let path = place(&copy.path)?;
        let to = if copy.to.is_some() { place(&copy.to)? } else { path.clone() };
        let (select, exclude) = (scope.globs(&copy.select)?, scope.globs(&copy.exclude)?);
        Ok(from.map(|from| Part { from, path, to, select, exclude, optional: copy.optional }))
    }
}

fn native_cpu_flag(script: &Script) -> Option<&'static str> {
    let texts = || script.env.values().chain([&script.script]);
    let code =
        || texts().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
    // As a part of another word, such as sed's `s/-march=native//`, it is no flag.
    let ends = |line: &str, flag: &str| {
        line.split(|letter: char| letter.is_whitespace() || "\"';()".contains(letter))
            .any(|word| word.ends_with(flag))
    };
    ["-march=native", "-mcpu=native", "-mtune=native", "-cpu=native"]
        .into_iter()
        .find(|flag| code().any(|line| ends(line, flag)))
}

fn variable(name: &Text, scope: &Scope<'_>) -> Result<String, PlanError> {
    let text = name.get_ref();
    let well_formed = text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if !well_formed || RESERVED_VARIABLES.contains(&text.as_str()) {
        let help = format!(
            "use letters, digits and `_`, and none of `{}`",
            RESERVED_VARIABLES.join("`, `")
        );
        return Err(scope
            .mistake(name, format!("`{text}` cannot name a variable of a script"), help)
            .into());
    }
    Ok(text.clone())
}

/// A text file beside the recipe's own file.
fn neighbour(file: &Text, scope: &Scope<'_>) -> Result<String, PlanError> {
    let name = scope.text(file)?;
    let content = match scope.document.folder {
        Some(_) => {
            fs_err::read_to_string(scope.document.path(&name)).map_err(|error| error.to_string())
        }
        None => EMBEDDED
            .get_file(&name)
            .and_then(|file| file.contents_utf8())
            .map(str::to_owned)
            .ok_or(format!("`{name}` is not embedded")),
    };
    Ok(content.map_err(|problem| {
        scope.mistake(
            file,
            problem,
            "name a text file, relative to this one; a `path` source takes any file",
        )
    })?)
}
