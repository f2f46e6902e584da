//! Puts the TOML reader's complaints in a user's words, with the way out.

/// The message and its help. `written` is the text complained of, and `line` the line it is on.
pub(super) fn explain(message: &str, written: &str, line: &str) -> (String, Option<String>) {
    // serde lists the names that it knows between backticks, after the one that it does not.
    let mut names = message.split('`').skip(1).step_by(2);
    if let (Some(given), Some((problem, _))) = (names.next(), message.split_once(','))
        && message.starts_with("unknown ")
    {
        let problem = problem.replace("field", "key").replace("variant", "value");
        return (problem, Some(suggestion(given, names)));
    }
    let wanted = message.rsplit_once(", expected ").map(|(_, wanted)| wanted);
    let is_mistyped = message.starts_with("invalid type") || message.starts_with("invalid value");
    let (message, help) = match wanted {
        Some("a string") if is_mistyped => ("this must be a string", QUOTE.into()),
        Some("a sequence") if is_mistyped => {
            ("this must be a list", format!("write `[{written}]`"))
        }
        Some("a boolean") if is_mistyped => ("this must be `true` or `false`", NO_QUOTES.into()),
        Some("u32" | "u64" | "usize") if is_mistyped => {
            ("this must be a whole number", "write it without quotes or dots".into())
        }
        Some(wanted) if is_mistyped && (wanted == "a map" || wanted.starts_with("struct ")) => (
            "this must be a table",
            "write its name in brackets, with its keys on the lines below".into(),
        ),
        _ if is_mistyped => return (message.into(), None),
        _ => match slip(message, line) {
            Some(help) => (message, help),
            None => return (message.into(), None),
        },
    };
    (message.into(), Some(help))
}

const QUOTE: &str = "put it in quotes, as in `\"2.17\"`";
const NO_QUOTES: &str = "write it without quotes";

/// What editors, web pages and merges do to a line.
fn slip(message: &str, line: &str) -> Option<String> {
    let is_lookalike = |letter: &char| {
        !letter.is_ascii() && (letter.is_whitespace() || "“”‘’\u{200b}\u{feff}".contains(*letter))
    };
    Some(if let Some(letter) = line.chars().find(is_lookalike) {
        format!("this line holds U+{:04X}; type plain spaces and quotes", u32::from(letter))
    } else if line.starts_with("<<<<<<<") {
        "settle this merge conflict".into()
    } else if line.starts_with("```") {
        "remove the Markdown fence".into()
    } else if line.contains('\r') {
        "save the file with LF or CRLF line endings".into()
    } else if message.starts_with("invalid float") {
        QUOTE.into()
    } else {
        return None;
    })
}

/// Advice for a name that is not among `known`.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&given.to_lowercase(), name), name));
    match scored.filter(|(likeness, _)| *likeness > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, closest)) => format!("did you mean `{closest}`?"),
        None => format!("use one of `{}`", known.join("`, `")),
    }
}
