//! Source bytes to tokens. ponyc does not require UTF-8, so neither does this.

use std::ops::Range;

use super::SyntaxError;

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "__loc", "actor", "addressof", "and", "as", "be", "box", "break", "class", "compile_error",
    "compile_intrinsic", "consume", "continue", "digestof", "do", "else", "elseif", "embed", "end",
    "error", "false", "for", "fun", "if", "ifdef", "iftype", "in", "interface", "is", "isnt", "iso",
    "let", "match", "new", "not", "object", "or", "primitive", "recover", "ref", "repeat", "return",
    "struct", "tag", "then", "this", "trait", "trn", "true", "try", "type", "until", "use", "val",
    "var", "where", "while", "with", "xor",
];

/// Longest first, as the first that fits is taken.
#[rustfmt::skip]
const SYMBOLS: &[&str] = &[
    "#alias", "#share", "#read", "#send", "#any", "...", "<<~", ">>~", "==~", "!=~", "<=~", ">=~",
    "%%~", "->", "=>", "<~", ">~", "+~", "-~", "*~", "/~", "%~", "<<", ">>", "==", "!=", "<=", ">=",
    ".>", "<:", "@{", "%%", "\\", "{", "}", "(", ")", "[", "]", ",", ".", "~", ":", ";", "=", "+",
    "-", "*", "/", "%", "@", "<", ">", "|", "&", "^", "!", "?", "#",
];

// Tokens that are neither keyword nor symbol, named as an error message names them.
pub const NAME: &str = "a name";
pub const TEXT: &str = "a string";
pub const NUMBER: &str = "a number";
pub const END: &str = "the end of the file";

#[derive(Debug, Clone)]
pub struct Token {
    /// The keyword or symbol itself, or one of the constants above.
    pub kind: &'static str,
    pub span: Range<usize>,
    pub line: u32,
    /// At the start of a line, `(`, `[` and `-` begin a new statement.
    pub starts_line: bool,
}

pub fn tokens(source: &[u8]) -> Result<Vec<Token>, SyntaxError> {
    let (mut tokens, mut start, mut line, mut starts_line) = (Vec::new(), 0, 1, true);
    while start < source.len() {
        let rest = &source[start..];
        let (kind, length) =
            next(rest).map_err(|problem| SyntaxError { line, problem: problem.into() })?;
        if let Some(kind) = kind {
            tokens.push(Token { kind, span: start..start + length, line, starts_line });
        }
        if kind.is_some() || rest.starts_with(b"/*") {
            starts_line = false;
        } else if rest[0] == b'\n' {
            starts_line = true;
        }
        line += memchr::memchr_iter(b'\n', &rest[..length]).count() as u32;
        start += length;
    }
    tokens.push(Token { kind: END, span: start..start, line, starts_line });
    Ok(tokens)
}

/// The kind and length of what `rest` starts with. Space and comments have no kind.
fn next(rest: &[u8]) -> Result<(Option<&'static str>, usize), &'static str> {
    Ok(match rest {
        [b'\n', ..] => (None, 1),
        [b' ' | b'\t' | b'\r', ..] => {
            (None, run(rest, |byte| matches!(byte, b' ' | b'\t' | b'\r')))
        }
        [b'/', b'/', ..] => (None, memchr::memchr(b'\n', rest).unwrap_or(rest.len())),
        [b'/', b'*', ..] => (None, nested_comment(rest).ok_or("this comment never ends")?),
        [b'"', b'"', b'"', inside @ ..] => {
            let close =
                3 + memchr::memmem::find(inside, b"\"\"\"").ok_or("this string never ends")?;
            (Some(TEXT), close + run(&rest[close..], |byte| byte == b'"'))
        }
        [b'"', ..] => (Some(TEXT), quoted(rest).ok_or("this string never ends")?),
        [b'\'', ..] => (Some(NUMBER), quoted(rest).ok_or("this character literal never ends")?),
        [b'0'..=b'9', ..] => (Some(NUMBER), number(rest)),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let length = run(rest, |byte| is_word(byte) || byte == b'\'');
            let keyword =
                KEYWORDS.binary_search_by(|keyword| keyword.as_bytes().cmp(&rest[..length]));
            (Some(keyword.map_or(NAME, |index| KEYWORDS[index])), length)
        }
        _ => {
            let fits = |symbol: &&&str| {
                symbol.as_bytes()[0] == rest[0] && rest.starts_with(symbol.as_bytes())
            };
            let symbol =
                SYMBOLS.iter().find(fits).ok_or("this character has no meaning in Pony")?;
            (Some(*symbol), symbol.len())
        }
    })
}

fn run(bytes: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !belongs(byte)).unwrap_or(bytes.len())
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn nested_comment(rest: &[u8]) -> Option<usize> {
    let (mut depth, mut length) = (1, 2);
    while depth > 0 {
        match rest.get(length..length + 2)? {
            b"/*" => (depth, length) = (depth + 1, length + 2),
            b"*/" => (depth, length) = (depth - 1, length + 2),
            _ => length += 1,
        }
    }
    Some(length)
}

fn quoted(rest: &[u8]) -> Option<usize> {
    let mut length = 1;
    while *rest.get(length)? != rest[0] {
        length += if rest[length] == b'\\' { 2 } else { 1 };
    }
    Some(length + 1)
}

fn number(rest: &[u8]) -> usize {
    let is_hexadecimal = matches!(rest, [b'0', b'x' | b'X', ..]);
    let mut length = run(rest, is_word);
    while !is_hexadecimal
        && matches!(rest[length - 1..], [_, b'.', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', ..])
    {
        length += 1 + run(&rest[length + 1..], is_word);
    }
    length
}

/// What a string literal stands for.
pub fn unquote(literal: &[u8]) -> String {
    let literal = String::from_utf8_lossy(literal);
    if let Some(raw) = literal.strip_prefix("\"\"\"").and_then(|rest| rest.strip_suffix("\"\"\"")) {
        return raw.to_owned();
    }
    let mut characters = literal[1..literal.len() - 1].chars();
    let mut text = String::new();
    while let Some(character) = characters.next() {
        text.extend(if character == '\\' { escaped(&mut characters) } else { Some(character) });
    }
    text
}

fn escaped(characters: &mut std::str::Chars<'_>) -> Option<char> {
    let digits = match characters.next()? {
        'x' => 2,
        'u' => 4,
        'U' => 6,
        letter => {
            let control =
                "abefnrtv0".find(letter).map(|index| b"\x07\x08\x1b\x0c\n\r\t\x0b\0"[index]);
            return Some(control.map_or(letter, char::from));
        }
    };
    char::from_u32(u32::from_str_radix(&characters.take(digits).collect::<String>(), 16).ok()?)
}
