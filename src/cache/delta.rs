//! Describes a block of one file as a patch against another file.
//!
//! Two links of the same object code agree everywhere but in their 32-bit relocations, which come
//! every few dozen bytes. A general compressor has to end a match at each one. Here a copy runs
//! through them and records the difference of the two words, and since whole sections move by one
//! distance, those differences repeat and compress to almost nothing.

use std::io;

/// Bytes that must agree exactly before a copy is tried.
const SEED: usize = 16;
/// One position in this many is a seed, chosen by content so that both files pick the same ones.
const SEED_SPACING: u64 = 16;
const WORD: usize = 4;

// Scores count bytes that need not be sent as literals.
const REPEATED_FIX_COST: isize = 1;
const NEW_FIX_COST: isize = 8;
const GIVE_UP_AFTER: isize = 96;
const WORTH_A_COPY: isize = 40;

/// A file that patches refer to, indexed by its seeds.
pub struct Base {
    bytes: Vec<u8>,
    positions: Vec<u32>,
}

/// The streams of a patch. Each holds one kind of data, so each is compressed by itself.
#[derive(Default)]
pub struct Patch<B = Vec<u8>> {
    /// For each copy: the literals before it, its length, and its jump in the base.
    pub copies: B,
    pub literals: B,
    /// For each fix: its distance from the last one, and whether the word becomes zero.
    pub gaps: B,
    /// For each fix that is not a zero: what to add to the word.
    pub addends: B,
}

