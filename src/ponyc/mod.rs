//! The compiler, which arrives already built: finding it, reading it, and fitting the bundle to it.

mod archive;
mod catalogue;
mod error;
mod facts;
mod layout;
mod libc;
mod memo;
mod origin;
mod release;
mod runtimes;
mod spec;
pub mod symbols;
mod sysroot;
mod vendored;

use std::path::{Path, PathBuf};

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

pub(crate) use catalogue::CATALOGUE;
pub use error::PonycError;
pub use facts::{Facts, versions};
use layout::checkout_of;
pub use layout::{PROGRAMS, is_checkout};
pub use libc::Libc;
pub use spec::Spec;
pub(crate) use sysroot::{GLIBC_ROOT_RECIPE, offered_glibc};
pub use vendored::Vendored;

use crate::bundle::binary::LibcVersion;
use crate::pack::Trust;
use crate::plan::PlanError;
use crate::platform::Platform;
use crate::project::{Component, PonycSettings, SysrootUse};
use crate::session::{Session, SessionError, Setting};
use crate::signing::PublicKey;
use crate::tree::Digest;
use origin::{Compiler, Finder};

/// What the command line says about the compiler.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    /// Replaces the manifest's `from` and `sha256`; a path is relative to the working folder.
    pub from: Option<String>,
    pub sha256: Option<Digest>,
    pub releases: Option<Url>,
}

/// What a bundle records of its compiler.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Summary {
    pub version: String,
    /// The LLVM that is linked into it.
    pub llvm_version: Version,
    /// How that LLVM departs from the one its checkout pins, if `libs` supplied it.
    pub llvm_differences: Option<String>,
    pub compiles_c: bool,
    pub libc: Option<Libc>,
    /// The glibc of the bundled sysroot, if this compiler can link against one.
    pub sysroot: Option<LibcVersion>,
    pub sysroot_use: SysrootUse,
    /// The default for `--cpu`. Without one, ponyc compiles for the machine that it runs on.
    pub cpu: Option<String>,
}

/// Adds the chosen compiler, if there is one, and fits the rest of the setting to it.
pub(crate) fn attach(
    session: &Session,
    choice: &Choice,
    setting: &mut Setting<'_>,
) -> Result<(), SessionError> {
    let settings = &session.project.manifest.ponyc;
    let mut trust = Trust { sha256: choice.sha256, keys: Vec::new() };
    let spec = match (&choice.from, &settings.from) {
        (Some(text), _) => Spec::parse(text, Path::new("."))?,
        (None, Some(text)) => {
            trust.sha256 = trust.sha256.or(settings.sha256);
            Spec::parse(text, &session.project.document.path("."))?
        }
        (None, None) if choice.sha256.is_none() => return Ok(()),
        (None, None) => return Err(PonycError::NothingToHash.into()),
    };
    if trust.sha256.is_some() && matches!(&spec, Spec::Path(folder) if folder.is_dir()) {
        return Err(PonycError::NothingToHash.into());
    }
    // Upstream signs nothing, so a key that is trusted for a cache must not bar its releases.
    let is_signed = |file: &Path| file.with_added_extension("minisig").exists();
    if matches!(&spec, Spec::Url(_)) || matches!(&spec, Spec::Path(file) if is_signed(file)) {
        trust.keys =
            PublicKey::load_all(&session.options.trusted_keys).map_err(PonycError::from)?;
    }
    let host = Platform::named(&setting.description.host).map_err(PlanError::from)?;
    let releases = choice
        .releases
        .as_ref()
        .or(settings.releases.as_ref())
        .unwrap_or(&CATALOGUE.releases)
        .clone();
    let libc = Libc::of_this_machine(host);
    let finder = Finder {
        session,
        host,
        libc: libc.or(host.uses_musl().then_some(Libc::Musl)),
        releases,
        trust,
    };
    let Compiler { facts, step } = finder.find(&spec)?;
    facts.check_runs_on(host, libc)?;
    follow_llvm(session, setting, &format!("ponyc {}", facts.version), &facts.llvm)?;

    let runtimes = runtimes::attach(&finder, &spec, &facts, setting)?;

    let mut summary = Summary {
        version: facts.version.clone(),
        llvm_version: facts.llvm.clone(),
        llvm_differences: llvm_differences(&spec, &facts),
        compiles_c: facts.compiles_c,
        libc: facts.libc,
        sysroot: None,
        sysroot_use: settings.sysroot,
        cpu: default_cpu(settings, host)?,
    };
    let floor = facts.libc.and_then(Libc::glibc);
    let lacking = match (floor, setting.description.has(Component::Sysroot)) {
        (None, _) => Some("this compiler's runtime is not built for glibc"),
        (_, false) => Some("`components` leaves out `sysroot`"),
        _ if !host.vars.contains_key("conda_subdir") => {
            Some("there is no choice of glibc for this host")
        }
        _ => None,
    };
    match lacking {
        Some(reason) if settings.sysroot == SysrootUse::Bundled => {
            return Err(PonycError::NoBundledSysroot { reason }.into());
        }
        Some(_) => {}
        None => {
            let glibc = sysroot::choose(session, setting, host, &facts.runtime_needs)?;
            setting.vars.set("glibc", glibc);
            summary.sysroot = Some(glibc);
        }
    }
    // The probes run only on this machine's own platform.
    if let Some(needed) = floor
        .max(summary.sysroot)
        .filter(|_| Platform::current().is_ok_and(|machine| machine.name == host.name))
    {
        setting.system = sysroot::system(session, setting, needed)?;
    }

    if !facts.arch.is_empty() {
        setting.vars.set("arch", &facts.arch);
        setting.description.arch = facts.arch;
    }
    let platforms = setting.description.platforms().map_err(PlanError::from)?;
    let is_absent = |row: &&Platform| platforms.iter().all(|present| present.name != row.name);
    let absent = Platform::all().iter().filter(|row| row.has_sysroot()).filter(is_absent);
    let variables = json!({
        "version": summary.version,
        "glibc": floor,
        "libraries": facts.libraries,
        "sysroot": summary.sysroot.map(|_| summary.sysroot_use),
        "cpu": summary.cpu,
        "launched": host.has_launcher(),
        "targets": platforms[1..],
        "absent": Vec::from_iter(absent),
        "runtimes": runtimes,
    });
    setting.vars.set("ponyc", variables);
    // An archive is listed with the other downloads.
    if let crate::plan::Action::Import(import) = &step.action {
        let pin = crate::bundle::Pin::Tree(import.content);
        setting.description.inputs.insert(origin::input(Some(summary.version.clone()), pin));
    }
    setting.planner.provide(origin::SOURCE, step);
    setting.description.ponyc = Some(summary);
    Ok(())
}

