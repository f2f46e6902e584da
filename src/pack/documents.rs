//! The bill of materials (CycloneDX 1.6) and the provenance (in-toto, SLSA 1) of an archive.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Hashes;
use crate::bundle::{Input, Inventory, Pin};
use crate::store::Record;

const PONYPACK: &str = env!("CARGO_PKG_VERSION");

/// It has no time or serial number, so that it too depends on the bundle alone.
pub fn sbom(inventory: &Inventory, name: &str, hashes: &Hashes) -> Value {
    let components: Vec<Value> =
        inventory.description.inputs.iter().enumerate().map(component).collect();
    let references: Vec<&Value> =
        components.iter().map(|component| &component["bom-ref"]).collect();
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": { "components": [{ "type": "application", "name": "ponypack", "version": PONYPACK }] },
            "component": {
                "type": "application",
                "bom-ref": "archive",
                "name": name,
                "version": inventory.name(),
                "hashes": [{ "alg": "SHA-256", "content": hashes.sha256 }, { "alg": "SHA-512", "content": hashes.sha512 }],
            },
        },
        "dependencies": [{ "ref": "archive", "dependsOn": references }],
        "components": components,
    })
}

fn component((index, input): (usize, &Input)) -> Value {
    let (hashes, properties) = match input.pin {
        Pin::Sha256(digest) => (Some(json!([{ "alg": "SHA-256", "content": digest }])), None),
        Pin::Commit(commit) => {
            (None, Some(json!([{ "name": "ponypack:git-commit", "value": commit }])))
        }
        Pin::Tree(digest) => (None, Some(json!([{ "name": "ponypack:tree", "value": digest }]))),
    };
    without_nulls(json!({
        "type": "library",
        "bom-ref": format!("input-{index}"),
        "name": input.name,
        "version": input.version,
        "purl": package_url(input),
        "licenses": input.license.as_deref().map(license),
        "hashes": hashes,
        "properties": properties,
    }))
}

/// Packages give their licence as an SPDX expression or as free text, and CycloneDX keeps them apart.
fn license(text: &str) -> Value {
    let words: Vec<&str> = text.split_whitespace().collect();
    // Every exception in SPDX's list has a hyphen, unlike glibc's "WITH exceptions".
    let is_joined = |pair: &[&str]| {
        matches!(pair, ["AND" | "OR", _])
            || matches!(pair, ["WITH", exception] if exception.contains('-'))
    };
    let is_expression = words.split_first().is_some_and(|(_, rest)| rest.chunks(2).all(is_joined));
    if is_expression {
        json!([{ "expression": text }])
    } else {
        json!([{ "license": { "name": text } }])
    }
}

fn package_url(input: &Input) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b':');
    let escape = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let version = input.version.as_deref().map(|version| format!("@{}", escape(version)));
    let package = escape(&input.name) + &version.unwrap_or_default();
    match input.registry.as_deref() {
        Some("debian") => format!("pkg:deb/debian/{package}"),
        Some(channel) => format!("pkg:conda/{package}?channel={}", escape(channel)),
        None => format!("pkg:generic/{package}"),
    }
}

/// `built` is the store's record, which a bundle from elsewhere lacks.
pub fn provenance(
    inventory: &Inventory,
    built: Option<&Record>,
    name: &str,
    hashes: &Hashes,
) -> Value {
    let dependency = |input: &Input| {
        let digest = match input.pin {
            Pin::Sha256(digest) => json!({ "sha256": digest }),
            Pin::Commit(commit) => json!({ "gitCommit": commit }),
            Pin::Tree(digest) => json!({ "ponypackTree": digest }),
        };
        json!({ "name": input.name, "uri": package_url(input), "digest": digest })
    };
    let mut parameters = json!(inventory.description);
    parameters.as_object_mut().map(|parameters| parameters.remove("inputs"));
    // A bundle's only origin is a cache. Its address is private, and the record's time is the pull's.
    let is_pulled = |record: &Record| !record.origins.is_empty();
    let finished = built
        .filter(|record| !is_pulled(record))
        .and_then(|record| jiff::Timestamp::from_second(record.created as i64).ok());
    json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{ "name": name, "digest": hashes }],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:ponypack:bundle:v1",
                "externalParameters": without_nulls(parameters),
                "internalParameters": without_nulls(json!({
                    "content": inventory.tree.digest(),
                    "key": built.map(|record| record.key),
                    "isolation": built.map(|record| record.isolation),
                    "fromCache": built.map(is_pulled),
                })),
                "resolvedDependencies": Vec::from_iter(inventory.description.inputs.iter().map(dependency)),
            },
            "runDetails": {
                "builder": { "id": "urn:ponypack", "version": { "ponypack": built.map_or(PONYPACK, |record| &record.ponypack) } },
                "metadata": without_nulls(json!({ "finishedOn": finished.map(|time| time.to_string()) })),
            },
        },
    })
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
