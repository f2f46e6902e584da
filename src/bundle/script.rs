//! The linker scripts that stand in for libraries.

const SIZE_LIMIT: usize = 4096;

/// The files that a linker script's `INPUT` and `GROUP` name. `None` if this is no such script.
pub fn inputs(data: &[u8]) -> Option<Vec<String>> {
    let text = str::from_utf8(data.get(..SIZE_LIMIT).is_none().then_some(data)?).ok()?;
    let code: String =
        text.split("/*").map(|part| part.split_once("*/").map_or(part, |(_, code)| code)).collect();
    let spaced = code.replace('(', " ( ").replace(')', " ) ").replace(',', " ");
    let (mut open, mut last, mut files) = (Vec::new(), "", None::<Vec<String>>);
    for word in spaced.split_whitespace() {
        match word {
            "(" => open.push(last),
            ")" => drop(open.pop()),
            "AS_NEEDED" => {}
            file if matches!(open.first(), Some(&("INPUT" | "GROUP"))) => {
                files.get_or_insert_default().push(file.trim_matches('"').into())
            }
            _ => {}
        }
        last = word;
    }
    files
}
