//! Where a compiler's files are, in a built checkout or an installed tree, and where upstream's
//! own install would put each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::PonycError;
use crate::tree::{Selection, Tree, TreePath};

/// These and the libraries are taken from a build's output folder where they exist.
pub const PROGRAMS: [&str; 4] = ["ponyc", "pony-lsp", "pony-lint", "pony-doc"];
const LIBRARIES: [&str; 9] = [
    "libponyc.a",
    "libponyc-standalone.a",
    "libponyrt-pic.a",
    "libponyrt.bc",
    "libdtrace_probes.a",
    "crtbeginS.o",
    "crtendS.o",
    "crtbeginT.o",
    "crtend.o",
];
const COMMON_HEADERS: [&str; 4] = ["ponyassert.h", "platform.h", "threads.h", "paths.h"];

#[derive(Debug)]
pub struct Layout {
    /// The compiled-in `PONY_ARCH`. Empty on Windows, whose `lib` is flat.
    pub arch: String,
    /// From the path in an installed tree to where the file is now.
    pub files: BTreeMap<TreePath, PathBuf>,
}

/// Whether `folder` holds ponyc's sources, built or not.
pub fn is_checkout(folder: &Path) -> bool {
    ["VERSION", "src/libponyc", "src/libponyrt/pony.h"]
        .iter()
        .all(|path| folder.join(path).exists())
}

/// The checkout that `folder` is, or whose `build` it is or is directly in.
pub(super) fn checkout_of(folder: &Path) -> Option<&Path> {
    let checkout = folder.ancestors().take(3).find(|folder| is_checkout(folder))?;
    (checkout == folder || folder.starts_with(checkout.join("build"))).then_some(checkout)
}

impl Layout {
    /// `folder` is a checkout, one of its build folders, an installed tree, or a prefix or an
    /// unpacked archive that holds one such tree.
    pub fn find(folder: &Path) -> Result<Self, PonycError> {
        if let Some(checkout) = checkout_of(folder) {
            return Self::of_build(checkout, &Build::choose(checkout, folder)?);
        }
        if is_installed(folder) {
            return Self::of_installed(folder);
        }
        let nested = [children(folder), children(&folder.join("lib/pony"))].concat();
        match nested
            .iter()
            .filter(|tree| !tree.is_symlink() && is_installed(tree))
            .collect::<Vec<_>>()[..]
        {
            [] => Err(PonycError::NoCompiler { path: folder.into() }),
            [tree] => Self::of_installed(tree),
            ref several => {
                Err(PonycError::Several { path: folder.into(), choices: listed(several) })
            }
        }
    }

    /// The compiler itself, as a path in an installed tree.
    pub fn program(&self) -> &'static str {
        if self.files.contains_key("bin/ponyc.exe") { "bin/ponyc.exe" } else { "bin/ponyc" }
    }

    fn of_installed(root: &Path) -> Result<Self, PonycError> {
        if root.join("libexec/ponyc.rules").exists() {
            return Err(PonycError::AlreadyBundled { path: root.into() });
        }
        let mut layout = Self { arch: String::new(), files: BTreeMap::new() };
        for folder in ["bin", "lib", "include", "packages"] {
            layout.add_folder(folder, &root.join(folder))?;
        }
        layout.add_license(root)?;
        if layout.files.contains_key("lib/libponyrt.lib") {
            return Ok(layout);
        }
        let arches = layout
            .files
            .keys()
            .filter_map(|path| path.strip_prefix("lib/")?.strip_suffix("/libponyrt.a"));
        // Cross runtimes stand beside the compiler's own, which alone comes with libponyc.
        let is_own =
            |arch: &&str| layout.files.contains_key(format!("lib/{arch}/libponyc.a").as_str());
        let arches: Vec<&str> = arches.collect();
        let arch = arches
            .iter()
            .copied()
            .find(is_own)
            .or(arches.first().copied().filter(|_| arches.len() == 1));
        layout.arch = arch
            .ok_or_else(|| PonycError::Incomplete { missing: root.join("lib/<arch>/libponyrt.a") })?
            .into();
        Ok(layout)
    }

    fn of_build(checkout: &Path, build: &Build) -> Result<Self, PonycError> {
        let mut layout = Self { arch: build.arch.clone(), files: BTreeMap::new() };
        let lib = format!("lib/{}", build.arch);
        layout
            .add(&format!("{lib}/libponyrt.a"), build.binary.join("src/libponyrt/libponyrt.a"))?;
        let optional = PROGRAMS
            .map(|name| ("bin", name))
            .into_iter()
            .chain(LIBRARIES.map(|name| (&*lib, name)));
        for (folder, name) in optional.filter(|(_, name)| build.output.join(name).exists()) {
            layout.add(&format!("{folder}/{name}"), build.output.join(name))?;
        }

        // The Makefile installed the headers flat, and those compilers look for them there.
        let include = if checkout.join("Makefile").exists() { "include" } else { "include/pony" };
        layout.add(&format!("{include}/pony.h"), checkout.join("src/libponyrt/pony.h"))?;
        layout.add(
            "include/pony/detail/atomics.h",
            checkout.join("src/common/pony/detail/atomics.h"),
        )?;
        for header in COMMON_HEADERS {
            layout.add(&format!("{include}/{header}"), checkout.join("src/common").join(header))?;
        }
        layout.add_folder("packages", &checkout.join("packages"))?;
        layout.add_license(checkout)?;
        Ok(layout)
    }

    fn add_license(&mut self, top: &Path) -> Result<(), PonycError> {
        let file = Some(top.join("LICENSE")).filter(|file| file.is_file());
        file.map_or(Ok(()), |file| self.add("share/ponypack/licenses/ponyc/LICENSE", file))
    }

    fn add(&mut self, path: &str, source: PathBuf) -> Result<(), PonycError> {
        if !source.is_file() {
            return Err(PonycError::Incomplete { missing: source });
        }
        self.files.insert(TreePath::new(path)?, source);
        Ok(())
    }

    fn add_folder(&mut self, path: &str, source: &Path) -> Result<(), PonycError> {
        if source.is_dir() {
            for (file, _) in Tree::list(source, &Selection::default())? {
                self.files.insert(TreePath::new(&format!("{path}/{file}"))?, file.under(source));
            }
        }
        Ok(())
    }
}

