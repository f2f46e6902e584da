//! What ponyc takes from Xcode's tools on macOS, and from Visual Studio on Windows.
//!
//! Each is looked for where ponyc looks, since no flag points it anywhere else.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use super::{Finding, Verdict};
use crate::platform::Platform;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Table {
    macos_sdk: PathBuf,
    vswhere: String,
    windows_sdk_key: String,
    oldest_windows_sdk: Vec<u32>,
}

/// What a program prints, if it succeeds.
type Ask<'a> = &'a dyn Fn(&Path, &[&str]) -> Option<String>;

pub fn findings(platform: &Platform) -> Vec<Finding> {
    let ask = |program: &Path, arguments: &[&str]| {
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    match platform.os.as_str() {
        "macos" => macos(&table(), &ask),
        "windows" => {
            let programs = PathBuf::from(std::env::var_os("ProgramFiles(x86)").unwrap_or_default());
            vec![
                msvc(&programs.join(table().vswhere), platform, &ask),
                windows_sdk(&table(), platform, &ask),
            ]
        }
        _ => Vec::new(),
    }
}

fn table() -> Table {
    toml::from_str(include_str!("../../recipes/doctor/sdks.toml")).expect("the table is tested")
}

fn lacking(subject: &str, detail: String, remedy: &str) -> Finding {
    Finding { verdict: Verdict::Broken, ..Finding::limited(subject, detail, remedy) }
}

fn macos(table: &Table, ask: Ask<'_>) -> Vec<Finding> {
    const REMEDY: &str = "run `xcode-select --install`";
    let shown = ask(Path::new("xcrun"), &["--show-sdk-path"]).map(PathBuf::from);
    let sdk = match shown.iter().chain([&table.macos_sdk]).find(|sdk| sdk.join("usr/lib").is_dir())
    {
        Some(sdk) => Finding::fine("macOS SDK", sdk.display()),
        None => {
            let detail = format!(
                "neither `xcrun --show-sdk-path` nor `{}` gives one",
                table.macos_sdk.display()
            );
            lacking("macOS SDK", detail, REMEDY)
        }
    };
    let dsymutil = match ask(Path::new("dsymutil"), &["--version"]) {
        Some(_) => Finding::fine("dsymutil", "on `PATH`"),
        None => Finding::limited(
            "dsymutil",
            "it does not run, so `--debug` gives no debug symbols",
            REMEDY,
        ),
    };
    vec![sdk, dsymutil]
}

fn msvc(vswhere: &Path, platform: &Platform, ask: Ask<'_>) -> Finding {
    const REMEDY: &str = "install Visual Studio's Build Tools with the C++ workload";
    let arguments =
        ["-latest", "-prerelease", "-products", "*", "-property", "installationPath", "-utf8"];
    let Some(studio) = ask(vswhere, &arguments).filter(|studio| !studio.is_empty()) else {
        return lacking("MSVC", format!("`{}` names no installation", vswhere.display()), REMEDY);
    };
    let toolsets = Path::new(&studio).join("VC/Tools/MSVC");
    let library = format!("lib/{}/msvcrt.lib", platform.emulation.to_lowercase());
    match newest(&toolsets).filter(|(_, toolset)| toolset.join(&library).is_file()) {
        Some((_, toolset)) => Finding::fine("MSVC", toolset.display()),
        None => lacking(
            "MSVC",
            format!("the newest toolset in `{}` has no `{library}`", toolsets.display()),
            REMEDY,
        ),
    }
}

fn windows_sdk(table: &Table, platform: &Platform, ask: Ask<'_>) -> Finding {
    const SUBJECT: &str = "Windows SDK";
    let oldest = Vec::from_iter(table.oldest_windows_sdk.iter().map(u32::to_string)).join(".");
    let remedy =
        format!("install the Windows SDK, {oldest} or later, with Visual Studio's installer");
    let keys = ["HKLM", "HKCU"].map(|hive| format!(r"{hive}\{}", table.windows_sdk_key));
    let read = |key: &String| {
        let answer = ask(Path::new("reg"), &["query", key, "/v", "InstallationFolder"])?;
        Some(Path::new(answer.split_once("REG_SZ")?.1.trim()).join("Lib"))
    };
    let Some(versions) = keys.iter().find_map(read) else {
        return lacking(
            SUBJECT,
            format!("the registry has neither `{}`", keys.join("` nor `")),
            &remedy,
        );
    };
    let library = format!("um/{}/kernel32.lib", platform.emulation.to_lowercase());
    match newest(&versions) {
        Some((version, sdk))
            if version >= table.oldest_windows_sdk && sdk.join(&library).is_file() =>
        {
            Finding::fine(SUBJECT, sdk.display())
        }
        _ => lacking(
            SUBJECT,
            format!("`{}` has no `{library}` of {oldest} or later", versions.display()),
            &remedy,
        ),
    }
}

/// The child of `folder` whose name is the highest version.
fn newest(folder: &Path) -> Option<(Vec<u32>, PathBuf)> {
    let versions = std::fs::read_dir(folder).ok()?.flatten().filter_map(|child| {
        let name = child.file_name().into_string().ok()?;
        Some((
            name.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?,
            child.path(),
        ))
    });
    versions.max()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn touch(path: PathBuf) {
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, "").unwrap();
    }

    #[test]
    fn a_mac_without_xcode_is_told_what_to_run() {
        let folder = tempfile::tempdir().unwrap();
        let table = Table { macos_sdk: folder.path().join("absent"), ..table() };
        let bare = macos(&table, &|_, _| None);
        assert_eq!([bare[0].verdict, bare[1].verdict], [Verdict::Broken, Verdict::Limited]);
        assert_eq!(bare[0].remedy.as_deref(), Some("run `xcode-select --install`"));

        touch(folder.path().join("usr/lib/libSystem.tbd"));
        let whole = macos(&table, &|_, _| Some(folder.path().display().to_string()));
        assert_eq!([whole[0].verdict, whole[1].verdict], [Verdict::Fine; 2]);
    }

    #[test]
    fn build_tools_are_found_on_any_drive_and_for_the_right_cpu() {
        let folder = tempfile::tempdir().unwrap();
        let find = |name, ask: Ask<'_>| {
            msvc(Path::new("vswhere.exe"), Platform::named(name).unwrap(), ask)
        };
        assert_eq!(
            find("x86_64-windows-msvc", &|_, _| None).detail,
            "`vswhere.exe` names no installation"
        );

        for version in ["14.9.1", "14.44.35207"] {
            touch(folder.path().join(format!("VC/Tools/MSVC/{version}/lib/x64/msvcrt.lib")));
        }
        let ask = |_: &Path, _: &[&str]| Some(folder.path().display().to_string());
        assert!(find("x86_64-windows-msvc", &ask).detail.ends_with("14.44.35207"));
        assert!(
            find("aarch64-windows-msvc", &ask).detail.ends_with("has no `lib/arm64/msvcrt.lib`")
        );
    }

    #[test]
    fn a_missing_or_old_windows_sdk_is_named_with_the_places_searched() {
        let (folder, platform) =
            (tempfile::tempdir().unwrap(), Platform::named("x86_64-windows-msvc").unwrap());
        let absent = windows_sdk(&table(), platform, &|_, _| None).detail;
        assert!(absent.contains(r"HKLM\SOFTWARE") && absent.contains(r"HKCU\SOFTWARE"), "{absent}");

        let ask = |_: &Path, _: &[&str]| {
            Some(format!("KEY\r\n    InstallationFolder    REG_SZ    {}", folder.path().display()))
        };
        for (version, verdict) in
            [("10.0.19041.0", Verdict::Broken), ("10.0.20348.0", Verdict::Fine)]
        {
            touch(folder.path().join(format!("Lib/{version}/um/x64/kernel32.lib")));
            assert_eq!(windows_sdk(&table(), platform, &ask).verdict, verdict);
        }
    }
}
