//! Writes the registry out as the reference page and as Python's type stubs.

use std::collections::BTreeMap;

use super::Registry;
use super::shape::{Parameter, Record, Shape};

/// Parameters that have the same members wherever they appear, and are described once.
const SHARED: [&str; 5] = ["table", "casOut", "column", "importOptions", "dataSource"];
const PYTHON_KEYWORDS: [&str; 6] = ["from", "global", "in", "import", "class", "lambda"];

pub fn markdown(registry: &Registry) -> String {
    let mut page = String::from(
        "# Actions\n\n<!-- Generated from the action registry by `make generate`. -->\n\n\
         `s.table.loadTable(...)`, `s.loadtable(...)` and `s.retrieve(\"table.loadTable\", ...)` are the same call. \
         Names ignore case, and one item can stand for a list. Bold parameters are required.\n",
    );
    let mut shared = BTreeMap::new();
    let signatures: Vec<Vec<_>> = registry
        .sets
        .iter()
        .map(|set| set.actions.iter().map(|entry| registry.signature(entry)).collect())
        .collect();
    for (set, signatures) in registry.sets.iter().zip(&signatures) {
        page += &format!("\n## {}\n\n{}\n", set.name, set.description);
        for (entry, signature) in set.actions.iter().zip(signatures) {
            page += &format!(
                "\n### {}.{}\n\n{}\n{}",
                set.name,
                entry.name,
                signature.doc,
                listing(signature, &mut shared)
            );
        }
    }
    page += "\n## Shared parameters\n";
    for name in SHARED {
        if let Some(record) = shared.get(name).copied() {
            page += &format!("\n### {name} parameters\n{}", listing(record, &mut shared));
        }
    }
    page
}

fn listing<'a>(record: &'a Record, shared: &mut BTreeMap<&'static str, &'a Record>) -> String {
    let mut text = String::new();
    if !record.parameters.is_empty() {
        text += "\n| Parameter | Takes | Meaning |\n|---|---|---|\n";
        text += &rows(record, "", shared);
    }
    if !record.tuning.is_empty() {
        text += &format!("\nAccepted with a note, since they only tune CAS: {}.\n", record.tuning.join(", "));
    }
    for (name, allowed) in &record.fixed {
        text += &format!("\n`{name}` may only be `{}`.\n", allowed.join("` or `"));
    }
    text
}

fn rows<'a>(record: &'a Record, prefix: &str, shared: &mut BTreeMap<&'static str, &'a Record>) -> String {
    let row = |parameter: &'a Parameter| {
        let Parameter { name, aliases, doc, required, default, shape } = parameter;
        let title = if *required { format!("**`{prefix}{name}`**") } else { format!("`{prefix}{name}`") };
        let aliases: String = aliases.iter().map(|alias| format!(", `{alias}`")).collect();
        let default = default
            .iter()
            .filter(|value| **value != false && **value != "")
            .map(|value| format!(" Default: {value}."));
        let (mut takes, mut nested) = (shape.describe(), String::new());
        if let Some(inner) = shape.record() {
            match SHARED.into_iter().find(|known| *known == inner.kind.as_deref().unwrap_or(name)) {
                Some(known) => {
                    shared.entry(known).or_insert(inner);
                    takes += &format!(": [{known}](#{}-parameters)", known.to_lowercase());
                }
                None => nested = rows(inner, &format!("{prefix}{name}."), shared),
            }
        }
        let doc = doc.replace("\n\n", " ").replace('|', "\\|");
        format!("| {title}{aliases} | {takes} | {doc}{} |\n{nested}", default.collect::<String>())
    };
    record.parameters.iter().map(row).collect()
}

pub fn stubs(registry: &Registry) -> String {
    let mut stubs = String::from(
        "# Generated from the action registry by `make generate`.\n\
         from collections.abc import Mapping, Sequence\nfrom os import PathLike\nfrom typing import Any\n\n\
         from .results import CASResults\nfrom .table import CASTable\n",
    );
    let mut attributes = String::new();
    for set in &registry.sets {
        let class = format!("{}{}Actions", set.name[..1].to_uppercase(), &set.name[1..]);
        attributes += &format!("    {}: {class}\n", set.name);
        stubs += &format!("\nclass {class}:\n    \"\"\"{}\"\"\"\n", set.description);
        for entry in set.actions {
            let signature = registry.signature(entry);
            let named = signature
                .parameters
                .iter()
                .filter(|parameter| !PYTHON_KEYWORDS.contains(&parameter.name.as_str()));
            // From Python, what an action calls its data may be a frame or a path too.
            let typed = |p: &Parameter| {
                if p.aliases.iter().any(|alias| alias == "data") {
                    "Any".into()
                } else {
                    annotation(&p.shape)
                }
            };
            let named: String = named.map(|p| format!("        {}: {} = ...,\n", p.name, typed(p))).collect();
            let star = if named.is_empty() { "" } else { "        *,\n" };
            stubs += &format!(
                "\n    def {}(\n        self,\n{star}{named}        **others: Any,\n    ) -> CASResults:\n",
                entry.name
            );
            stubs += &format!(
                "        \"\"\"{}\"\"\"\n",
                signature.summary().replace('\\', "\\\\").replace('"', "'")
            );
        }
    }
    stubs + "\nclass ActionSets:\n" + &attributes
}

fn annotation(shape: &Shape) -> String {
    match shape {
        Shape::Any => "Any".into(),
        Shape::Bool => "bool".into(),
        Shape::Int { .. } => "int".into(),
        Shape::Number => "float".into(),
        Shape::Text => "str | PathLike[str]".into(),
        Shape::Choice(_) => "str".into(),
        Shape::List(item) => format!("Sequence[{0}] | {0}", annotation(item)),
        Shape::Record(record) if matches!(record.kind.as_deref(), Some("table" | "casOut")) => {
            "str | CASTable | Mapping[str, Any]".into()
        }
        Shape::Record(Record { shorthand: Some(_), .. }) => "str | Mapping[str, Any]".into(),
        Shape::Map(_) | Shape::Record(_) => "Mapping[str, Any]".into(),
        Shape::Either(alternatives) => alternatives.iter().map(annotation).collect::<Vec<_>>().join(" | "),
    }
}
