//! Reasons not to install at all.

use super::{Prefix, PrefixError};
use crate::bundle::Description;
use crate::bundle::binary::LibcVersion;
use crate::platform::Platform;

impl Prefix {
    /// Fails if ponyc could not work from this prefix.
    pub fn check_place(&self) -> Result<(), PrefixError> {
        // ponyc sees its own path with links resolved.
        let real = self.place.ancestors().filter(|_| !self.is_staged()).find_map(|known| {
            Some(known.canonicalize().ok()?.join(self.place.strip_prefix(known).ok()?))
        });
        let on_windows = Platform::current().is_ok_and(|platform| platform.os == "windows");
        let prefix = real.filter(|_| !on_windows).unwrap_or(self.place.clone());
        let found = crate::ponyc::dropped_character(&prefix);
        found.map_or(Ok(()), |character| Err(PrefixError::DroppedPath { prefix, character }))
    }

    /// Fails if the bundle's programs could not run here. A staged prefix is for another machine.
    pub(super) fn check_host(&self, bundle: &Description) -> Result<(), PrefixError> {
        let is_musl = Platform::native().is_ok_and(Platform::uses_musl);
        let here = Platform::native()
            .map_or_else(|unknown| unknown.name, |platform| platform.name.clone());
        let glibc =
            crate::os::glibc_version().and_then(|version| version.parse::<LibcVersion>().ok());
        match bundle.glibc_floor {
            _ if self.is_staged() => Ok(()),
            _ if bundle.host != here => {
                Err(PrefixError::CannotRun { needs: bundle.host.clone(), has: here })
            }
            // There only the LLVM tools need glibc, and `run` brings it.
            Some(_) if is_musl => Ok(()),
            Some(floor) if Some(floor) > glibc => Err(PrefixError::CannotRun {
                needs: format!("glibc {floor}"),
                has: glibc.map_or("none".into(), |version| format!("glibc {version}")),
            }),
            _ => Ok(()),
        }
    }
}
