//! Embeds `migrations/*.hcl`, so that adding a file is all it takes, and sets the size of the stack on Windows.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=migrations");
    // The limits on nesting assume 8 MB, and a main thread on Windows has 1 MB.
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        let is_msvc = env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc");
        println!(
            "cargo::rustc-link-arg-bins={}{}",
            if is_msvc { "/STACK:" } else { "-Wl,--stack," },
            8 << 20
        );
    }
    let mut entries = String::new();
    for entry in fs::read_dir("migrations")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".hcl") && !name.starts_with('.') {
            entries += &format!(
                "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/migrations/\", {name:?}))),\n"
            );
        }
    }
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("built_in.rs"), format!("&[{entries}]"))
}
