use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::cover::booleans::Declarations;
use crate::cover::conditions::Conditions;
use crate::cover::pony::{self, SyntaxError};
use crate::cover::probes::{self, Placer};
use crate::cover::report::Counts;

const LINUX: &str = "x86_64-unknown-linux-gnu";
const CONSTRUCTS: &str = include_str!("../../../tests/fixtures/cover/constructs/main.pony");

fn instrument(source: &[u8], triple: &str) -> Result<(String, Counts), SyntaxError> {
    let module = pony::parse(source)?;
    let mut declarations = Declarations::default();
    module.signatures.iter().for_each(|signature| declarations.add(signature, false));
    let (types, conditions) =
        (module.types.as_ref().map_err(Clone::clone)?, Conditions::new(triple, ["extra"]));
    let (edits, formulas) = Placer::new(&declarations, &conditions).place(types);
    let edited =
        String::from_utf8_lossy(&probes::apply(source, edits)).replace("PonypackProbe.", "");
    Ok((edited, formulas.resolve(|_| 0)))
}

const HEADER: &str =
    "class C let flag: Bool fun ready(): Bool fun size(): U8 fun f(yes: Bool, n: U8) => ";

fn body_on(triple: &str, body: &str) -> String {
    instrument(format!("{HEADER}{body}").as_bytes(), triple).unwrap().0[HEADER.len()..].into()
}

fn body(source: &str) -> String {
    body_on(LINUX, source)
}

#[test]
fn a_probe_does_not_join_the_word_before_it() {
    assert_eq!(body("if(a)then[b]end"), "hit(0); if test(1, (a))then hit(3); [b]end");
    assert_eq!(body("yes and(a)"), "hit(0); test(1, yes) and test(3, (a))");
}

#[test]
fn statements_conditions_and_the_unwritten_else_get_probes() {
    assert_eq!(body("if a then b end"), "hit(0); if test(1, a) then hit(3); b end");
    assert_eq!(
        body("try a()? else b then c end"),
        "hit(0); try hit(1); a()? else hit(2); b then hit(3); c end"
    );
    assert_eq!(body("try a()? then c end"), "hit(0); try hit(1); a()? then hit(2); c end");
    assert_eq!(
        body("try a()? else compile_intrinsic end"),
        "hit(0); try hit(1); a()? else compile_intrinsic end"
    );
    assert_eq!(body("try a()? end"), "hit(0); try hit(1); a()?  else hit(2); None end");
    assert_eq!(
        body("while \\likely\\ a do b end"),
        "hit(0); while \\likely\\ hit(1); test(2, a) do hit(4); b end"
    );
}

#[test]
fn a_new_line_parts_statements_only_where_ponyc_parts_them() {
    assert_eq!(body("a\n(b)\n-c\n[d]"), "hit(0); a\nhit(1); (b)\nhit(2); -c\nhit(3); [d]");
    assert_eq!(body("a(b) -\nc\n.d[E]"), "hit(0); a(b) -\nc\n.d[E]");
    assert_eq!(body("a\n/* */ (b)"), "hit(0); a\n/* */ (b)");
    assert_eq!(body("[a\nb]"), "hit(0); [a\nb]");
}

#[test]
fn a_match_or_a_loop_that_starts_a_line_counts_that_line() {
    assert_eq!(
        body("a =\nmatch b | c => d end"),
        "hit(0); a =\nmatch hit(1); b | c => hit(2); d end"
    );
    assert_eq!(
        body("a =\nfor b in c do d end"),
        "hit(0); a =\nfor b in hit(1); c do hit(2); d end"
    );
}

#[test]
fn text_that_looks_like_code_is_left_alone() {
    let code = r#"g("if \" end", '\'', x', 1e-3, 0xE, """ "then" """") /* /* end */ if */ // else"#;
    assert_eq!(body(code), format!("hit(0); {code}"));
    assert_eq!(body("\"docstring\"\na"), "\"docstring\"\nhit(0); a");
    assert_eq!(body("\"value\""), "hit(0); \"value\"");
    assert_eq!(body("\"docstring\"\ncompile_intrinsic"), "\"docstring\"\ncompile_intrinsic");
    assert!(instrument(b"class C // caf\xe9\n fun f() => \"\xff\"", LINUX).is_ok());
}

