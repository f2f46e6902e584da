use std::path::PathBuf;

use miette::Diagnostic;

use super::pony::SyntaxError;
use crate::bundle::BundleError;
use crate::platform::UnknownPlatform;
use crate::tree::TreeError;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum CoverError {
    #[error("`{flag}` asks for an optimised build, which `cover` cannot measure")]
    #[diagnostic(help(
        "an optimised build leaves out assertions and `ifdef debug` code, so its report would flatter; drop the flag, as `cover` always compiles with `--debug`"
    ))]
    Optimised { flag: String },

    #[error("cannot pass `{flag}` to ponyc: {reason}")]
    #[diagnostic(help("drop it; arguments for the program go after `--`"))]
    Flag { flag: String, reason: &'static str },

    #[error("the bundle has no `{}`", .missing.display())]
    #[diagnostic(help(
        "`cover` needs a compiler, clang and the LLVM tools: pass `--ponyc`, name one in ponypack.toml or install one, and leave those components in"
    ))]
    Incomplete { missing: PathBuf },

    #[error("ponyc cannot link from `{}`, since that path holds {character:?}", .bundle.display())]
    #[diagnostic(help(
        "install the toolchain under a plain `--prefix` and name its folder with `--bundle`, or set another `PONYPACK_HOME`"
    ))]
    DroppedPath { bundle: PathBuf, character: char },

    #[error("there is no package `{}`", .name.display())]
    #[diagnostic(help("name a folder of `.pony` files, or a package on ponyc's search path"))]
    NoPackage { name: PathBuf },

    #[error("cannot count the package `{}`", .name.display())]
    #[diagnostic(help("`--include` takes a package that the program uses, other than `builtin`"))]
    Uncountable { name: PathBuf },

    #[error("a report cannot name the file {path:?}")]
    #[diagnostic(help("rename it: its path must be UTF-8, on one line"))]
    FileName { path: PathBuf },

    #[error("`{}` does not compile:\n{output}", .package.display())]
    #[diagnostic(help("`ponyc --debug` gives the same errors; correct them first"))]
    Compile { package: PathBuf, output: String },

    #[error("ponyc accepts `{}`, but `cover` cannot read it", .path.display())]
    #[diagnostic(help("leave the file out with `--exclude`, and please report this"))]
    Syntax { path: PathBuf, source: SyntaxError },

    #[error("the program compiles, but its instrumented copy does not:\n{output}")]
    #[diagnostic(help("leave the file out with `--exclude`, and please report this"))]
    Instrumented { output: String },

    #[error("`{tool}` failed:\n{output}")]
    #[diagnostic(help("`ponypack verify` tells whether the bundle is damaged"))]
    Tool { tool: &'static str, output: String },

    #[error("cannot start `{}`", .program.display())]
    #[diagnostic(help(
        "the program must suit this machine, and its folder must allow execution; `TMPDIR` moves the one that `cover` builds"
    ))]
    Start { program: PathBuf, source: std::io::Error },

    #[error("the program left no profile ({ending})")]
    #[diagnostic(help(
        "it ended before its first instruction, or the temporary folder is full; see its output above"
    ))]
    NoProfile { ending: std::process::ExitStatus },

    #[error("nothing is left to count")]
    #[diagnostic(help("every file with code is excluded; check the `--exclude` patterns"))]
    NothingToCount,

    #[error("{hit} of {total} lines ran, which is under {wanted}%")]
    #[diagnostic(help("`--html DIR` shows the lines that never ran"))]
    UnderThreshold { hit: usize, total: usize, wanted: f64 },

    #[error(transparent)]
    #[diagnostic(transparent)]
    Bundle(#[from] BundleError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Platform(#[from] UnknownPlatform),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Scratch(#[from] crate::scratch::ScratchError),

    #[error(transparent)]
    Io(#[from] std::io::Error),
}
