use std::path::{Path, PathBuf};

use crate::cover::choice::Choice;
use crate::cover::conditions::Conditions;
use crate::cover::copy::Instrumented;
use crate::cover::flags::Flags;
use crate::cover::program::Program;
use crate::cover::{CoverError, Request};

const MAIN: &str = r#"use "../lib" use "collections" use "dep" use "absent" if windows use "path:libs" use "lib:z""#;

struct Project {
    _folder: tempfile::TempDir,
    root: PathBuf,
}

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        project.add("app/main.pony", MAIN);
        project.add("app/_test.pony", "");
        project.add("app/.hidden.pony", "not Pony");
        project.add("lib/lib.pony", "");
        project.add("pony_packages/dep/dep.pony", r#"use "../../lib""#);
        project.add("std/builtin/builtin.pony", "");
        project.add("std/collections/list.pony", "");
        project
    }

    fn add(&self, path: &str, uses: &str) {
        let path = self.root.join(path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, format!("{uses}\nclass C fun f() => None")).unwrap();
    }

    fn copy<T>(
        &self,
        request: Request,
        inspect: impl FnOnce(&Instrumented<'_>) -> T,
    ) -> Result<T, CoverError> {
        let (conditions, library) =
            (Conditions::new("x86_64-linux-gnu", [""; 0]), self.root.join("std"));
        let program = Program::load(&self.root.join("app"), vec![library.clone()], &conditions)?;
        let choice = Choice::new(&request, &program, &library)?;
        Ok(inspect(&Instrumented::write(&program, &choice, &conditions, &self.root.join("work"))?))
    }

    fn counted(&self, include: &[&str], exclude: &[&str]) -> Vec<String> {
        let (include, exclude) = (
            include.iter().map(Into::into).collect(),
            exclude.iter().map(|glob| glob.to_string()).collect(),
        );
        let name = |path: &Path| path.file_name().unwrap().display().to_string();
        let names = |copy: &Instrumented<'_>| {
            copy.counted.iter().map(|(source, _)| name(&source.path)).collect()
        };
        self.copy(Request { include, exclude, ..Request::default() }, names).unwrap()
    }
}

#[test]
fn only_the_users_packages_count_unless_asked() {
    let project = Project::new();
    assert_eq!(project.counted(&[], &[]), ["_test.pony", "main.pony", "lib.pony"]);
    assert_eq!(
        project.counted(&["collections", "dep"], &["_test*", "lib"]),
        ["main.pony", "list.pony", "dep.pony"]
    );
}

#[test]
fn a_path_excludes_as_a_pattern_does() {
    let project = Project::new();
    let path = project.root.join("app/../lib");
    assert_eq!(project.counted(&[], &[path.to_str().unwrap()]), ["_test.pony", "main.pony"]);
}

#[test]
fn including_what_cannot_be_counted_is_refused() {
    let project = Project::new();
    project.add("std/unused/unused.pony", "");
    for name in ["unused", "builtin"] {
        let request = Request { include: vec![name.into()], ..Request::default() };
        assert!(matches!(project.copy(request, |_| ()), Err(CoverError::Uncountable { .. })));
    }
}

#[test]
fn every_user_of_a_counted_package_sees_its_copy() {
    let project = Project::new();
    let checks = |copy: &Instrumented<'_>| {
        let place = |folder: &str| copy.folder_for(&project.root.join(folder));
        let dependency =
            fs_err::read_to_string(place("pony_packages/dep").join("dep.pony")).unwrap();
        assert!(
            dependency.contains(&format!("\"package:{}\"", place("lib").display())),
            "{dependency}"
        );
        assert!(!dependency.contains(".hit("));
        assert_eq!(place("std/collections"), project.root.join("std/collections"));

        let main = place("app").join("main.pony");
        let text = fs_err::read_to_string(&main).unwrap();
        assert!(
            text.contains(&format!(
                "use \"path:{}/app/libs\" use \"lib:z\"",
                project.root.display()
            )),
            "{text}"
        );
        copy.give_way_to_originals().unwrap();
        assert_eq!(main.canonicalize().unwrap(), project.root.join("app/main.pony"));
    };
    project.copy(Request::default(), checks).unwrap();
    crate::os::remove_all(&project.root.join("work")).unwrap();
    assert!(fs_err::read_to_string(project.root.join("app/main.pony")).unwrap().starts_with(MAIN));
}

#[test]
fn a_file_that_cannot_be_read_can_be_excluded() {
    let project = Project::new();
    project.add("app/future.pony", "class D fun g() => a &&& b");
    assert!(
        matches!(project.copy(Request::default(), |_| ()), Err(CoverError::Syntax { path, .. }) if path.ends_with("future.pony"))
    );
    assert_eq!(project.counted(&[], &["future.pony", "_test.pony"]), ["main.pony", "lib.pony"]);
}

#[test]
fn a_name_that_would_forge_an_lcov_record_is_refused() {
    let project = Project::new();
    project.add("app/a\nDA:1,1.pony", "");
    assert!(matches!(project.copy(Request::default(), |_| ()), Err(CoverError::FileName { .. })));
}

#[test]
fn flags_are_read_as_ponyc_reads_them() {
    let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
    let given = words("-Da -D b --define=c --def d -D=e --static --pic --safe -p x");
    let flags = Flags::parse(&given).unwrap();
    assert_eq!(flags.all("define").collect::<Vec<_>>(), ["a", "b", "c", "d", "e"]);
    assert_eq!((flags.last("safe"), flags.last("path")), (Some(""), Some("x")));
    for optimised in ["--release", "-O2"] {
        assert!(matches!(Flags::parse(&words(optimised)), Err(CoverError::Optimised { .. })));
    }
    for ours in ["-o x", "--pass=ir", "--bin-name x", "other"] {
        assert!(matches!(Flags::parse(&words(ours)), Err(CoverError::Flag { .. })));
    }
}
