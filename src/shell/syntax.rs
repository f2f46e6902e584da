//! An environment written out for a shell or a CI job. Every value stays text.

use std::fmt::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::ShellError;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Syntax {
    /// sh, bash and zsh
    #[value(alias = "bash", alias = "zsh")]
    Sh,
    Fish,
    #[value(alias = "pwsh")]
    Powershell,
    /// Lines to append to `$GITHUB_ENV`
    Github,
}

#[derive(Debug, Clone, Serialize)]
pub struct Variables {
    /// Folders to put in front of `PATH`, in order.
    pub path: Vec<PathBuf>,
    pub set: Vec<(String, String)>,
}

impl Variables {
    /// `current_path` is only for GitHub's file, which expands nothing.
    pub fn render(&self, syntax: Syntax, current_path: &str) -> Result<String, ShellError> {
        let joined = std::env::join_paths(&self.path)?;
        let front = joined
            .to_str()
            .ok_or_else(|| ShellError::NotText { value: joined.display().to_string() })?;
        let separator = crate::os::PATH_SEPARATOR;
        let mut script = match syntax {
            Syntax::Sh => {
                format!("export PATH={}\"${{PATH:+{separator}$PATH}}\"\n", syntax.quote(front))
            }
            Syntax::Fish => {
                let folders: Vec<String> =
                    front.split(separator).map(|folder| syntax.quote(folder)).collect();
                format!("set --global --export PATH {} $PATH;\n", folders.join(" "))
            }
            Syntax::Powershell => format!(
                "$env:PATH = {} + $env:PATH\n",
                syntax.quote(&format!("{front}{separator}"))
            ),
            Syntax::Github => github_entry(
                "PATH",
                format!("{front}{separator}{current_path}").trim_end_matches(separator),
            ),
        };
        for (name, value) in &self.set {
            let quoted = syntax.quote(value);
            let _ = match syntax {
                Syntax::Sh => writeln!(script, "export {name}={quoted}"),
                Syntax::Fish => writeln!(script, "set --global --export {name} {quoted};"),
                Syntax::Powershell => writeln!(script, "$env:{name} = {quoted}"),
                Syntax::Github => script.write_str(&github_entry(name, value)),
            };
        }
        Ok(script)
    }
}

impl Syntax {
    fn quote(self, text: &str) -> String {
        let mut quoted = String::from('\'');
        for character in text.chars() {
            match (self, character) {
                (Self::Sh, '\'') => quoted.push_str("'\\'"),
                (Self::Fish, '\'' | '\\') => quoted.push('\\'),
                // PowerShell also ends a string at a typographic single quote.
                (Self::Powershell, '\'' | '\u{2018}'..='\u{201b}') => quoted.push(character),
                _ => {}
            }
            quoted.push(character);
        }
        quoted + "'"
    }
}

fn github_entry(name: &str, value: &str) -> String {
    if !value.contains(['\n', '\r']) {
        return format!("{name}={value}\n");
    }
    // No value can hold its own hash, so none can end the block early.
    let end = crate::tree::Digest::of(value.as_bytes());
    format!("{name}<<{end}\n{value}\n{end}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: &str = "O'Brien \\ ä 测试 $(false) `false` \"x\" ’;\nnext";

    fn script(syntax: Syntax) -> String {
        let variables = Variables {
            path: vec!["/a b/bin".into(), "/c".into()],
            set: vec![("CC".into(), AWKWARD.into())],
        };
        variables.render(syntax, "/usr/bin").unwrap()
    }

    #[test]
    #[cfg(unix)]
    fn sh_reads_back_what_was_set() {
        let script = format!("PATH=/usr/bin\n{}printf %s \"$PATH|$CC\"", script(Syntax::Sh));
        let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(
            String::from_utf8(output.stdout).unwrap(),
            format!("/a b/bin:/c:/usr/bin|{AWKWARD}")
        );
    }

    #[test]
    fn fish_and_powershell_escape_their_own_quotes() {
        assert_eq!(Syntax::Fish.quote(r"a'b\"), r"'a\'b\\'");
        assert_eq!(Syntax::Powershell.quote("a'b’$c"), "'a''b’’$c'");
    }

    #[test]
    fn a_line_break_cannot_add_a_github_variable() {
        let script = script(Syntax::Github);
        let (_, block) = script.split_once("\nCC<<").unwrap();
        let (end, rest) = block.split_once('\n').unwrap();
        assert_eq!(rest, format!("{AWKWARD}\n{end}\n"));
    }
}