/// One CMake build in a checkout.
struct Build {
    binary: PathBuf,
    output: PathBuf,
    arch: String,
}

impl Build {
    /// `named` is the checkout itself, or a binary or output folder in it.
    fn choose(checkout: &Path, named: &Path) -> Result<Self, PonycError> {
        let mut builds = Self::all_in(checkout);
        if named != checkout && named != checkout.join("build") {
            builds.retain(|build| build.binary == named || build.output == named);
        } else if builds.iter().any(|build| build.output.ends_with("release")) {
            builds.retain(|build| build.output.ends_with("release"));
        }
        let mut outputs: Vec<&PathBuf> = builds.iter().map(|build| &build.output).collect();
        outputs.sort();
        outputs.dedup();
        if outputs.len() > 1 {
            return Err(PonycError::Several { path: checkout.into(), choices: listed(&outputs) });
        }
        builds
            .into_iter()
            .max_by_key(Self::rank)
            .ok_or_else(|| PonycError::NotBuilt { path: named.into() })
    }

    fn all_in(checkout: &Path) -> Vec<Self> {
        children(&checkout.join("build")).into_iter().filter_map(Self::read).collect()
    }

    fn read(binary: PathBuf) -> Option<Self> {
        let cache = std::fs::read_to_string(binary.join("CMakeCache.txt")).ok()?;
        let setting = |name: &str| {
            cache.lines().find_map(|line| {
                Some(line.strip_prefix(name)?.strip_prefix(':')?.split_once('=')?.1)
            })
        };
        // Only the install script names the output folder with its suffix of build options. Its
        // start is not used, since the checkout may have moved or been built in a sandbox.
        let install =
            std::fs::read_to_string(binary.join("cmake_install.cmake")).unwrap_or_default();
        let configuration = setting("CMAKE_BUILD_TYPE")?.to_lowercase();
        let mut folders =
            install.split('"').filter_map(|path| path.strip_suffix("/ponyc")?.rsplit('/').next());
        let output = binary.with_file_name(
            folders.find(|name| name.starts_with(&configuration)).unwrap_or(&configuration),
        );
        let arch = setting("PONY_ARCH").unwrap_or("native").into();
        (output.join("ponyc").is_file() && binary.join("src/libponyrt").is_dir()).then_some(Self {
            binary,
            output,
            arch,
        })
    }

    /// Presets of one configuration share an output folder, and the last to build copied its
    /// libponyc there.
    fn rank(&self) -> impl Ord + use<> {
        let metadata = |path: PathBuf| std::fs::metadata(path).ok();
        let own = metadata(self.binary.join("src/libponyc/libponyc.a"));
        let copied = metadata(self.output.join("libponyc.a"));
        (
            own.as_ref().map(|file| file.len()) == copied.map(|file| file.len()),
            own.and_then(|file| file.modified().ok()),
        )
    }
}

fn is_installed(folder: &Path) -> bool {
    folder.join("packages/builtin").is_dir()
        && ["bin/ponyc", "bin/ponyc.exe"].iter().any(|path| folder.join(path).is_file())
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut children: Vec<_> = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|child| child.path())
        .collect();
    children.sort();
    children
}

fn listed(paths: &[&PathBuf]) -> String {
    paths.iter().map(|path| format!("`{}`", path.display())).collect::<Vec<_>>().join(", ")
}
