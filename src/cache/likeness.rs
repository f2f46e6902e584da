//! Finds, for each large file, an earlier one that holds much of the same code.

use std::collections::HashMap;
use std::path::Path;

use super::delta::{self, Base};
use crate::blocks::{self, Block, Loader, Member, workers};
use crate::tree::TreeError;

/// A file is known by about one sample in this many bytes.
const SAMPLE_SPACING: u64 = 4096;
/// A patch is tried where one sample in this many is shared.
const SHARED_ONE_IN: usize = 8;
/// A sample is remembered in this many files at most, which keeps the search linear.
const HOLDERS: usize = 8;

/// For each of `files`, the index of its base, which is always a lower one.
pub fn choose_bases(root: &Path, files: &[Member<'_>]) -> Result<Vec<Option<usize>>, TreeError> {
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
    let mut bases = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let samples = samples(root, file)?;
        let mut shared: HashMap<usize, usize> = HashMap::new();
        for sample in &samples {
            let holders = holders.entry(*sample).or_default();
            holders.iter().for_each(|earlier| *shared.entry(*earlier).or_default() += 1);
            if file.size <= Base::MAX_SIZE && holders.len() < HOLDERS {
                holders.push(index);
            }
        }
        let best =
            shared.into_iter().max_by_key(|&(earlier, count)| (count, std::cmp::Reverse(earlier)));
        bases.push(
            best.filter(|(_, count)| count * SHARED_ONE_IN >= samples.len())
                .map(|(earlier, _)| earlier),
        );
    }
    Ok(bases)
}

fn samples(root: &Path, file: &Member<'_>) -> Result<Vec<u64>, TreeError> {
    let loader = Loader::new(root);
    let sample = |bytes: &mut Vec<u8>, block: Block<'_>| {
        loader.load(&block, bytes)?;
        let mut hashes: Vec<u64> =
            delta::seeds(bytes, SAMPLE_SPACING).map(|(_, hash)| hash).collect();
        hashes.dedup();
        Ok::<_, TreeError>(hashes)
    };
    let mut samples = Vec::new();
    workers::map_in_order(
        workers::count(),
        blocks::cut([(*file).into()].into_iter()),
        sample,
        |hashes| {
            samples.extend(hashes);
            Ok(())
        },
    )?;
    samples.sort_unstable();
    samples.dedup();
    Ok(samples)
}
