//! This test program in the place of Terraform, which cannot be installed on every system, and of an editor.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use base64::Engine;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The variable that makes it stand in, and names the file in which it notes what it sees.
pub const LOG: &str = "STAND_IN_LOG";

fn note(line: String) {
    let mut log = fs::OpenOptions::new().create(true).append(true).open(env::var(LOG).unwrap()).unwrap();
    log.write_all((line + "\n").as_bytes()).unwrap();
}

/// Installs this program below `root` as version 2.0.0 of the provider `fake`, and writes the lock file in `folder`.
pub fn install(root: &Path, folder: &Path) {
    const SOURCE: &str = "registry.terraform.io/hashicorp/fake";
    let (own, name) =
        (env::current_exe().unwrap(), format!("terraform-provider-fake_v2.0.0{}", env::consts::EXE_SUFFIX));
    let package = root.join(SOURCE).join("2.0.0/any_platform");
    fs::create_dir_all(&package).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(&own, package.join(&name)).unwrap();
    #[cfg(windows)]
    fs::copy(&own, package.join(&name)).unwrap();
    let list =
        format!("{}  {name}\n", base16ct::lower::encode_string(&Sha256::digest(fs::read(own).unwrap())));
    let hash = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(list));
    let entry =
        format!("provider \"{SOURCE}\" {{\nversion = \"2.0.0\"\nhashes = [\"zh:0\", \"h1:{hash}\"]\n}}\n");
    fs::write(folder.join(".terraform.lock.hcl"), entry).unwrap();
}

pub fn run() -> ExitCode {
    let (words, here) = (Vec::from_iter(env::args().skip(1)), env::current_dir().unwrap());
    match words[0].as_str() {
        "version" => println!("Terraform v1.15.5"),
        "init" => {
            let wanted: Value = serde_json::from_str(&fs::read_to_string("main.tf.json").unwrap()).unwrap();
            note(format!("init {}", wanted["terraform"]["required_providers"]["wanted"]));
            if wanted.to_string().contains("9.9.9") {
                eprintln!(
                    "Error: Failed to query available provider packages\n\nno available releases match"
                );
                return ExitCode::FAILURE;
            }
            install(Path::new(&env::var("TF_PLUGIN_CACHE_DIR").unwrap()), &here);
        }
        "edit" => {
            let (mut text, script) =
                (fs::read_to_string(&words[1]).unwrap(), env::var("STAND_IN_EDITS").unwrap());
            let round = fs::read_to_string(env::var(LOG).unwrap()).unwrap_or_default().lines().count();
            note(json!(text).to_string());
            let edits: Value = serde_json::from_str(&script).unwrap();
            if let Some([Value::String(old), Value::String(new)]) = edits[round].as_array().map(Vec::as_slice)
            {
                assert!(text.contains(old), "{text}");
                text = text.replace(old, new);
            }
            fs::write(&words[1], text).unwrap();
        }
        "plan" => {
            let [state, above, home] = ["terraform.tfstate", "../above.txt", "../../_netrc"]
                .map(|name| fs::read_to_string(name).is_ok());
            note(json!({"folder": here, "has_state": state, "sees_above": above, "sees_home": home, "temporary": env::temp_dir()}).to_string());
            // As the data source `archive_file` does.
            if env::var_os("TF_DATA_DIR").is_some() {
                fs::write("main.tf.zip", "").unwrap();
            }
            fs::write(&words[words.iter().position(|word| word == "-out").unwrap() + 1], "").unwrap();
        }
        // A resource whose argument is `path.cwd`. Terraform spells that with slashes on every system.
        "show" => {
            let [before, after] = [env::var("STAND_IN_FOLDER").unwrap(), here.display().to_string()]
                .map(|path| json!({"input": path.replace('\\', "/")}));
            let change = json!({"actions": [if before == after { "no-op" } else { "update" }], "before": before, "after": after, "after_unknown": {}});
            let resource =
                json!({"address": "a_b.r", "mode": "managed", "type": "a_b", "name": "r", "change": change});
            println!(
                "{}",
                json!({"format_version": "1.2", "planned_values": {}, "resource_changes": [resource]})
            );
        }
        "state" => _ = Command::new(env::current_exe().unwrap()).arg("hang").status(),
        _ => {
            let held = fs::File::create("held").unwrap();
            held.lock().unwrap();
            note("hanging".into());
            std::thread::sleep(std::time::Duration::from_secs(300));
        }
    }
    ExitCode::SUCCESS
}