/// The checkout that the manifest takes its compiler from, unless the command line names another.
pub(crate) fn manifests_checkout(session: &Session, choice: &Choice) -> Option<PathBuf> {
    let from = session.project.manifest.ponyc.from.as_ref().filter(|_| choice.from.is_none())?;
    // A build folder need not exist yet.
    let named = crate::os::resolved(&session.project.document.path(from));
    let is_path = !matches!(Spec::parse(from, Path::new(".")), Ok(Spec::Release(_) | Spec::Url(_)));
    let existing = named.ancestors().find(|folder| folder.exists())?;
    checkout_of(existing).filter(|_| is_path && existing.is_dir()).map(Path::to_owned)
}

/// The compiler's own bytes say which LLVM it has, whatever `build/libs` holds by now.
fn llvm_differences(spec: &Spec, facts: &Facts) -> Option<String> {
    let checkout = match spec {
        Spec::Path(folder) => checkout_of(folder),
        _ => None,
    };
    let llvm = facts.has_prebuilt_llvm.then(|| facts.llvm.to_string())?;
    match checkout.and_then(|checkout| Vendored::read(checkout).ok()) {
        Some(vendored) => vendored.differences(&llvm),
        None => Some(format!("the prebuilt LLVM {llvm} lacks ponyc's patches")),
    }
}

/// Moves the setting to the LLVM major of `subject`, unless the manifest asks for another.
pub(crate) fn follow_llvm(
    session: &Session,
    setting: &mut Setting<'_>,
    subject: &str,
    llvm: &Version,
) -> Result<(), PonycError> {
    let (subject, found) = (subject.to_owned(), u32::try_from(llvm.major).unwrap_or(u32::MAX));
    if found == setting.description.llvm {
        return Ok(());
    } else if session.project.manifest.bundle.llvm.is_some() {
        return Err(PonycError::OtherLlvm { subject, found, asked: setting.description.llvm });
    }
    let offered = session
        .project
        .cookbook
        .vars
        .get("llvm_versions")
        .and_then(|versions| versions.get(found.to_string())?.as_str());
    let version = offered.ok_or(PonycError::UnofferedLlvm { subject, found })?;
    setting.vars.set("llvm", found);
    setting.vars.set("llvm_version", version);
    (setting.description.llvm, setting.description.llvm_version) = (found, version.into());
    Ok(())
}

/// Programs meant for other machines must not depend on the CPU that compiled them.
fn default_cpu(settings: &PonycSettings, host: &Platform) -> Result<Option<String>, PonycError> {
    let is_name = |cpu: &str| {
        !cpu.is_empty()
            && cpu != "native"
            && cpu.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    match &settings.cpu {
        Some(cpu) if !is_name(cpu) => Err(PonycError::BadCpu { cpu: cpu.clone() }),
        Some(cpu) => Ok(Some(cpu.clone())),
        None if settings.sysroot == SysrootUse::Bundled => {
            Ok(host.vars.get("baseline_cpu").and_then(toml::Value::as_str).map(str::to_owned))
        }
        None => Ok(None),
    }
}
