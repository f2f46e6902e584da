//! Hashes files whose blocks arrive in any order, on any thread.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use blake3::hazmat::{self, ChainingValue, HasherExt, Mode};

use super::{BLOCK_SIZE, Member};
use crate::tree::{Digest, TreePath};

#[derive(Default)]
pub(super) struct Checker {
    unfinished: Mutex<HashMap<TreePath, BTreeMap<u64, ChainingValue>>>,
}

impl Checker {
    /// Returns the hash of the whole file with the last of its parts.
    pub(super) fn add(&self, file: &Member<'_>, offset: u64, part: &[u8]) -> Option<Digest> {
        if part.len() as u64 == file.size {
            return Some(Digest::of(part));
        }
        let value = blake3::Hasher::new().set_input_offset(offset).update(part).finalize_non_root();
        let mut unfinished = self.unfinished.lock().unwrap_or_else(PoisonError::into_inner);
        let parts = unfinished.entry(file.path.clone()).or_default();
        parts.insert(offset, value);
        if (parts.len() as u64) < file.size.div_ceil(BLOCK_SIZE as u64) {
            return None;
        }
        let values: Vec<ChainingValue> = unfinished.remove(file.path)?.into_values().collect();
        let (left, right) = halves(&values);
        Some(hazmat::merge_subtrees_root(&left, &right, Mode::Hash).into())
    }
}

/// BLAKE3 gives the left side the largest power of two that leaves something for the right.
fn halves(values: &[ChainingValue]) -> (ChainingValue, ChainingValue) {
    let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
    (merge(left), merge(right))
}

fn merge(values: &[ChainingValue]) -> ChainingValue {
    if let [only] = values {
        return *only;
    }
    let (left, right) = halves(values);
    hazmat::merge_subtrees_non_root(&left, &right, Mode::Hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_in_any_order_give_the_hash_of_the_whole() {
        let mut bytes = vec![0; 6 * BLOCK_SIZE + 1];
        blake3::Hasher::new().finalize_xof().fill(&mut bytes);
        let path = TreePath::new("file").unwrap();
        for size in [
            1,
            BLOCK_SIZE,
            BLOCK_SIZE + 1,
            2 * BLOCK_SIZE,
            3 * BLOCK_SIZE - 1,
            4 * BLOCK_SIZE + 1024,
            bytes.len(),
        ] {
            let file = Member {
                path: &path,
                size: size as u64,
                executable: false,
                digest: Digest::of(&bytes[..size]),
            };
            let checker = Checker::default();
            let parts = bytes[..size].chunks(BLOCK_SIZE).enumerate().rev();
            let digests: Vec<Digest> = parts
                .filter_map(|(index, part)| checker.add(&file, (index * BLOCK_SIZE) as u64, part))
                .collect();
            assert_eq!(digests, [file.digest], "{size} bytes");
        }
    }
}
