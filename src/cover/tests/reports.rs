use crate::cover::{Branch, Counts, File, Function, Report};

fn report(name: &str, text: &str) -> Report {
    let branch = |line, when_true, when_false| Branch {
        line,
        outcomes: vec![("true", when_true), ("false", when_false)],
    };
    let counts = Counts {
        lines: vec![(1, 2), (2, 2), (3, 0)],
        branches: vec![branch(2, 2, 0), branch(2, 1, 1), branch(3, 0, 0)],
        functions: vec![Function {
            name: "Main.create".into(),
            line: 1,
            calls: 2,
            is_literal: false,
        }],
    };
    Report::new(
        name.into(),
        vec![File::new(name.into(), format!("/project/{name}").into(), text.into(), counts)],
    )
}

#[test]
fn the_table_rounds_down() {
    insta::assert_snapshot!(report("main.pony", "").table(), @r"
    File       Lines       Branches       Functions
    main.pony  66.6%  2/3     50.0%  3/6     100.0%  1/1
    Total      66.6%  2/3     50.0%  3/6     100.0%  1/1
    ");
}

#[test]
fn the_threshold_is_not_rounded() {
    let report = report("main.pony", "");
    assert!(report.require(66.66).is_ok());
    assert_eq!(
        report.require(66.7).unwrap_err().to_string(),
        "2 of 3 lines ran, which is under 66.7%"
    );
}

#[test]
fn lcov_is_written() {
    let report = report("main.pony", "");
    let expected = "TN: SF:/project/main.pony FN:1,Main.create FNDA:2,Main.create FNF:1 FNH:1 \
        BRDA:2,0,0,2 BRDA:2,0,1,0 BRDA:2,1,0,1 BRDA:2,1,1,1 BRDA:3,0,0,- BRDA:3,0,1,- BRF:6 BRH:3 \
        DA:1,2 DA:2,2 DA:3,0 LF:3 LH:2 end_of_record ";
    assert_eq!(report.lcov(), expected.replace(' ', "\n"));
}

#[test]
fn markup_and_terminal_codes_stay_text() {
    let report =
        report("<img src=\"x\">\x1b[2J.pony", "</code><script>alert(1)</script>\n&amp;\nc");
    let page = report.html();
    assert!(!page.contains("<img") && !page.contains("<script"), "{page}");
    assert!(page.contains("&lt;script&gt;alert(1)") && page.contains("&amp;amp;"));
    assert!(!report.table().contains('\x1b'));
}

#[test]
fn html_tells_whole_from_partial_from_missed() {
    let page = report("main.pony", "a\nb\nc\nd").html();
    for (line, class) in [(1, "ran"), (2, "partly"), (3, "missed"), (4, "plain")] {
        assert!(page.contains(&format!("id=\"f0-{line}\" class=\"{class}\"")), "line {line}");
    }
}

#[test]
fn lcov_keeps_the_rules_of_lcov_2() {
    let function = |name: &str, line, calls, is_literal| Function {
        name: name.into(),
        line,
        calls,
        is_literal,
    };
    let counts = Counts {
        lines: vec![(1, 2), (2, 0), (3, 1), (5, 0), (8, 1)],
        branches: vec![
            Branch { line: 2, outcomes: vec![("true", 0), ("false", 2)] },
            Branch { line: 3, outcomes: vec![("item", 0)] },
        ],
        functions: vec![
            function("A.f", 1, 2, false),
            function("A.f.lambda@3", 3, 0, true),
            function("A.g", 5, 0, false),
        ],
    };
    let report =
        Report::new("a".into(), vec![File::new("a".into(), "a".into(), Vec::new(), counts)]);
    let expected = "FN:1,A.f FN:5,A.g FN:8,initialiser@8 FNDA:2,A.f FNDA:0,A.g FNDA:1,initialiser@8 FNF:3 FNH:2 \
        BRDA:1,0,0,0 BRDA:1,0,1,2 BRDA:3,0,0,0 BRDA:3,1,0,1 BRF:4";
    assert!(report.lcov().replace('\n', " ").contains(expected), "{}", report.lcov());
}
