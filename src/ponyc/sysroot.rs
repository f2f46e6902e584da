//! Which of the offered C libraries a compiler links against, and which it is run on in a sandbox.

use std::sync::Arc;

use super::memo::inspect;
use super::{PonycError, symbols};
use crate::bundle::binary::LibcVersion;
use crate::plan::{Action, Import, Step};
use crate::platform::Platform;
use crate::session::{Session, SessionError, Setting};
use crate::tree::{Node, Tree, TreePath};

const LIBRARIES_RECIPE: &str = "ponyc-link-libraries";
pub(crate) const GLIBC_ROOT_RECIPE: &str = "ponyc-system";

/// Oldest first.
pub(crate) fn offered_glibc(session: &Session) -> Vec<LibcVersion> {
    let table = session.project.cookbook.vars.get("glibc_versions").and_then(toml::Value::as_table);
    let mut versions =
        Vec::from_iter(table.into_iter().flatten().filter_map(|(version, _)| version.parse().ok()));
    versions.sort();
    versions
}

/// The manifest's glibc, or else the oldest that defines all that the runtime needs.
pub(super) fn choose(
    session: &Session,
    setting: &mut Setting<'_>,
    target: &Platform,
    needs: &symbols::Symbols,
) -> Result<LibcVersion, SessionError> {
    let asked = session
        .project
        .manifest
        .bundle
        .glibc
        .as_ref()
        .and_then(|glibc| glibc.get_ref().parse().ok());
    let help = match asked {
        Some(_) => {
            "remove `glibc` under `[bundle]` to get the oldest that serves, or build ponyc under `ponypack run`"
        }
        None => {
            "build ponyc under `ponypack run`, or leave `sysroot` out of `components` to link against the host"
        }
    };
    let mut refusal = None;
    for glibc in asked.map_or_else(|| offered_glibc(session), |asked| vec![asked]) {
        let libraries = setting
            .planner
            .plan(LIBRARIES_RECIPE, &setting.vars.with("glibc", glibc).with("target", target))?;
        let wanted = needs.clone();
        let missing = inspect(session, libraries, needs, move |root, tree| {
            let mut missing = wanted.clone();
            for (library, _) in tree.files() {
                missing = &missing - &symbols::defined_by(&library.under(root))?;
            }
            Ok(missing.pop_first())
        })?;
        let Some(symbol) = missing else { return Ok(glibc) };
        refusal = Some(PonycError::NoSysroot { symbol, glibc, help });
    }
    Err(refusal
        .unwrap_or(PonycError::NoBundledSysroot { reason: "no recipe offers a glibc" })
        .into())
}

/// A root with a C library of at least `needed`: a pinned one, or else this machine's own.
pub(super) fn system(
    session: &Session,
    setting: &mut Setting<'_>,
    needed: LibcVersion,
) -> Result<Arc<Step>, SessionError> {
    if let Some(glibc) = offered_glibc(session).into_iter().find(|glibc| *glibc >= needed) {
        return Ok(setting.planner.plan(GLIBC_ROOT_RECIPE, &setting.vars.with("glibc", glibc))?);
    }
    let machine = Platform::current().map_err(crate::plan::PlanError::from)?;
    let loader = fs_err::canonicalize(&machine.interpreter)?;
    let (mut tree, mut places) = (Tree::default(), std::collections::BTreeMap::new());
    for name in machine.system_libraries.iter().filter(|name| loader.with_file_name(name).exists())
    {
        let (path, file) = (
            TreePath::new(&format!("lib64/{name}")).map_err(PonycError::from)?,
            loader.with_file_name(name),
        );
        tree.nodes.insert(
            path.clone(),
            Node::read(&file, &fs_err::metadata(&file)?).map_err(PonycError::from)?,
        );
        places.insert(path, file);
    }
    Ok(Step::new("host-system", Action::Import(Import::new(tree, places))))
}
