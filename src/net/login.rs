//! A login, and the one that `.netrc` keeps for a host.

use std::path::PathBuf;

use url::Url;

/// It cannot be printed.
pub struct Login {
    pub user: String,
    pub password: String,
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(crate) fn read_settings(named: Option<String>, in_home: &str) -> Option<String> {
    let path = named.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(in_home)))?;
    std::fs::read_to_string(path).ok()
}

/// A saved login is never sent in the clear over a network.
pub fn netrc(url: &Url) -> Option<Login> {
    let host = url.host_str().filter(|_| url.scheme() == "https" || super::is_local(url))?;
    let host = host.trim_matches(['[', ']']);
    netrc_entry(&read_settings(variable("NETRC"), ".netrc")?, host)
}

/// A `default` entry is passed over: a manifest could name any host, and it would get that login.
pub fn netrc_entry(text: &str, host: &str) -> Option<Login> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(netrc_words);
    let (mut is_ours, mut user, mut password) = (false, None, None);
    while let Some(word) = words.next() {
        match &*word {
            "machine" | "default" | "macdef" if is_ours => break,
            "machine" => is_ours = words.next()?.eq_ignore_ascii_case(host),
            "login" => user = words.next().filter(|_| is_ours),
            "password" => password = words.next().filter(|_| is_ours),
            "account" => drop(words.next()),
            _ => {}
        }
    }
    Some(Login { user: user?, password: password? })
}

/// As curl reads them: only between quotes is a space kept and a backslash an escape.
fn netrc_words(line: &str) -> impl Iterator<Item = String> {
    let mut letters = line.chars();
    std::iter::from_fn(move || {
        let first = letters.find(|letter| !letter.is_whitespace())?;
        if first != '"' {
            let rest = letters.by_ref().take_while(|letter| !letter.is_whitespace());
            return Some(std::iter::once(first).chain(rest).collect());
        }
        let quoted = std::iter::from_fn(|| match letters.next()? {
            '"' => None,
            '\\' => letters.next(),
            letter => Some(letter),
        });
        Some(quoted.collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn netrc_gives_only_the_hosts_own_login_with_quotes_as_curl_reads_them() {
        let text = r#"
            # machine plain login no password no
            machine quoted login "a b" password "c \"d\" \\"
            machine plain
              login u password p\q"
            default login any password secret
        "#;
        let login = |host| netrc_entry(text, host).map(|login| [login.user, login.password]);
        assert_eq!(login("quoted").unwrap(), ["a b", r#"c "d" \"#]);
        assert_eq!(login("plain").unwrap(), ["u", r#"p\q""#]);
        assert_eq!(login("other"), None);
    }
}
