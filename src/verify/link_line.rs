//! The arguments that ponyc gives its embedded lld, in its order.

use std::ffi::OsString;
use std::path::Path;

use crate::platform::Platform;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Linkage {
    Dynamic,
    Static,
}

pub(super) struct LinkLine<'a> {
    pub target: &'a Platform,
    pub linkage: Linkage,
    pub sysroot: &'a Path,
    /// The folder with the crt objects and the profiling runtime.
    pub runtime: &'a Path,
}

impl LinkLine<'_> {
    /// `inputs` are the program's objects and `-l` flags.
    pub fn arguments(&self, inputs: &[&str], output: &str) -> Vec<OsString> {
        let words = |text: &str| text.split(' ').map(OsString::from).collect::<Vec<_>>();
        let (libc, runtime) = (self.sysroot.join("usr/lib"), self.runtime);
        let (mode, start, begin, system, end) = match self.linkage {
            Linkage::Dynamic => {
                let mode = format!("-pie -dynamic-linker {}", self.target.interpreter);
                (
                    mode,
                    "Scrt1.o",
                    "crtbeginS.o",
                    "-lgcc --as-needed -lgcc_s --no-as-needed -lc",
                    "crtendS.o",
                )
            }
            Linkage::Static => {
                let system = "--start-group -lgcc -lgcc_eh -lc --end-group -lssp_nonshared";
                ("-z now -static --as-needed".into(), "crt1.o", "crtbeginT.o", system, "crtend.o")
            }
        };
        let mut line = words(&format!(
            "-m {} -z relro --hash-style=both --build-id --eh-frame-hdr --sysroot",
            self.target.emulation
        ));
        line.push(self.sysroot.into());
        line.extend(words(&mode));
        line.extend(
            [
                libc.join(start),
                libc.join("crti.o"),
                runtime.join(begin),
                "-L".into(),
                libc.clone(),
                "-L".into(),
                runtime.into(),
            ]
            .map(OsString::from),
        );
        if self.linkage == Linkage::Dynamic {
            line.extend(["-rpath".into(), runtime.into()]);
        }
        line.extend(inputs.iter().map(OsString::from));
        line.extend(words(&format!("-lpthread -lm -ldl -latomic {system}")));
        line.extend(
            [runtime.join(end), libc.join("crtn.o"), "-o".into(), output.into()]
                .map(OsString::from),
        );
        line
    }
}
