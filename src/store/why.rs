//! Explains a rebuild by comparing a step with the closest earlier entry of its name.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{Store, name_in};
use crate::plan::Step;

#[derive(Debug, Serialize)]
pub struct Reason {
    pub name: String,
    pub id: String,
    pub stored: bool,
    /// What differs from the earlier entry; empty if there was none.
    pub changes: Vec<String>,
}

/// Why `root` will be built, or was: one reason for it and for each input that changed too.
pub fn explain(store: &Store, root: &Arc<Step>) -> io::Result<Vec<Reason>> {
    let ids = store.ids()?;
    let (mut reasons, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![root]);
    while let Some(step) = pending.pop() {
        let id = step.id();
        if !seen.insert(id.clone()) {
            continue;
        }
        let own = store.record(&id);
        let now = facts(&serde_json::to_value(&step.action)?);
        let earlier = ids
            .iter()
            .filter(|other| **other != id && name_in(other) == step.name)
            .filter_map(|other| {
                let record = store.record(other).filter(|record| {
                    own.as_ref().is_none_or(|own| record.created <= own.created)
                })?;
                Some((changes(&facts(&store.recipe(other)?), &now), record))
            });
        let closest = earlier
            .min_by_key(|(changes, record)| (changes.len(), std::cmp::Reverse(record.created)));
        pending.extend(step.inputs().into_iter().rev().filter(|input| match &closest {
            Some((_, record)) => !record.inputs.contains(&input.id()),
            None => store.record(&input.id()).is_none(),
        }));
        reasons.push(Reason {
            name: step.name.clone(),
            id,
            stored: own.is_some(),
            changes: closest.map(|(changes, _)| changes).unwrap_or_default(),
        });
    }
    Ok(reasons)
}

/// A step's leaves by dotted path. Lists count as sets, so that one added item is one change.
fn facts(step: &Value) -> BTreeMap<String, BTreeSet<String>> {
    let (mut facts, mut pending) = (BTreeMap::<_, BTreeSet<_>>::new(), vec![(Vec::new(), step)]);
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Object(fields) => pending.extend(
                fields.iter().map(|(name, value)| ([&path[..], &[name.as_str()]].concat(), value)),
            ),
            Value::Array(items) => pending.extend(items.iter().map(|item| (path.clone(), item))),
            Value::Null => {}
            leaf => drop(
                facts
                    .entry(path[1..].join("."))
                    .or_default()
                    .insert(leaf.as_str().map_or_else(|| leaf.to_string(), str::to_owned)),
            ),
        }
    }
    facts
}

fn changes(
    before: &BTreeMap<String, BTreeSet<String>>,
    after: &BTreeMap<String, BTreeSet<String>>,
) -> Vec<String> {
    let none = BTreeSet::new();
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let describe = |path: &String| {
        let (old, new) = (before.get(path).unwrap_or(&none), after.get(path).unwrap_or(&none));
        let (lost, gained): (Vec<_>, Vec<_>) =
            (old.difference(new).cloned().collect(), new.difference(old).cloned().collect());
        if lost.is_empty() && gained.is_empty() {
            return None;
        }
        if path.ends_with(".entry") {
            let names: BTreeSet<&str> = lost.iter().chain(&gained).map(|id| name_in(id)).collect();
            return Some(format!("input `{}` changed", Vec::from_iter(names).join("`, `")));
        }
        let brief = |values: &[String]| {
            Some(values.join(", ")).filter(|text| text.len() <= 80 && !text.contains('\n'))
        };
        Some(match (brief(&lost), brief(&gained)) {
            (Some(old), Some(new)) => format!("{path}: `{old}` became `{new}`"),
            _ => format!("{path} changed"),
        })
    };
    paths.into_iter().filter_map(describe).collect()
}
