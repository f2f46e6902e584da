//! The libponyrt of each cross target. Like the compiler, it arrives already built.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use semver::VersionReq;
use serde::Serialize;

use super::catalogue::CATALOGUE;
use super::origin::{Compiler, Finder};
use super::symbols::Symbols;
use super::{Facts, Libc, PonycError, Spec, facts, sysroot};
use crate::bundle::binary::LibcVersion;
use crate::pack::Trust;
use crate::plan::{Action, Assembly, Import, Part, PlanError, Step};
use crate::platform::Platform;
use crate::project::Component;
use crate::session::{SessionError, Setting};
use crate::tree::{Node, Tree, TreePath};

/// A build's output folder has only the second, which is a copy of the first.
const LIBRARIES: [&str; 2] = ["libponyrt.a", "libponyrt-pic.a"];

/// What recipes know of a target's runtime, which is the source `ponyrt-<target>`.
#[derive(Serialize)]
pub(super) struct Runtime {
    /// The oldest glibc that it links against, where there is a choice.
    glibc: Option<LibcVersion>,
}

/// `finder` found the compiler, which `spec` names and `compiler` describes.
pub(super) fn attach(
    finder: &Finder<'_>,
    spec: &Spec,
    compiler: &Facts,
    setting: &mut Setting<'_>,
) -> Result<BTreeMap<String, Runtime>, SessionError> {
    let session = finder.session;
    let mut given = BTreeMap::new();
    for (name, text) in &session.project.manifest.ponyc.runtimes {
        given.insert(&Platform::named(name).map_err(PlanError::from)?.name, text);
    }
    let mut runtimes = BTreeMap::new();
    for target in setting.description.platforms().map_err(PlanError::from)?.into_iter().skip(1) {
        let finder = Finder {
            session,
            host: target,
            libc: target.uses_musl().then_some(Libc::Musl),
            releases: finder.releases.clone(),
            trust: Trust { sha256: None, keys: Vec::new() },
        };
        let found = match given.get(&target.name) {
            Some(text) => Some(Spec::parse(text, &session.project.document.path("."))?),
            None => official(spec, compiler, target),
        };
        let name = format!("ponyrt-{}", target.name);
        let obtain = |found: Spec| match bare_library(&found) {
            Some(library) => Ok(import(&name, &library)?),
            None => Ok(extract(&name, finder.find(&found)?, compiler, target)?),
        };
        let obtained = match found.map(obtain).transpose() {
            Err(SessionError::Ponyc(PonycError::NoReleaseForHost { .. })) => None,
            outcome => outcome?,
        };
        let Some((step, needs)) = obtained else {
            session.reporter.warn(format!(
                "no libponyrt for {0}, so only C links for it: name a compiled one in the manifest, as `runtimes.{0} = \"PATH\"` under `[ponyc]`",
                target.name
            ));
            continue;
        };
        let has_choice = setting.description.has(Component::Sysroot)
            && target.vars.get("libc_from").and_then(toml::Value::as_str) == Some("conda-glibc");
        let glibc =
            has_choice.then(|| sysroot::choose(session, setting, target, &needs)).transpose()?;
        setting.planner.provide(&name, step);
        runtimes.insert(target.name.clone(), Runtime { glibc });
    }
    Ok(runtimes)
}

/// Only a released compiler is known to match a released runtime.
fn official(spec: &Spec, compiler: &Facts, target: &Platform) -> Option<Spec> {
    let is_built = CATALOGUE.cpus.values().any(|cpu| *cpu == target.cpu);
    let version = VersionReq::parse(&format!("={}", release_of(compiler))).ok()?;
    (matches!(spec, Spec::Release(_)) && is_built).then_some(Spec::Release(version))
}

fn release_of(compiler: &Facts) -> &str {
    let (release, _commit) = compiler.version.split_once('-').unwrap_or((&compiler.version, ""));
    if release == "nightly" { &compiler.version } else { release }
}

/// The library itself, where `spec` names it or its folder rather than a whole compiler.
fn bare_library(spec: &Spec) -> Option<PathBuf> {
    let Spec::Path(path) = spec else { return None };
    let itself = path.extension().is_some_and(|ending| ending == "a").then(|| path.clone());
    itself.into_iter().chain(LIBRARIES.map(|name| path.join(name))).find(|file| file.is_file())
}

fn import(name: &str, library: &Path) -> Result<(Arc<Step>, Symbols), PonycError> {
    let (path, node) =
        (TreePath::new(LIBRARIES[0])?, Node::read(library, &fs_err::metadata(library)?)?);
    let import =
        Import::new(Tree { nodes: [(path.clone(), node)].into() }, [(path, library.into())].into());
    Ok((Step::new(name, Action::Import(import)), facts::runtime_needs(library)?))
}

fn extract(
    name: &str,
    Compiler { facts, step }: Compiler,
    compiler: &Facts,
    target: &Platform,
) -> Result<(Arc<Step>, Symbols), PonycError> {
    facts.check_runs_on(target, None)?;
    if release_of(&facts) != release_of(compiler) {
        let (runtime, compiler) = (facts.version, compiler.version.clone());
        return Err(PonycError::OtherRuntime { target: target.name.clone(), runtime, compiler });
    }
    let path = format!("lib/{}/{}", facts.arch, LIBRARIES[0]);
    let parts = vec![Part { path, to: LIBRARIES[0].into(), optional: false, ..Part::whole(step) }];
    let assembly = Assembly { parts, ..Assembly::default() };
    Ok((Step::new(name, Action::Assemble(assembly)), facts.runtime_needs))
}
