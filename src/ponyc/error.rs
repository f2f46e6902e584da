use std::io;
use std::path::PathBuf;

use miette::Diagnostic;
use thiserror::Error;

use crate::bundle::binary::LibcVersion;
use crate::lock::LockError;
use crate::net::NetError;
use crate::pack::ReceiveError;
use crate::tree::TreeError;

const OWN_BUILD: &str = "build it here: in a ponyc checkout, run `ponypack libs`, build as its BUILD.md says, then run `ponypack install --ponyc .`";

#[derive(Debug, Error, Diagnostic)]
pub enum PonycError {
    #[error("`{text}` is neither a version, a URL nor an existing path")]
    #[diagnostic(help(
        "give a version such as `0.69.1`, a requirement such as `^0.69`, `latest`, a built checkout, an installed tree or an archive"
    ))]
    BadSpec { text: String },
    #[error("`{}` holds no Pony compiler", path.display())]
    #[diagnostic(help("name a built checkout, or a tree with `bin/ponyc`, `lib` and `packages`"))]
    NoCompiler { path: PathBuf },
    #[error(
        "the libponyrt for {target} is that of ponyc {runtime}, and the compiler is {compiler}"
    )]
    #[diagnostic(help(
        "a program works only with its own compiler's runtime; change `runtimes` under `[ponyc]`"
    ))]
    OtherRuntime { target: String, runtime: String, compiler: String },
    #[error("no compiler has been built in `{}`", path.display())]
    #[diagnostic(help("run `ponypack libs` there, then build as its BUILD.md says"))]
    NotBuilt { path: PathBuf },
    #[error("`{}` holds more than one compiler", path.display())]
    #[diagnostic(help("name one of {choices}"))]
    Several { path: PathBuf, choices: String },
    #[error("`{}` is already a ponypack bundle", path.display())]
    #[diagnostic(help(
        "name the compiler that it was made from, or `pack --bundle` it and `install --archive` the result"
    ))]
    AlreadyBundled { path: PathBuf },
    #[error("a SHA-256 is given, but no archive to check it against")]
    #[diagnostic(help("drop it, or name an archive with `--ponyc`"))]
    NothingToHash,
    #[error("nothing pins {url}, so it must be asked each time, but the network is off")]
    #[diagnostic(help(
        "give its hash with `--sha256`, or name it in a manifest, whose lock pins it"
    ))]
    UnpinnedOffline { url: String },
    #[error("the compiler lacks `{}`", missing.display())]
    #[diagnostic(help("finish its build, or get a whole copy"))]
    Incomplete { missing: PathBuf },
    #[error("`{}` does not hold ponyc's version text", path.display())]
    #[diagnostic(help(
        "name the real compiler's tree, not one with a script or a wrapper in its place"
    ))]
    NoVersion { path: PathBuf },
    #[error("cannot read the binary `{}`", path.display())]
    #[diagnostic(help("build it again, or get a whole copy"))]
    Unreadable { path: PathBuf, source: object::Error },
    #[error("ponyc {version} is older than {oldest}, the first that links without a system linker")]
    #[diagnostic(help("use a newer ponyc"))]
    TooOld { version: String, oldest: semver::Version },
    #[error("ponyc {version} is not built for {host}")]
    #[diagnostic(help("use a compiler for {host}, or name its platform with `--host`"))]
    OtherPlatform { version: String, host: String },
    #[error("ponyc {version} needs {needs}, and this machine has {has}")]
    #[diagnostic(help("{OWN_BUILD}"))]
    CannotRun { version: String, needs: String, has: String },
    #[error("{subject} has LLVM {found}, and the manifest asks for LLVM {asked}")]
    #[diagnostic(help(
        "set `llvm = {found}` under `[bundle]`, or remove `llvm` to follow the compiler"
    ))]
    OtherLlvm { subject: String, found: u32, asked: u32 },
    #[error("the checkout pins LLVM commit {commit}, whose version ponypack does not know")]
    #[diagnostic(help(
        "ponyc 0.61.1 is the oldest that is supported; for a newer checkout, upgrade ponypack"
    ))]
    UnknownLlvm { commit: String },
    #[error("{subject} has LLVM {found}, which no recipe offers")]
    #[diagnostic(help(
        "upgrade ponypack, or add it to `llvm_versions` under `[vars]` in a manifest"
    ))]
    UnofferedLlvm { subject: String, found: u32 },
    #[error("ponyc's runtime needs `{symbol}`, which glibc {glibc} does not define")]
    NoSysroot {
        symbol: String,
        glibc: LibcVersion,
        #[help]
        help: &'static str,
    },
    #[error("the manifest demands the bundled sysroot, but {reason}")]
    #[diagnostic(help("remove `sysroot` under `[ponyc]`, or change that"))]
    NoBundledSysroot { reason: &'static str },
    #[error("`{cpu}` cannot be the default CPU")]
    #[diagnostic(help("give one of LLVM's names for a fixed CPU, such as `x86-64-v3`"))]
    BadCpu { cpu: String },
    #[error("no release of ponyc with archives matches `{requirement}`")]
    #[diagnostic(help("{newest}for any other version, {OWN_BUILD}"))]
    NoSuchRelease { requirement: String, newest: String },
    #[error("no official build of ponyc {version} runs on {host}{nearest}")]
    #[diagnostic(help("{OWN_BUILD}"))]
    NoReleaseForHost { version: String, host: String, nearest: String },
    #[error("{url} did not answer with GitHub's description of releases")]
    #[diagnostic(help("check `releases` under `[ponyc]`, or `PONYPACK_PONYC_RELEASES`"))]
    BadListing { url: String, source: serde_json::Error },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Archive(#[from] Box<ReceiveError>),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Checkout(#[from] crate::from_source::FromSourceError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Key(#[from] crate::signing::SigningError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Lock(Box<LockError>),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Net(#[from] NetError),
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<LockError> for PonycError {
    fn from(error: LockError) -> Self {
        Self::Lock(error.into())
    }
}
