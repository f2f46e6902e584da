//! Says what this machine has and lacks for building a bundle and linking Pony programs.

mod linux;
pub mod sdks;

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

use crate::os;
use crate::platform::Platform;
use crate::prefix::Prefix;
use crate::sandbox::Isolation;
use crate::session::{Session, SessionError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Fine,
    /// It works, but less well than it could.
    Limited,
    Broken,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub subject: String,
    pub verdict: Verdict,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Finding {
    fn fine(subject: &str, detail: impl Display) -> Self {
        Self {
            subject: subject.into(),
            verdict: Verdict::Fine,
            detail: detail.to_string(),
            remedy: None,
        }
    }

    fn limited(subject: &str, detail: impl Display, remedy: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Limited,
            remedy: Some(remedy.into()),
            ..Self::fine(subject, detail)
        }
    }

    fn broken(subject: &str, error: &dyn miette::Diagnostic) -> Self {
        Self {
            verdict: Verdict::Broken,
            remedy: error.help().map(|help| help.to_string()),
            ..Self::fine(subject, error)
        }
    }
}

pub fn examine(session: Result<Session, SessionError>, prefix: &Prefix) -> Vec<Finding> {
    let platform = match Platform::native() {
        Ok(platform) => platform,
        Err(error) => return vec![Finding::broken("platform", &error)],
    };
    let glibc = crate::ponyc::Libc::of_this_machine(platform)
        .map(|libc| format!(", {libc}"))
        .unwrap_or_default();
    let mut findings = vec![Finding::fine("platform", format!("{}{glibc}", platform.name))];
    match session {
        Ok(session) => findings.extend([
            Finding::fine(
                "manifest",
                session
                    .project
                    .path
                    .as_ref()
                    .map_or("the embedded one".into(), |path| path.display().to_string()),
            ),
            match session.store.bar_to_linking() {
                None => Finding::fine("store", session.store.home().display()),
                Some(bar) => {
                    Finding::limited("store", bar, "use `install`, or another `PONYPACK_HOME`")
                }
            },
            isolation(&session).unwrap_or_else(|error| Finding::broken("isolation", &error)),
        ]),
        Err(error) => findings.push(Finding::broken("set-up", &error)),
    }
    findings.push(installation(prefix));
    if platform.os == "linux" {
        findings.extend(linux::findings(platform));
    }
    findings.extend(sdks::findings(platform));
    findings
}

fn isolation(session: &Session) -> Result<Finding, SessionError> {
    Ok(match session.executor()?.sandbox()?.isolation() {
        level
            if level == Isolation::Namespaces
                || (!os::HAS_NAMESPACES && level == os::confine::LEVEL) =>
        {
            Finding::fine("isolation", level)
        }
        level => Finding::limited(
            "isolation",
            level,
            "builds see more of the host; on Linux, allow user namespaces (Ubuntu does for its `bubblewrap` package)",
        ),
    })
}

fn installation(prefix: &Prefix) -> Finding {
    let versions = match prefix.check_place().and_then(|()| prefix.list()) {
        Ok(versions) => versions,
        Err(error) => return Finding::broken("prefix", &error),
    };
    let Some(active) = versions.iter().find(|version| version.active) else {
        return match versions.len() {
            0 => Finding::fine("prefix", "nothing is installed"),
            _ => Finding::limited("prefix", "no version is active", "run `ponypack switch`"),
        };
    };
    let (detail, bin) = (format!("{} is active", active.name), prefix.bin());
    let real = |path: &Path| os::real_path(path).ok();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&path);
    if !os::entry_point(&bin, "ponyc").exists() {
        return Finding::fine("prefix", format!("{detail}, and has no compiler"));
    }
    let remedy = match folders.find(|folder| os::entry_point(folder, "ponyc").exists()) {
        Some(first) if real(&first) == real(&bin) => return Finding::fine("prefix", detail),
        Some(first) => format!(
            "`{}` has another ponyc; put `{}` before it on `PATH`",
            first.display(),
            bin.display()
        ),
        None => format!("add `{}` to `PATH`", bin.display()),
    };
    Finding::limited("prefix", detail, remedy)
}
