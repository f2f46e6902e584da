//! A bound on the work of one plan's templates, so that a runaway ends in an error.

use std::cell::Cell;
use std::rc::Rc;

/// In the template engine's fuel: one pays for an instruction, or for `BYTES_PER_FUEL` of data.
pub const MAX_FUEL: u64 = 1_000_000;
pub const BYTES_PER_FUEL: u64 = 64;
/// What a round of `each` costs, since it keeps a copy of the variables.
pub const ROUND: u64 = 50;

/// What has been spent. Clones share it.
#[derive(Clone, Default)]
pub struct Budget(Rc<Cell<u64>>);

impl Budget {
    pub fn spend(&self, fuel: u64) {
        self.0.update(|spent| spent + fuel);
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() > MAX_FUEL
    }
}

/// What reading or keeping a text costs.
pub fn cost(text: &str) -> u64 {
    1 + text.len() as u64 / BYTES_PER_FUEL
}
