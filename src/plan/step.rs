//! The steps of a plan. Whatever is serialised here is in a step's key; whatever is skipped must
//! not be able to change its output.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Serialize, Serializer};
use url::Url;

use crate::bundle::{Description, Input};
use crate::tree::{Digest, Tree, TreePath};

/// Raise it when the same step would give other bytes.
const ENGINE: u32 = 1;

#[derive(Debug)]
pub struct Step {
    pub name: String,
    pub key: Digest,
    pub action: Action,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Fetch(Fetch),
    Import(Import),
    Script(Script),
    Assemble(Assembly),
    Bundle(Box<BundleStep>),
    Inspect(Inspection),
}

#[derive(Debug, Default, Serialize)]
pub struct Fetch {
    #[serde(serialize_with = "pins_by_name")]
    pub items: Vec<Item>,
    pub file: Option<TreePath>,
    pub strip: usize,
    pub select: Vec<String>,
    pub exclude: Vec<String>,
    pub reroot_links: bool,
}

/// One archive, and the places that may serve it.
#[derive(Debug)]
pub struct Item {
    pub input: Input,
    pub origins: Vec<Origin>,
}

#[derive(Debug, Clone)]
pub enum Origin {
    Url(Url),
    Conda { channel: String, file: String },
    Debian { name: String, version: String, arch: String },
    DebianSource { name: String },
    Git(crate::git::Remote),
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => crate::net::redacted(url).fmt(formatter),
            Self::Conda { channel, file } => write!(formatter, "{channel}/{file}"),
            Self::Debian { name, version, arch } => {
                write!(formatter, "Debian's {name}:{arch} {version}")
            }
            Self::DebianSource { name } => write!(formatter, "Debian's source package {name}"),
            Self::Git(remote) => remote.fmt(formatter),
        }
    }
}

/// Files of this machine, by their content.
#[derive(Debug, Serialize)]
pub struct Import {
    pub content: Digest,
    #[serde(skip)]
    pub tree: Tree,
    /// Where each node is read from.
    #[serde(skip)]
    pub places: BTreeMap<TreePath, PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Script {
    pub script: String,
    pub env: BTreeMap<String, String>,
    pub inputs: BTreeMap<String, Arc<Step>>,
    pub tools: Arc<Step>,
    /// The C library that the tools run on.
    pub system: Arc<Step>,
    #[serde(skip)]
    pub long: Option<crate::project::recipe::Long>,
    /// Whether workers take part. Which ones does not matter.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub distributed: bool,
}

/// Later parts replace earlier ones, path by path.
#[derive(Debug, Default, Serialize)]
pub struct Assembly {
    pub parts: Vec<Part>,
    pub files: BTreeMap<TreePath, String>,
    pub links: BTreeMap<TreePath, String>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "crate::patch::by_name")]
    pub patches: Vec<crate::patch::Patch>,
}

#[derive(Debug, Serialize)]
pub struct Part {
    pub from: Arc<Step>,
    pub path: String,
    pub to: String,
    pub select: Vec<String>,
    pub exclude: Vec<String>,
    pub optional: bool,
}

#[derive(Debug, Serialize)]
pub struct BundleStep {
    pub content: Arc<Step>,
    pub description: Description,
    /// The C library that the probes run on.
    pub system: Arc<Step>,
    /// What probes a bundle that cannot probe itself.
    pub tools: Option<Arc<Step>>,
    pub sdk: Option<Arc<Step>>,
}

/// A question that planning has about another step's files. Its entry is the answer.
#[derive(Debug, Serialize)]
pub struct Inspection {
    pub subject: Arc<Step>,
    /// Stands for the inspector, and all that it goes by besides those files.
    pub question: Digest,
    #[serde(skip)]
    pub inspector: Inspector,
}

impl Inspection {
    /// The entry's one file.
    pub const ANSWER: &str = "answer.json";
}

pub type InspectionError = Box<dyn miette::Diagnostic + Send + Sync>;
type Inspect = dyn Fn(&Path, &Tree) -> Result<Vec<u8>, InspectionError> + Send + Sync;

pub struct Inspector(pub Box<Inspect>);

impl fmt::Debug for Inspector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Inspector")
    }
}

impl Step {
    pub fn new(name: &str, action: Action) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            key: Digest::of_value(&(ENGINE, name, &action)),
            action,
        })
    }

    /// The name of its folder in the store.
    pub fn id(&self) -> String {
        format!("{}-{}", hex::encode(&self.key.0[..16]), self.name)
    }

    pub fn inputs(&self) -> Vec<&Arc<Self>> {
        match &self.action {
            Action::Fetch(_) | Action::Import(_) => Vec::new(),
            Action::Script(script) => {
                script.inputs.values().chain([&script.tools, &script.system]).collect()
            }
            Action::Inspect(inspection) => vec![&inspection.subject],
            Action::Assemble(assembly) => assembly.parts.iter().map(|part| &part.from).collect(),
            Action::Bundle(bundle) => [&bundle.content, &bundle.system]
                .into_iter()
                .chain(&bundle.tools)
                .chain(&bundle.sdk)
                .collect(),
        }
    }

    /// This step and those whose files are copied into it.
    pub fn parts(self: &Arc<Self>) -> Vec<Arc<Self>> {
        let (mut found, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![self]);
        while let Some(step) = pending.pop() {
            if seen.insert(step.key) {
                found.push(step.clone());
                match &step.action {
                    Action::Bundle(bundle) => pending.push(&bundle.content),
                    Action::Assemble(_) => pending.extend(step.inputs()),
                    _ => {}
                }
            }
        }
        found
    }

    /// This step and all that it needs, each once and after its inputs.
    pub fn closure(self: &Arc<Self>) -> Vec<Arc<Self>> {
        self.closure_where(&|_| true)
    }

    /// The same, without entering the steps that `wanted` turns down.
    pub fn closure_where(self: &Arc<Self>, wanted: &dyn Fn(&Self) -> bool) -> Vec<Arc<Self>> {
        fn visit(
            step: &Arc<Step>,
            wanted: &dyn Fn(&Step) -> bool,
            seen: &mut BTreeSet<Digest>,
            order: &mut Vec<Arc<Step>>,
        ) {
            if seen.insert(step.key) && wanted(step) {
                step.inputs().into_iter().for_each(|input| visit(input, wanted, seen, order));
                order.push(step.clone());
            }
        }
        let mut order = Vec::new();
        visit(self, wanted, &mut BTreeSet::new(), &mut order);
        order
    }
}

/// An input stands in another step's key by its id.
impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("entry", self.id())])
    }
}

impl Action {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Fetch(_) => "fetch",
            Self::Import(_) => "import",
            Self::Script(_) => "build",
            Self::Inspect(_) => "read",
            Self::Assemble(_) | Self::Bundle(_) => "assemble",
        }
    }
}

impl Import {
    /// `places` says where each node of `tree` is.
    pub fn new(tree: Tree, places: BTreeMap<TreePath, PathBuf>) -> Self {
        Self { content: tree.digest(), tree, places }
    }
}

impl Part {
    pub fn whole(from: Arc<Step>) -> Self {
        Self {
            from,
            path: String::new(),
            to: String::new(),
            select: Vec::new(),
            exclude: Vec::new(),
            optional: true,
        }
    }
}

fn pins_by_name<S: Serializer>(items: &[Item], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(items.iter().map(|item| (&item.input.name, item.input.pin)))
}
