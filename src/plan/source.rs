use std::path::Path;

use url::Url;

use super::{Action, Fetch, Import, Item, Origin, PlanError, Planner, Scope};
use crate::bundle::{Input, Pin};
use crate::fetch::FetchError;
use crate::lock::{Package, Request};
use crate::project::recipe::Source;
use crate::project::{Definition, Text};
use crate::store::Store;
use crate::tree::{Digest, Node, Selection, Tree, TreePath};

impl Planner<'_> {
    pub(super) fn source(
        &self,
        name: &str,
        definition: &Definition,
        source: &Source,
        scope: &Scope<'_>,
    ) -> Result<Action, PlanError> {
        let refuse = |message: &str, help: &str| {
            scope.document.mistake(definition.span.clone(), message, Some(help.into()))
        };
        let is_archive = source.url.is_some() || source.debian_source.is_some();
        let kinds = [
            !source.conda.is_empty(),
            !source.debian.is_empty(),
            source.path.is_some(),
            source.git.is_some(),
            is_archive,
        ];
        if kinds.iter().filter(|given| **given).count() != 1 {
            return Err(refuse(
                "a source needs exactly one kind of origin",
                "give `conda`, `debian`, `git`, `path`, or `url` and `debian-source`",
            )
            .into());
        }
        if let Some(pin) = source.sha256.as_ref().or(source.tree.as_ref()).filter(|_| !is_archive) {
            return Err(scope
                .mistake(
                    pin,
                    "only `url` and `debian-source` take a hash",
                    "the lock pins packages, and a `path` is hashed as it is",
                )
                .into());
        }
        let revision = [&source.commit, &source.branch, &source.tag].into_iter().flatten().next();
        if let Some(revision) = revision.filter(|_| source.git.is_none()) {
            return Err(scope
                .mistake(revision, "only `git` takes a revision", "name the repository with `git`")
                .into());
        }
        let (select, exclude) = (scope.globs(&source.select)?, scope.globs(&source.exclude)?);
        if let Some(path) = &source.path {
            if source.strip != 0 || source.file.is_some() || source.reroot_links {
                let message =
                    "a `path` is taken as it is, without `strip`, `file` or `reroot-links`";
                let help = "name the inner folder; to unpack a local archive, give a `file:` URL";
                return Err(scope.mistake(path, message, help).into());
            }
            let place = scope.document.path(&scope.text(path)?);
            if !place.exists() {
                return Err(scope
                    .mistake(
                        path,
                        format!("`{}` does not exist", place.display()),
                        "a path is relative to the manifest",
                    )
                    .into());
            }
            return Ok(Action::Import(import(&place, &Selection::new(&select, &exclude)?)?));
        }
        let items = if is_archive {
            vec![self.archive(name, source, scope)?]
        } else if let Some(address) = &source.git {
            vec![self.repository(name, address, source, scope)?]
        } else {
            self.packages(source, scope)?
        };
        let file = scope.path(source.file.as_ref())?;
        Ok(Action::Fetch(Fetch {
            items,
            file,
            strip: source.strip,
            select,
            exclude,
            reroot_links: source.reroot_links,
        }))
    }

    fn packages(&self, source: &Source, scope: &Scope<'_>) -> Result<Vec<Item>, PlanError> {
        let or_default = |text: &Option<Text>, default: &str| {
            scope.text(text.as_ref().unwrap_or(&Text::new(0..0, default.into())))
        };
        let request = if source.debian.is_empty() {
            let channel = or_default(&source.channel, "{{ conda_channel }}")?;
            if Url::parse(&channel).is_ok_and(|url| url.as_str() != crate::net::redacted(&url)) {
                return Err(PlanError::Refused {
                    message: "a channel's address holds a login, which would go into the lock and the bundle".into(),
                    help: "name the channel alone, and give its server and login in `PONYPACK_CONDA_MIRROR`".into(),
                });
            }
            Request::Conda {
                channel,
                subdir: or_default(&source.subdir, "{{ build.vars.conda_subdir }}")?,
                specs: scope.list(&source.conda)?,
                dependencies: source.dependencies.unwrap_or(true),
            }
        } else {
            Request::Debian {
                arch: or_default(&source.debian_arch, "{{ build.vars.debian_arch }}")?,
                names: scope.list(&source.debian)?,
            }
        };
        let item = |Package { name, version, file, sha256, license }| {
            let (origin, registry) = match &request {
                Request::Conda { channel, .. } => (
                    Origin::Conda { channel: channel.clone(), file: file.unwrap_or_default() },
                    channel.clone(),
                ),
                Request::Debian { arch, .. } => (
                    Origin::Debian {
                        name: name.clone(),
                        version: version.clone(),
                        arch: arch.clone(),
                    },
                    "debian".into(),
                ),
                _ => unreachable!("only registries are asked for packages"),
            };
            Item {
                input: Input {
                    name,
                    version: Some(version),
                    registry: Some(registry),
                    pin: Pin::Sha256(sha256),
                    license,
                },
                origins: vec![origin],
            }
        };
        let resolve = || match self.registries.resolve(&request) {
            Err(FetchError::NotOffered { .. }) if source.optional => Ok(Vec::new()),
            outcome => outcome,
        };
        Ok(self.pins.get(&request, resolve)?.into_iter().map(item).collect())
    }

    fn archive(&self, name: &str, source: &Source, scope: &Scope<'_>) -> Result<Item, PlanError> {
        let hash = |text: &Option<Text>| -> Result<Option<Digest>, PlanError> {
            let (Some(text), Some(hex)) = (text, scope.optional(text.as_ref())?) else {
                return Ok(None);
            };
            Ok(Some(hex.parse().map_err(|problem| {
                scope.mistake(text, problem, "give the hash alone, without a prefix or file name")
            })?))
        };
        let mut url = None;
        if let (Some(text), Some(written)) = (&source.url, scope.optional(source.url.as_ref())?) {
            let parsed = Url::parse(&written)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https" | "file"));
            url = Some(parsed.ok_or_else(|| {
                scope.mistake(
                    text,
                    "this is not an `https:`, `http:` or `file:` URL",
                    "for a local folder or file, use `path`",
                )
            })?);
        }
        let pin = match (hash(&source.sha256)?, hash(&source.tree)?, &url) {
            (Some(sha256), None, _) => Some(Pin::Sha256(sha256)),
            (None, Some(tree), _) => Some(Pin::Tree(tree)),
            (None, None, Some(url)) => {
                let packages =
                    self.pins.get(&Request::url(url), || self.registries.resolve_url(name, url))?;
                packages.first().map(|package| Pin::Sha256(package.sha256))
            }
            _ => None,
        };
        let Some(pin) = pin else {
            let at = [&source.tree, &source.debian_source, &source.url]
                .into_iter()
                .flatten()
                .next()
                .map_or(0..0, Text::span);
            return Err(scope
                .document
                .mistake(
                    at,
                    "this source needs exactly one hash",
                    Some("give `sha256` or `tree`".into()),
                )
                .into());
        };
        let debian = scope
            .optional(source.debian_source.as_ref())?
            .map(|name| Origin::DebianSource { name });
        let (version, license) =
            (scope.optional(source.version.as_ref())?, scope.optional(source.license.as_ref())?);
        let input = Input { name: name.into(), version, registry: None, pin, license };
        Ok(Item { input, origins: debian.into_iter().chain(url.map(Origin::Url)).collect() })
    }
}

/// A folder, or a single file under its own name.
fn import(place: &Path, selection: &Selection) -> Result<Import, PlanError> {
    let place = crate::os::real_path(place)?;
    let metadata = fs_err::metadata(&place)?;
    let (root, mut tree) = match (place.parent(), place.file_name()) {
        (Some(parent), Some(name)) if !metadata.is_dir() => (
            parent,
            Tree {
                nodes: [(TreePath::new(&name.to_string_lossy())?, Node::read(&place, &metadata)?)]
                    .into(),
            },
        ),
        _ => (place.as_path(), Tree::scan_selected(&place, selection)?),
    };
    // A project's own folder gains such a link, `result`, with its first build.
    tree.nodes.retain(
        |_, node| !matches!(node, Node::Link { target } if Store::is_entry_path(target.as_ref())),
    );
    let places = tree.nodes.keys().map(|path| (path.clone(), path.under(root))).collect();
    Ok(Import::new(tree, places))
}
