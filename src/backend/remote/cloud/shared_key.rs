//! Signing a request with a storage account's key, which is Terraform's default and which Azure's Rust SDK lacks.

use anyhow::Result;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Request;

use crate::backend::remote::encoding::base64;

pub fn authorization(account: &str, key: &[u8], request: &Request) -> Result<String> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key)?.chain_update(string_to_sign(account, request));
    Ok(format!("SharedKey {account}:{}", base64(&mac.finalize().into_bytes())))
}

fn string_to_sign(account: &str, request: &Request) -> Vec<u8> {
    const STANDARD: [&str; 11] = [
        "content-encoding",
        "content-language",
        "content-length",
        "content-md5",
        "content-type",
        "date",
        "if-modified-since",
        "if-match",
        "if-none-match",
        "if-unmodified-since",
        "range",
    ];
    let headers = request.headers();
    let mut lines = vec![request.method().as_str().as_bytes().to_vec()];
    for name in STANDARD {
        let value = headers.get(name).filter(|value| name != "content-length" || *value != "0");
        lines.push(value.map_or(Vec::new(), |value| value.as_bytes().to_vec()));
    }
    let mut azure_headers: Vec<_> =
        headers.iter().filter(|(name, _)| name.as_str().starts_with("x-ms-")).collect();
    // Azure sorts as .NET does, with an underscore before the digits.
    azure_headers.sort_by_key(|(name, _)| name.as_str().replace('_', "!"));
    for (name, value) in azure_headers {
        lines.push([name.as_str().as_bytes(), b":", value.as_bytes().trim_ascii()].concat());
    }
    lines.push(format!("/{account}{}", request.url().path()).into_bytes());
    let mut query: Vec<_> = request.url().query_pairs().collect();
    query.sort();
    lines.extend(query.iter().map(|(name, value)| format!("{name}:{value}").into_bytes()));
    lines.join(&b'\n')
}
