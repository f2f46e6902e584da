//! A bundle's account of itself, kept in `share/ponypack/inventory.json`.

pub mod binary;
pub mod script;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use miette::Diagnostic;
use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::platform::{Format, Platform, UnknownPlatform};
use crate::project::Component;
use crate::tree::{Digest, Node, Tree, TreeError, TreePath, TreeWriter, map_file};
use binary::{Binary, LibcVersion};

pub const INVENTORY: &str = "share/ponypack/inventory.json";
const FORMAT: u32 = 1;

#[derive(Debug, Error, Diagnostic)]
pub enum BundleError {
    #[error("`{}` is not a bundle: `{INVENTORY}` is missing", folder.display())]
    #[diagnostic(help("name a bundle's top folder; if this is one, build or install it again"))]
    NoInventory { folder: PathBuf },
    #[error("`{INVENTORY}` is damaged: {problem}")]
    #[diagnostic(help("run `ponypack repair`, or build or install the bundle again"))]
    Damaged { problem: String },
    #[error("`{INVENTORY}` has format {format}, and this ponypack reads format {FORMAT}")]
    #[diagnostic(help("upgrade ponypack"))]
    Newer { format: u32 },
    #[error(transparent)]
    #[diagnostic(transparent)]
    Tree(#[from] TreeError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pin {
    Sha256(Digest),
    Tree(Digest),
    Commit(crate::git::Commit),
}

impl Pin {
    pub fn digest(self) -> Digest {
        match self {
            Self::Sha256(digest) | Self::Tree(digest) => digest,
            Self::Commit(commit) => Digest::of(&commit.0),
        }
    }
}

/// Something that a bundle was made from or with.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub version: Option<String>,
    /// A conda channel's name, or `debian`.
    pub registry: Option<String>,
    pub pin: Pin,
    pub license: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Description {
    pub host: String,
    /// The cross targets. The host is always a target too.
    pub targets: Vec<String>,
    /// The folder of `lib/` in which ponyc looks for the host's runtime.
    pub arch: String,
    pub llvm: u32,
    pub llvm_version: String,
    pub components: BTreeSet<Component>,
    /// Whether it has no LLVM tools because none are to be had for its host, or none were wanted
    /// for a host that has no sysroot either.
    #[serde(default)]
    pub runtime_kit: bool,
    /// The oldest glibc that its programs run on. Sealing works it out.
    pub glibc_floor: Option<LibcVersion>,
    pub ponyc: Option<crate::ponyc::Summary>,
    pub inputs: BTreeSet<Input>,
}

impl Description {
    /// What a prefix and an archive call it, before any hash.
    pub fn version_name(&self) -> String {
        let kit = if self.runtime_kit { "-runtime-kit" } else { "" };
        match &self.ponyc {
            Some(compiler) => format!("{}{kit}", compiler.version),
            None => format!("llvm-{}{kit}", self.llvm_version),
        }
    }

    /// These become names of folders, in the bundle and in a prefix.
    fn check_names(&self) -> Result<(), BundleError> {
        let is_plain = |name: &str| TreePath::new(name).is_ok_and(|path| path.file_name() == name);
        let version = self.version_name();
        let mut names = [&version, &self.arch, &self.host].into_iter().chain(&self.targets);
        match names.find(|name| !is_plain(name)) {
            Some(name) => {
                Err(BundleError::Damaged { problem: format!("`{name}` cannot name a folder") })
            }
            None => Ok(()),
        }
    }

    pub fn has(&self, component: Component) -> bool {
        self.components.contains(&component)
    }

    /// Whether its own clang, lld and LLVM tools run on this machine.
    pub fn can_probe_itself(&self) -> bool {
        self.has(Component::Clang)
            && self.has(Component::LlvmTools)
            && Platform::named(&self.host).is_ok_and(Platform::runs_here)
    }

    /// The host, then each cross target.
    pub fn platforms(&self) -> Result<Vec<&'static Platform>, UnknownPlatform> {
        std::iter::once(&self.host).chain(&self.targets).map(|name| Platform::named(name)).collect()
    }

    /// Where ponyc finds a target's crt objects and runtimes.
    pub fn runtime_folder(&self, target: &Platform) -> String {
        if target.format == Format::Coff {
            return "lib".into();
        }
        format!("lib/{}", if target.name == self.host { &self.arch } else { &target.name })
    }

    pub fn sysroot_folder(&self, target: &Platform) -> String {
        format!("sysroot/{}", target.name)
    }
}

#[derive(Serialize, Deserialize)]
struct InventoryFile {
    format: u32,
    /// The hash of `bundle` and `files`, so that damage to the inventory shows as such.
    digest: Digest,
    bundle: serde_json::Value,
    files: Tree,
}

#[derive(Debug, Clone)]
pub struct Inventory {
    pub description: Description,
    /// Every file of the bundle, the inventory included.
    pub tree: Tree,
}

impl Inventory {
    pub fn read(folder: &Path) -> Result<Self, BundleError> {
        match fs_err::read(folder.join(INVENTORY)) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Err(BundleError::NoInventory { folder: folder.into() })
            }
            json => Self::parse(&json?),
        }
    }

    pub fn parse(json: &[u8]) -> Result<Self, BundleError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let damaged =
            |error: serde_json::Error| BundleError::Damaged { problem: error.to_string() };
        let Header { format } = serde_json::from_slice(json).map_err(damaged)?;
        if format != FORMAT {
            return Err(BundleError::Newer { format });
        }
        let InventoryFile { digest, bundle, files: mut tree, .. } =
            serde_json::from_slice(json).map_err(damaged)?;
        if digest != Digest::of_value(&(&bundle, &tree)) {
            return Err(BundleError::Damaged { problem: "it does not match its own hash".into() });
        }
        tree.nodes.insert(
            TreePath::new(INVENTORY)?,
            Node::File { size: json.len() as u64, executable: false, digest: Digest::of(json) },
        );
        let description: Description = serde_json::from_value(bundle).map_err(damaged)?;
        description.check_names()?;
        Ok(Self { description, tree })
    }

    /// The version with a short content hash, which no other bundle shares.
    pub fn name(&self) -> String {
        format!("{}-{}", self.description.version_name(), self.tree.digest().short())
    }
}

/// Writes the files of `content` and their inventory.
pub fn seal(
    content: &Path,
    files: &Tree,
    mut description: Description,
    writer: TreeWriter,
) -> Result<Tree, BundleError> {
    for (path, node) in &files.nodes {
        writer.share(path, node, &path.under(content))?;
    }
    for (path, _) in files.files().filter(|(path, _)| runs_on_host(path)) {
        let needed = Binary::parse(&map_file(&path.under(content))?)
            .ok()
            .flatten()
            .and_then(|binary| binary.glibc);
        description.glibc_floor = description.glibc_floor.max(needed);
    }
    let bundle = serde_json::to_value(description).map_err(io::Error::from)?;
    let inventory = InventoryFile {
        format: FORMAT,
        digest: Digest::of_value(&(&bundle, files)),
        bundle,
        files: files.clone(),
    };
    writer.bytes(
        &TreePath::new(INVENTORY)?,
        false,
        &serde_json::to_vec_pretty(&inventory).map_err(io::Error::from)?,
    )?;
    Ok(writer.finish()?)
}

/// Whether a binary at this path is run or loaded, rather than only linked against.
pub fn runs_on_host(path: &TreePath) -> bool {
    path.below("sysroot").is_none()
}
