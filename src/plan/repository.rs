//! Plans git sources, and the patches that recipes lay over any source.

use super::{Item, Origin, PlanError, Planner, Scope};
use crate::bundle::{Input, Pin};
use crate::git::{Commit, GitError, Remote};
use crate::lock::Reference;
use crate::patch::Patch;
use crate::project::Text;
use crate::project::recipe::Source;

impl Planner<'_> {
    pub(super) fn repository(
        &self,
        name: &str,
        address: &Text,
        source: &Source,
        scope: &Scope<'_>,
    ) -> Result<Item, PlanError> {
        let written = scope.text(address)?;
        let remote = Remote::new(&written, &scope.document.path(""));
        let locked = |kind: &str, short: &Text| -> Result<Commit, PlanError> {
            let name = format!("refs/{kind}/{}", scope.text(short)?);
            // As written, so that a relative folder locks the same in every checkout.
            let reference = Reference { repository: Remote(written.clone()).to_string(), name };
            Ok(self.pins.commit(&reference, || {
                self.registries.resolve_reference(&remote, &reference.name)
            })?)
        };
        let commit = match (&source.commit, &source.branch, &source.tag) {
            (Some(hash), None, None) => {
                scope.text(hash)?.try_into().map_err(|error: GitError| {
                    scope.mistake(
                        hash,
                        error.to_string(),
                        "give all 40 digits, or name a `branch` or a `tag`",
                    )
                })?
            }
            (None, Some(branch), None) => locked("heads", branch)?,
            (None, None, Some(tag)) => locked("tags", tag)?,
            _ => {
                let help = "give one of `commit`, `branch` and `tag`";
                return Err(scope
                    .mistake(address, "a git source needs exactly one revision", help)
                    .into());
            }
        };
        let (version, license) =
            (scope.optional(source.version.as_ref())?, scope.optional(source.license.as_ref())?);
        let input =
            Input { name: name.into(), version, registry: None, pin: Pin::Commit(commit), license };
        Ok(Item { input, origins: vec![Origin::Git(remote)] })
    }
}

pub(super) fn patches(files: &[Text], scope: &Scope<'_>) -> Result<Vec<Patch>, PlanError> {
    let read = |file: &Text| {
        let name = scope.text(file)?;
        let text = fs_err::read(scope.document.path(&name)).map_err(|error| {
            scope.mistake(file, error.to_string(), "a patch's path is relative to the manifest")
        })?;
        Ok(Patch { name, text })
    };
    files.iter().map(read).collect()
}
