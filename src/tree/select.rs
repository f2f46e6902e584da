use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::TreeError;

/// Paths chosen by glob. `*` stays within a folder; naming a folder takes all that it holds.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    select: Option<GlobSet>,
    exclude: GlobSet,
}

impl Selection {
    /// An empty `select` takes everything.
    pub fn new(select: &[impl AsRef<str>], exclude: &[impl AsRef<str>]) -> Result<Self, TreeError> {
        let select = if select.is_empty() { None } else { Some(glob_set(select)?) };
        Ok(Self { select, exclude: glob_set(exclude)? })
    }

    pub fn matches(&self, path: &str) -> bool {
        let covers = |set: &GlobSet| {
            set.is_match(path) || path.match_indices('/').any(|(end, _)| set.is_match(&path[..end]))
        };
        self.select.as_ref().is_none_or(covers) && !covers(&self.exclude)
    }
}

fn glob_set(patterns: &[impl AsRef<str>]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.as_ref().trim_start_matches("./").trim_end_matches('/');
        set.add(GlobBuilder::new(pattern).literal_separator(true).backslash_escape(true).build()?);
    }
    set.build()
}
