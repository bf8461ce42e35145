//! Whether a working directory has OpenTofu encrypt its state.

use std::path::Path;

use hcl_edit::structure::Body;
use serde_json::Value;

use super::workdir::module_sources;
use crate::base::pattern;
use crate::evidence::json_blocks;
use crate::hcl::Source;
use crate::sys::variable;

/// The `method` of each `state` block, as it is spelled. It is `None` where the block leaves that to another.
type Methods = Vec<Option<String>>;

/// Whether the configuration in `folder`, with `TF_ENCRYPTION` merged over it, asks for an encrypted state.
///
/// `None` if it does not speak of the state's encryption, and false if it names the method `unencrypted`.
pub fn asks_for_encryption(folder: &Path) -> Option<bool> {
    let files = module_sources(folder, "encryption");
    let in_files = files.iter().flat_map(|(source, is_json)| methods_in_file(source, *is_json));
    decide(in_files.chain(methods_in_environment()).collect())
}

/// Whether `TF_ENCRYPTION` alone asks for an encrypted state.
pub fn environment_asks_for_encryption() -> bool {
    decide(methods_in_environment()) == Some(true)
}

/// Whether the methods ask for encryption. The last wins. Where none can be made out, OpenTofu encrypts or fails.
fn decide(methods: Methods) -> Option<bool> {
    if methods.is_empty() {
        return None;
    }
    let is_plain =
        |method: String| pattern(r#"^\s*(\$\{\s*)?method(\.|\[")unencrypted[."]"#).is_match(&method);
    Some(!methods.into_iter().flatten().next_back().is_some_and(is_plain))
}

fn methods_in_file(source: &Source, is_json: bool) -> Methods {
    let methods = if is_json {
        serde_json::from_str::<Value>(&source.text).ok().map(|file| {
            let blocks =
                json_blocks(&file["terraform"]).iter().flat_map(|block| json_blocks(&block["encryption"]));
            blocks.flat_map(methods_in_json).collect()
        })
    } else {
        source.parse().ok().map(|file| {
            let blocks = file.get_blocks("terraform").flat_map(|block| block.body.get_blocks("encryption"));
            blocks.flat_map(|block| methods_in_hcl(&block.body)).collect()
        })
    };
    // A file that does not parse may still ask for it.
    methods.unwrap_or_else(|| {
        let blocks = pattern(r#"(?s)\bencryption"?[\s:\[]*\{.*\bstate"?[\s:\[]*\{"#);
        if blocks.is_match(&source.text) { vec![None] } else { Vec::new() }
    })
}

fn methods_in_environment() -> Methods {
    let Some(text) = variable("TF_ENCRYPTION") else { return Vec::new() };
    match serde_json::from_str(&text) {
        Ok(block) => methods_in_json(&block),
        Err(_) => {
            Source::new("TF_ENCRYPTION", &text).parse().map_or(vec![None], |body| methods_in_hcl(&body))
        }
    }
}

fn methods_in_json(encryption: &Value) -> Methods {
    let states = encryption.get("state").map(json_blocks).unwrap_or_default();
    states.iter().map(|state| state["method"].as_str().map(str::to_owned)).collect()
}

fn methods_in_hcl(encryption: &Body) -> Methods {
    let states = encryption.get_blocks("state");
    states.map(|state| state.body.get_attribute("method").map(|method| method.value.to_string())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_method_of_a_state_block_decides() {
        let hcl = |body: &str| format!("terraform {{\nencryption {{\n{body}\n}}\n}}\n");
        let json = |method: &str| {
            format!(r#"{{"terraform": [{{"encryption": {{"state": {{"method": "{method}"}}}}}}]}}"#)
        };
        let (aes, plain) = ("state { method = method.aes_gcm.m }", "state { method = method.unencrypted.m }");
        for (files, expected) in [
            (vec![hcl(aes)], Some(true)),
            (vec![hcl("state { enforced = true }")], Some(true)),
            (
                vec![hcl(
                    "state {\nmethod = method.aes_gcm.m\nfallback { method = method.unencrypted.m }\n}",
                )],
                Some(true),
            ),
            (vec![hcl(aes) + "{"], Some(true)),
            (vec![hcl(plain), json("${method.aes_gcm.m}")], Some(true)),
            (vec![hcl(aes), json("${method.unencrypted.m}")], Some(false)),
            (vec![hcl(plain), hcl("state {}")], Some(false)),
            (vec![hcl("plan { method = method.aes_gcm.m }")], None),
            (vec!["resource \"a\" \"b\" {\nencryption {\nstate {}\n}\n}\n".into()], None),
        ] {
            let methods =
                files.iter().flat_map(|text| methods_in_file(&Source::new("f", text), text.starts_with('{')));
            assert_eq!(decide(methods.collect()), expected, "{files:?}");
        }
    }
}
