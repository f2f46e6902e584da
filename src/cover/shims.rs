//! The counts of C code, from llvm-cov's exports.
//!
//! Only lines come from its lcov export, which adds up distinct branches of one macro and lists
//! a header's function once for each shim. Its JSON export keeps all of them apart.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use serde::Deserialize;

use super::report::{Branch, Counts, Function};

#[derive(Deserialize)]
struct Export {
    data: [Data; 1],
}

#[derive(Deserialize)]
struct Data {
    functions: Vec<Instance>,
}

/// A function as one shim compiled it. Its file 0 is where it stands; the others are macros.
#[derive(Deserialize)]
struct Instance {
    name: String,
    count: u64,
    filenames: Vec<PathBuf>,
    /// Line and column of the start and of the end, count, file, expanded file, kind.
    regions: Vec<[u64; 8]>,
    /// The same, with two counts: true and false.
    branches: Vec<[u64; 9]>,
}

const EXPANSION: u64 = 1;

impl Instance {
    /// Where a place in a macro is used in the function itself.
    fn site(&self, line: u64, column: u64, file: u64) -> (u64, u64) {
        let expansion =
            |file| self.regions.iter().find(|region| region[7] == EXPANSION && region[6] == file);
        let outwards = std::iter::successors(expansion(file), |region| expansion(region[5]));
        outwards
            .take(self.regions.len())
            .last()
            .map_or((line, column), |region| (region[0], region[1]))
    }
}

/// The profile, in text form, with an unrelated number in each counter.
///
/// No export marks an outcome that cannot happen, such as the end of `while (1)`. Under this
/// profile, only those come to zero.
pub fn scrambled(profile: &str) -> String {
    let (mut text, mut heading) = (String::new(), "");
    for (index, line) in profile.lines().enumerate() {
        if line.is_empty() || line.starts_with('#') {
            heading = line;
        } else if heading == "# Counter Values:" {
            let number = BuildHasherDefault::<DefaultHasher>::default().hash_one(index) >> 24;
            text += &format!("{number}\n");
            continue;
        }
        text += &format!("{line}\n");
    }
    text
}

/// `possible` is the JSON export under the [`scrambled`] profile.
pub fn read(lcov: &str, json: &str, possible: &str) -> Option<BTreeMap<PathBuf, Counts>> {
    let instances = |json| {
        serde_json::from_str(json).ok().map(|Export { data: [data] }| data.functions.into_iter())
    };
    let mut files = lines(lcov)?;
    let mut functions = BTreeMap::<_, u64>::new();
    let mut branches = BTreeMap::<_, [Option<u64>; 2]>::new();
    for (instance, possible) in instances(json)?.zip(instances(possible)?) {
        let path = instance.filenames.first()?;
        // A static function's name starts with its shim's path.
        let name = instance.name.rsplit(':').next()?.to_owned();
        *functions.entry((path.clone(), instance.regions.first()?[0], name)).or_default() +=
            instance.count;
        // All the branches of a system header's macro have one place.
        let mut seen = BTreeMap::<_, u32>::new();
        for (&[line, column, _, _, yes, no, file, ..], possible) in
            instance.branches.iter().zip(&possible.branches)
        {
            let place = (file, line, column);
            let nth = *seen.entry(place).and_modify(|nth| *nth += 1).or_default();
            let key = (path.clone(), instance.site(line, column, file), (place, nth));
            let (sums, can) = (branches.entry(key).or_default(), [possible[4], possible[5]]);
            for ((sum, count), weight) in sums.iter_mut().zip([yes, no]).zip(can) {
                // A function that the linker dropped has no counters to scramble.
                if weight > 0 || can == [0, 0] {
                    *sum.get_or_insert(0) += count;
                }
            }
        }
    }
    for ((path, line, name), calls) in functions {
        let function = Function { name, line: line as u32, calls, is_literal: false };
        files.entry(path).or_default().functions.push(function);
    }
    for ((path, (line, _), _), sums) in branches {
        let outcomes =
            ["true", "false"].into_iter().zip(sums).filter_map(|(label, sum)| Some((label, sum?)));
        let branch = Branch { line: line as u32, outcomes: outcomes.collect() };
        files.entry(path).or_default().branches.push(branch);
    }
    Some(files)
}

fn lines(lcov: &str) -> Option<BTreeMap<PathBuf, Counts>> {
    let (mut files, mut path) = (BTreeMap::<PathBuf, Counts>::new(), "");
    for record in lcov.lines() {
        match record.split_once(':') {
            Some(("SF", name)) => path = name,
            Some(("DA", numbers)) => {
                let (line, count) = numbers.split_once(',')?;
                let counts = files.entry(path.into()).or_default();
                counts.lines.push((line.parse().ok()?, count.parse().ok()?));
            }
            _ => {}
        }
    }
    Some(files)
}