/// The positions in `bytes` that are seeds at the given spacing, each with its hash.
pub fn seeds(bytes: &[u8], spacing: u64) -> impl Iterator<Item = (usize, u64)> {
    let threshold = u64::MAX / spacing;
    bytes.array_windows::<SEED>().enumerate().filter_map(move |(at, window)| {
        let seed = u128::from_le_bytes(*window);
        let head = (seed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // Subtracting one leaves out runs of zeros, which match everywhere and say nothing.
        (head.wrapping_sub(1) < threshold).then(|| {
            let both = head.rotate_left(32) ^ (seed >> 64) as u64;
            (at, both.wrapping_mul(0xd6e8_feb8_6659_fd93))
        })
    })
}

impl Base {
    /// With its index, a base of this size stays well under a gigabyte of memory.
    pub const MAX_SIZE: u64 = 640 << 20;

    pub fn new(bytes: Vec<u8>) -> Self {
        let mut positions = vec![0; bytes.len() / SEED_SPACING as usize + 1];
        for (at, hash) in seeds(&bytes, SEED_SPACING) {
            let slot = slot(hash, positions.len());
            positions[slot] = at as u32;
        }
        Self { bytes, positions }
    }

    pub fn diff(&self, block: &[u8]) -> Patch {
        let mut encoder = Encoder::default();
        let mut fixes = Vec::new();
        while let Some(copy) = self.next_copy(block, &encoder, &mut fixes) {
            encoder.push(block, &self.bytes, &copy, &fixes);
        }
        encoder.patch.literals.extend(&block[encoder.block_end..]);
        encoder.patch
    }

    /// Finds the next copy, and leaves the places of its fixes in `fixes`.
    fn next_copy(&self, block: &[u8], done: &Encoder, fixes: &mut Vec<usize>) -> Option<Copy> {
        let rest = &block[done.block_end..];
        seeds(rest, SEED_SPACING).find_map(|(at, hash)| {
            let indexed = self.positions[slot(hash, self.positions.len())] as usize;
            // Common code has many homes in the base; the one in step with the last copy is best.
            let from = [done.base_end + at, indexed]
                .into_iter()
                .find(|&from| self.bytes.get(from..from + SEED) == Some(&rest[at..at + SEED]))?;
            let back = reach_back(&rest[..at], &self.bytes[..from]);
            let (at, from) = (at - back, from - back);
            let (len, score) = reach_forward(&rest[at..], &self.bytes[from..], fixes);
            (score >= WORTH_A_COPY).then_some(Copy { at: done.block_end + at, from, len })
        })
    }
}

fn slot(hash: u64, slots: usize) -> usize {
    (((hash >> 32) * slots as u64) >> 32) as usize
}

struct Copy {
    at: usize,
    from: usize,
    len: usize,
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// How far before a seed the two sides still mostly agree.
fn reach_back(new: &[u8], old: &[u8]) -> usize {
    // The bound keeps a long run of seeds that all fail from taking quadratic time.
    let pairs = new.iter().rev().zip(old.iter().rev()).take(1024);
    let (mut score, mut best, mut reach) = (0, 0, 0);
    for (distance, (a, b)) in pairs.enumerate() {
        score += if a == b { 1 } else { -2 };
        if score > best {
            (best, reach) = (score, distance + 1);
        } else if score < best - GIVE_UP_AFTER / 4 {
            break;
        }
    }
    reach
}

/// The length and score of the best copy that starts here.
fn reach_forward(new: &[u8], old: &[u8], fixes: &mut Vec<usize>) -> (usize, isize) {
    fixes.clear();
    let mut recent = [0; 8];
    let (mut at, mut score) = (0, 0);
    let (mut best_len, mut best_score, mut best_fixes) = (0, 0, 0);
    while score > best_score - GIVE_UP_AFTER {
        let same = common_prefix(&new[at..], &old[at..]);
        at += same;
        score += same as isize;
        if score > best_score {
            (best_len, best_score, best_fixes) = (at, score, fixes.len());
        }
        let (Some(wanted), Some(found)) = (word(new, at), word(old, at)) else {
            break;
        };
        let addend = wanted.wrapping_sub(found);
        if wanted == 0 || recent.contains(&addend) {
            score -= REPEATED_FIX_COST;
        } else {
            score -= NEW_FIX_COST;
            recent[fixes.len() % recent.len()] = addend;
        }
        fixes.push(at);
        at += WORD;
    }
    fixes.truncate(best_fixes);
    (best_len, best_score)
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let mut same = 0;
    for (x, y) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        let differing = u64::from_le_bytes(*x) ^ u64::from_le_bytes(*y);
        if differing != 0 {
            return same + differing.trailing_zeros() as usize / 8;
        }
        same += 8;
    }
    same + a[same..].iter().zip(&b[same..]).take_while(|(x, y)| x == y).count()
}

#[derive(Default)]
struct Encoder {
    patch: Patch,
    block_end: usize,
    base_end: usize,
    fix_end: usize,
}

impl Encoder {
    fn push(&mut self, block: &[u8], base: &[u8], copy: &Copy, fixes: &[usize]) {
        let patch = &mut self.patch;
        patch.literals.extend(&block[self.block_end..copy.at]);
        let jump = copy.from as i64 - self.base_end as i64;
        put_number(&mut patch.copies, (copy.at - self.block_end) as u64);
        put_number(&mut patch.copies, copy.len as u64);
        put_number(&mut patch.copies, ((jump << 1) ^ (jump >> 63)) as u64);
        for fix in fixes {
            let at = copy.at + fix;
            let (wanted, found) = word(block, at)
                .zip(word(base, copy.from + fix))
                .expect("a fix lies inside its copy");
            // Object files hold zeros where a linked program holds addresses.
            put_number(&mut patch.gaps, ((at - self.fix_end) as u64) << 1 | u64::from(wanted == 0));
            if wanted != 0 {
                patch.addends.extend(wanted.wrapping_sub(found).to_le_bytes());
            }
            self.fix_end = at + WORD;
        }
        self.block_end = copy.at + copy.len;
        self.base_end = copy.from + copy.len;
    }
}

impl<B: std::ops::Deref<Target = [u8]>> Patch<B> {
    /// Fills `block`; `read_base` fills a buffer from an offset of the base.
    pub fn apply(
        &self,
        block: &mut [u8],
        mut read_base: impl FnMut(&mut [u8], u64) -> io::Result<()>,
    ) -> io::Result<()> {
        let malformed = || io::Error::new(io::ErrorKind::InvalidData, "a patch is malformed");
        let (mut copies, mut literals) = (&self.copies[..], &self.literals[..]);
        let (mut rest, mut base_end) = (&mut *block, 0_u64);
        while !copies.is_empty() {
            let (target, jump) =
                take_copy(&mut copies, &mut literals, &mut rest).ok_or_else(malformed)?;
            let from = base_end.wrapping_add_signed(jump);
            read_base(target, from)?;
            base_end = from.wrapping_add(target.len() as u64);
        }
        if rest.len() != literals.len() {
            return Err(malformed());
        }
        rest.copy_from_slice(literals);
        self.fix(block).ok_or_else(malformed)
    }

    fn fix(&self, mut rest: &mut [u8]) -> Option<()> {
        let mut gaps = &self.gaps[..];
        let mut addends = self.addends.as_chunks::<WORD>().0.iter();
        while !gaps.is_empty() {
            let gap = take_number(&mut gaps)?;
            let (word, after) = rest.get_mut((gap >> 1) as usize..)?.split_first_chunk_mut()?;
            let fixed = match gap & 1 {
                0 => u32::from_le_bytes(*word).wrapping_add(u32::from_le_bytes(*addends.next()?)),
                _ => 0,
            };
            *word = fixed.to_le_bytes();
            rest = after;
        }
        Some(())
    }
}

/// Places the literals before the next copy, and returns the copy's target and jump.
fn take_copy<'a>(
    copies: &mut &[u8],
    literals: &mut &[u8],
    rest: &mut &'a mut [u8],
) -> Option<(&'a mut [u8], i64)> {
    let count = take_number(copies)? as usize;
    rest.split_off_mut(..count)?.copy_from_slice(literals.split_off(..count)?);
    let target = rest.split_off_mut(..take_number(copies)? as usize)?;
    let jump = take_number(copies)?;
    Some((target, (jump >> 1) as i64 ^ -((jump & 1) as i64)))
}

fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn apply(patch: &Patch, base: &[u8], size: usize) -> io::Result<Vec<u8>> {
        let mut block = vec![0; size];
        patch.apply(&mut block, |buffer, offset| {
            io::Read::read_exact(&mut base.get(offset as usize..).unwrap_or_default(), buffer)
        })?;
        Ok(block)
    }

    #[test]
    fn moved_addresses_cost_almost_nothing() {
        let mut old = vec![0; 200_000];
        blake3::Hasher::new().finalize_xof().fill(&mut old);
        let mut new = [b"inserted".as_slice(), &old].concat();
        for at in (100..new.len() - WORD).step_by(40) {
            let moved = word(&new, at).unwrap().wrapping_add(0x1234);
            new[at..at + WORD].copy_from_slice(&moved.to_le_bytes());
        }
        let patch = Base::new(old.clone()).diff(&new);
        assert_eq!(apply(&patch, &old, new.len()).unwrap(), new);
        let streams = [patch.copies, patch.literals, patch.gaps, patch.addends].concat();
        assert!(zstd::bulk::compress(&streams, 3).unwrap().len() < 400);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_edit_comes_back(
            old in vec(prop_oneof![Just(0_u8), any::<u8>()], 0..2000),
            edits in vec((0..2000_usize, 0..9_usize, vec(prop_oneof![Just(0_u8), any::<u8>()], 0..9)), 0..30),
        ) {
            let mut new = old.clone();
            for (at, removed, inserted) in edits {
                new.splice(at.min(new.len())..(at + removed).min(new.len()), inserted);
            }
            let patch = Base::new(old.clone()).diff(&new);
            prop_assert_eq!(apply(&patch, &old, new.len()).unwrap(), new);
        }

        #[test]
        fn a_patch_that_overfills_its_block_is_refused(copies in vec(any::<u8>(), 0..20), gaps in vec(any::<u8>(), 0..20)) {
            let patch = Patch { copies, literals: vec![1; 301], gaps, addends: vec![2; 8] };
            prop_assert!(apply(&patch, &[3; 200], 300).is_err());
        }
    }
}
