//! Reasons not to install at all.

use super::{Prefix, PrefixError};
use crate::bundle::Description;
use crate::platform::Platform;
use crate::ponyc::Libc;
use crate::store::Store;

impl Prefix {
    /// Fails if ponyc could not work from this prefix.
    pub fn check_place(&self) -> Result<(), PrefixError> {
        if Store::is_within_entry(&self.root) {
            return Err(PrefixError::InStore { prefix: self.root.clone() });
        }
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
        if self.is_staged() {
            return Ok(());
        }
        let refuse = |needs, has| Err(PrefixError::CannotRun { needs, has });
        let here = match Platform::native() {
            Ok(here) if here.name == bundle.host => here,
            other => {
                return refuse(
                    bundle.host.clone(),
                    other.map_or_else(|unknown| unknown.name, |here| here.name.clone()),
                );
            }
        };
        // Where there is no glibc, only the LLVM tools need one, and `run` brings it.
        match (bundle.glibc_floor, Libc::of_this_machine(here).and_then(Libc::glibc)) {
            (Some(floor), Some(glibc)) if floor > glibc => {
                refuse(format!("glibc {floor}"), format!("glibc {glibc}"))
            }
            _ => Ok(()),
        }
    }
}
