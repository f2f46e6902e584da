//! Trees shaped like ponyc's, around a small C program that stands in for it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{World, ok};

pub const LLVM_22_COMMIT: &str = "fc4aad7b5db3fff421df9a9637605b9ca5667881";
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stand-in-ponyc.c");
const PONY_H: &str = "typedef struct { int index; } pony_msg_t;\n";

#[derive(Clone, Copy)]
pub struct StandIn {
    pub version: &'static str,
    pub llvm: &'static str,
    /// More text for its program to hold.
    pub text: &'static str,
    pub arch: &'static str,
    /// A function that its runtime calls.
    pub needs: &'static str,
}

impl Default for StandIn {
    fn default() -> Self {
        Self { version: "0.69.1", llvm: "22.1.6", text: "", arch: "x86-64", needs: "getpid" }
    }
}

impl StandIn {
    /// As `cmake --install` leaves it.
    pub fn install(self, world: &World, folder: &str) -> PathBuf {
        world.write(&format!("{folder}/packages/builtin/env.pony"), "class Env\n");
        world.write(&format!("{folder}/include/pony/pony.h"), PONY_H);
        world.write(&format!("{folder}/lib/{}/libponyc.a", self.arch), "!<arch>\n");
        let root = world.path(folder);
        self.compile(
            &root.join("bin/ponyc"),
            &root.join("lib").join(self.arch).join("libponyrt.a"),
        );
        root
    }

    /// As a release is packed, under one top folder.
    pub fn archive(self) -> Vec<u8> {
        let world = World::new();
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_dir_all("top", self.install(&world, "top")).unwrap();
        archive.into_inner().unwrap()
    }

    /// As CMake leaves a build in `build/<binary>`, with its programs in `build/<output>`.
    pub fn build(self, world: &World, checkout: &str, binary: &str, output: &str) {
        let configuration = output.split('-').next().unwrap();
        let binary = format!("{checkout}/build/{binary}");
        world.write(
            &format!("{binary}/CMakeCache.txt"),
            format!(
                "CMAKE_BUILD_TYPE:STRING={configuration}\nPONY_ARCH:UNINITIALIZED={}\n",
                self.arch
            ),
        );
        world.write(
            &format!("{binary}/cmake_install.cmake"),
            format!("file(INSTALL FILES \"/elsewhere/build/{output}/ponyc\")"),
        );
        self.compile(
            &world.path(&format!("{checkout}/build/{output}/ponyc")),
            &world.path(&format!("{binary}/src/libponyrt/libponyrt.a")),
        );
    }

    fn compile(self, program: &Path, runtime: &Path) {
        for file in [program, runtime] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
        }
        let defines = [("VERSION", self.version), ("LLVM", self.llvm), ("TEXT", self.text)]
            .map(|(name, value)| format!("-D{name}=\"{value}\""));
        // Like the real tools, it loads a library that the host may lack, from a folder of its build.
        let link = ["-Wl,--no-as-needed,-rpath,/elsewhere/build", "-latomic", "-o"];
        ok(Command::new("cc").args(defines).arg(SOURCE).args(link).arg(program));
        let scratch = tempfile::tempdir().unwrap();
        fs::write(
            scratch.path().join("runtime.c"),
            format!("void {0}(void); void run(void) {{ {0}(); }}", self.needs),
        )
        .unwrap();
        ok(Command::new("cc").args(["-w", "-c", "runtime.c"]).current_dir(&scratch));
        ok(Command::new("ar").arg("rcD").arg(runtime).arg("runtime.o").current_dir(&scratch));
    }
}

/// The files by which a ponyc checkout is known, and those that its install takes.
pub fn checkout(world: &World, folder: &str, llvm_commit: &str) -> PathBuf {
    let pin = format!("set(LLVM_DESIRED_HASH \"{llvm_commit}\")\n");
    let files = [
        ("lib/CMakeLists.txt", &*pin),
        ("src/libponyrt/pony.h", PONY_H),
        ("lib/llvm/patches/a-fix.diff", ""),
    ];
    let empty = ["VERSION", "src/libponyc/ponyc.h", "packages/builtin/env.pony"].map(String::from);
    let headers = ["pony/detail/atomics", "ponyassert", "platform", "threads", "paths"]
        .map(|name| format!("src/common/{name}.h"));
    for (file, content) in empty.iter().chain(&headers).map(|file| (&**file, "")).chain(files) {
        world.write(&format!("{folder}/{file}"), content);
    }
    world.path(folder)
}
