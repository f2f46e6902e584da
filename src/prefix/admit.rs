//! Reasons not to install at all.

use super::{Prefix, PrefixError};
use crate::bundle::Description;
use crate::os;
use crate::platform::{Platform, dropped_character};
use crate::ponyc::Libc;
use crate::store::Store;

impl Prefix {
    /// Fails if ponyc could not work from this prefix.
    pub fn check_place(&self) -> Result<(), PrefixError> {
        if Store::is_within_entry(&self.root) {
            return Err(PrefixError::InStore { prefix: self.root.clone() });
        }
        // ponyc sees its own path with links resolved.
        let prefix = if self.is_staged() { self.place.clone() } else { os::resolved(&self.place) };
        if let Some(character) = dropped_character(&prefix) {
            return Err(PrefixError::DroppedPath { prefix, character });
        }
        match std::env::join_paths([&prefix]) {
            Ok(_) => Ok(()),
            Err(_) => Err(PrefixError::Unlistable { prefix }),
        }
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