#[test]
fn only_and_or_on_bool_are_branches() {
    for branching in [
        "yes and b",
        "a or flag",
        "a.ready() and b",
        "(a is b) or c",
        "let x: Bool = a and b",
        "let x = yes\nx or b",
    ] {
        assert_eq!(body(branching).matches("test(").count(), 2, "{branching}");
    }
    for bitwise in [
        "n and 1",
        "a.size() or b",
        "unknown() and b",
        "{(yes: U8) => yes and b }",
        "for flag in a do flag or b end",
    ] {
        assert!(!body(bitwise).contains("test("), "{bitwise}");
    }
    assert_eq!(
        body("if (n and 1) == 0 then a end"),
        "hit(0); if test(1, (n and 1) == 0) then hit(3); a end"
    );
    assert_eq!(
        body("if not (a or b) then c end"),
        "hit(0); if not (test(1, a) or test(3, b)) then hit(5); c end"
    );
}

#[test]
fn an_overloaded_and_keeps_its_operands() {
    let (edited, _) =
        instrument(b"class Set fun op_and(s: Set): Bool => if s and s then a end", LINUX).unwrap();
    assert!(edited.contains("test(1, s and s)"), "{edited}");
}

#[test]
fn code_for_other_platforms_is_not_counted() {
    let code = "ifdef windows and llp64 then a elseif posix and (not \"extra\") then b elseif osx or ilp32 then c else d end";
    for (triple, arm) in [
        (LINUX, "d"),
        ("x86_64-pc-windows-msvc", "a"),
        ("arm64-apple-darwin", "c"),
        ("armv7-linux-gnueabihf", "c"),
    ] {
        assert_eq!(
            body_on(triple, code),
            format!("hit(0); {}", code.replace(&format!(" {arm} "), &format!(" hit(1); {arm} ")))
        );
    }
    assert_eq!(
        body("if Platform.osx() then a else b end"),
        "hit(0); if Platform.osx() then a else hit(1); b end"
    );
    assert_eq!(body("while true do a end"), "hit(0); while hit(1); true do hit(2); a end");
}

#[test]
fn functions_have_distinct_names() {
    let (_, counts) =
        instrument(b"class C fun f() => g({() => a }, {() => b }, object fun h() => c end)", LINUX)
            .unwrap();
    let names: Vec<_> = counts.functions.iter().map(|function| function.name.as_str()).collect();
    assert_eq!(names, ["C.f.lambda@1", "C.f.lambda@1'", "C.f.object@1.h", "C.f"]);
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    let nested = |depth: usize| {
        format!("class C fun f() => {}a{}", "if a then ".repeat(depth), " end".repeat(depth))
    };
    assert_eq!(instrument(nested(99).as_bytes(), LINUX).unwrap().1.branches.len(), 99);
    assert_eq!(
        instrument(nested(100_000).as_bytes(), LINUX).unwrap_err().problem,
        "nested more than 100 deep"
    );
    assert!(body(&format!("a{}", ".b() + c".repeat(20_000))).starts_with("hit(0); a"));
}

#[test]
fn errors_name_the_line() {
    let error = instrument(b"class C\n  fun f() =>\n    if a b\n", LINUX).unwrap_err();
    assert_eq!(error.to_string(), "line 4: expected `then`, found the end of the file");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Cutting a piece out of a program gives near misses of every construct.
    #[test]
    fn damaged_source_is_refused_or_keeps_its_lines(start in 0..CONSTRUCTS.len(), length in 0..40usize) {
        let source = [&CONSTRUCTS[..start], &CONSTRUCTS[CONSTRUCTS.len().min(start + length)..]].concat();
        match instrument(source.as_bytes(), LINUX) {
            Ok((edited, _)) => prop_assert_eq!(edited.lines().count(), source.lines().count()),
            Err(error) => prop_assert!(error.line as usize <= source.lines().count() + 1),
        }
    }
}
