//! One page with no script and nothing to fetch.

use std::fmt::{self, Write};

use minijinja::HtmlEscape;

use super::{Counts, File, Report, Summary};

impl Report {
    pub fn html(&self) -> String {
        let mut page = String::new();
        self.write_page(&mut page).expect("a string takes any text");
        page
    }

    fn write_page(&self, page: &mut String) -> fmt::Result {
        let (title, style) = (HtmlEscape(&self.title), include_str!("style.css"));
        writeln!(
            page,
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Coverage of {title}</title>
<style>
{style}</style>
<h1 id="top">Coverage of {title}</h1>
<table class="files">
<tr><th>File<th colspan="3">Lines<th colspan="3">Branches<th colspan="3">Functions"#
        )?;
        for (index, file) in self.files.iter().enumerate() {
            writeln!(
                page,
                r##"<tr><td><a href="#f{index}">{}</a>{}"##,
                HtmlEscape(&file.name),
                cells(file.summary)
            )?;
        }
        writeln!(
            page,
            r#"<tr class="total"><td>Total{}
</table>
<p class="key"><span class="ran">ran</span> <span class="partly">ran in part</span> <span class="missed">never ran</span>"#,
            cells(self.summary)
        )?;
        self.files.iter().enumerate().try_for_each(|(index, file)| write_source(index, file, page))
    }
}

fn cells(summary: Summary) -> String {
    let cells = summary.columns().map(|ratio| match ratio.total {
        0 => "<td><td>-<td>".into(),
        total => format!(
            r#"<td><progress value="{}" max="{total}"></progress><td>{}<td>{ratio}"#,
            ratio.hit,
            ratio.percent()
        ),
    });
    cells.concat()
}

fn write_source(index: usize, file: &File, page: &mut String) -> fmt::Result {
    let (name, percent) = (HtmlEscape(&file.name), file.summary.lines.percent());
    writeln!(
        page,
        r##"<section id="f{index}"><h2>{name} <small>{percent} of lines</small> <a href="#top">all files</a></h2>"##
    )?;
    writeln!(page, r#"<table class="source">"#)?;
    for (number, text) in (1..).zip(String::from_utf8_lossy(&file.text).lines()) {
        let (count, remarks) = (file.counts.line(number), remarks(&file.counts, number));
        let class = match count {
            Some(0) => "missed",
            _ if remarks.iter().any(|(_, count)| *count == 0) => "partly",
            Some(_) => "ran",
            None => "plain",
        };
        let (anchor, shown) = (
            format!("f{index}-{number}"),
            count.map(|count| count.to_string()).unwrap_or_default(),
        );
        write!(
            page,
            r##"<tr id="{anchor}" class="{class}"><td><a href="#{anchor}">{number}</a><td>{shown}<td><code>{}</code>"##,
            HtmlEscape(text)
        )?;
        let was_reached = count != Some(0) || remarks.iter().any(|(_, count)| *count > 0);
        for (label, count) in remarks.iter().filter(|_| was_reached) {
            write!(
                page,
                r#" <span class="{}">{label} {count}</span>"#,
                if *count == 0 { "missed" } else { "taken" }
            )?;
        }
        page.push('\n');
    }
    writeln!(page, "</table></section>")
}

/// The branches of a line, and the functions on it that were never called.
fn remarks(counts: &Counts, line: u32) -> Vec<(&'static str, u64)> {
    let branches = &counts.branches[counts.branches.partition_point(|branch| branch.line < line)..];
    let functions =
        &counts.functions[counts.functions.partition_point(|function| function.line < line)..];
    let outcomes = branches
        .iter()
        .take_while(|branch| branch.line == line)
        .flat_map(|branch| branch.outcomes.iter().copied());
    let uncalled = functions
        .iter()
        .take_while(|function| function.line == line)
        .filter(|function| function.calls == 0);
    outcomes.chain(uncalled.map(|_| ("calls", 0))).collect()
}
