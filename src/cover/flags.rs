//! The user's flags for ponyc. All pass through; some also tell what ponyc will compile.

use super::CoverError;

/// ponyc's options that take a value, with their short names.
const VALUED: &[(&str, Option<char>)] = &[
    ("abi", None),
    ("bin-name", Some('b')),
    ("cpu", None),
    ("define", Some('D')),
    ("features", None),
    ("link-arch", None),
    ("output", Some('o')),
    ("pass", Some('r')),
    ("path", Some('p')),
    ("plugin", None),
    ("safe", None),
    ("sysroot", None),
    ("triple", None),
    ("verbose", Some('V')),
    ("width", Some('w')),
];

pub struct Flags<'a> {
    pub words: &'a [String],
    values: Vec<(&'static str, &'a str)>,
}

impl<'a> Flags<'a> {
    pub fn parse(words: &'a [String]) -> Result<Self, CoverError> {
        let (mut values, mut rest) = (Vec::new(), words.iter().peekable());
        while let Some(word) = rest.next() {
            if word == "--release" || (word.starts_with("-O") && word != "-O0") {
                return Err(CoverError::Optimised { flag: word.clone() });
            }
            if !word.starts_with('-') {
                return Err(CoverError::Flag {
                    flag: word.clone(),
                    reason: "it is not a flag, and `cover` compiles one package",
                });
            }
            let Some((name, attached)) = valued_option(word) else { continue };
            if matches!(name, "output" | "bin-name" | "pass") {
                return Err(CoverError::Flag {
                    flag: word.clone(),
                    reason: "`cover` links the program in a temporary folder, to run it",
                });
            }
            let value = attached
                .or_else(|| rest.next_if(|next| !next.starts_with('-')).map(String::as_str));
            values.push((name, value.unwrap_or_default()));
        }
        Ok(Self { words, values })
    }

    pub fn all(&self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.values.iter().filter(move |(given, _)| *given == name).map(|(_, value)| *value)
    }

    pub fn last(&self, name: &'a str) -> Option<&'a str> {
        self.all(name).last()
    }
}

/// ponyc takes `--name=value`, any unique start of a name, `-nvalue` and `-n=value`.
fn valued_option(word: &str) -> Option<(&'static str, Option<&str>)> {
    if let Some(long) = word.strip_prefix("--") {
        let (start, value) =
            long.split_once('=').map_or((long, None), |(start, value)| (start, Some(value)));
        return VALUED
            .iter()
            .find(|(name, _)| name.starts_with(start))
            .map(|(name, _)| (*name, value));
    }
    VALUED.iter().find_map(|(name, short)| {
        let value = word[1..].strip_prefix((*short)?)?.trim_start_matches('=');
        Some((*name, Some(value).filter(|value| !value.is_empty())))
    })
}
