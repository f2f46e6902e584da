//! Conditions that ponyc settles while it compiles. Code that they leave out is not counted.

use super::pony::syntax::{Expression, Kind, Suffix};

pub struct Conditions {
    triple: String,
    defines: Vec<String>,
}

impl Conditions {
    pub fn new(triple: &str, defines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { triple: triple.into(), defines: defines.into_iter().map(Into::into).collect() }
    }

    /// The condition of an `ifdef`, or the guard of a `use`.
    pub fn holds(&self, condition: &Expression) -> bool {
        let flag = |kind: &Kind| match kind {
            Kind::Name(name) => Some(self.platform_flag(name)),
            Kind::Text(name) => Some(self.defines.contains(name)),
            _ => None,
        };
        evaluate(condition, &flag) == Some(true)
    }

    /// The value of a condition that calls such as `Platform.windows()` decide.
    pub fn platform_test(&self, condition: &Expression) -> Option<bool> {
        evaluate(condition, &|kind| match kind {
            Kind::Postfix(receiver, suffixes) => match (&receiver.kind, &suffixes[..]) {
                (Kind::Name(name), [Suffix::Dot(flag), Suffix::Call(_)]) if name == "Platform" => {
                    Some(self.platform_flag(flag))
                }
                _ => None,
            },
            _ => None,
        })
    }

    fn platform_flag(&self, flag: &str) -> bool {
        let architecture = self.triple.split('-').next().unwrap_or_default();
        let any = |flags: &[&str]| flags.iter().any(|flag| self.platform_flag(flag));
        match flag {
            "debug" | "littleendian" => true,
            "linux" | "freebsd" | "dragonfly" | "openbsd" | "windows" => self.triple.contains(flag),
            "osx" => self.triple.contains("-apple-"),
            "bsd" => any(&["freebsd", "dragonfly", "openbsd"]),
            "posix" => any(&["linux", "osx", "bsd"]),
            "x86" => matches!(architecture, "x86_64" | "amd64" | "i386" | "i686"),
            "arm" => architecture.starts_with("arm") || architecture == "aarch64",
            "ilp32" => !architecture.contains("64"),
            "lp64" => !any(&["ilp32", "windows"]),
            "llp64" => !any(&["ilp32", "lp64"]),
            "native128" => !any(&["ilp32"]) && !self.triple.contains("msvc"),
            _ => false,
        }
    }
}

fn evaluate(condition: &Expression, leaf: &dyn Fn(&Kind) -> Option<bool>) -> Option<bool> {
    match &condition.kind {
        Kind::Group(block) if block.len() == 1 => evaluate(&block[0], leaf),
        Kind::Not(operand) => evaluate(operand, leaf).map(|value| !value),
        Kind::Infix { operator: operator @ ("and" | "or"), operands } => {
            let decisive = *operator == "or";
            for operand in operands {
                if evaluate(operand, leaf)? == decisive {
                    return Some(decisive);
                }
            }
            Some(!decisive)
        }
        other => leaf(other),
    }
}
