//! What all requests share, and is set up on first use.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use reqwest::{Client, ClientBuilder};

pub fn client_builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("tfstate-fix/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
}

/// The shared HTTP client. It follows no redirect, since our headers carry keys.
pub fn client() -> Result<&'static Client> {
    static CLIENT: Lazy<Client> = Lazy::new();
    CLIENT.get(|| Ok(client_builder().build()?))
}

/// A value that is set up on first use. A failure is kept too, so that a fleet does not repeat it.
pub struct Lazy<T>(OnceLock<Result<T, String>>);

impl<T> Lazy<T> {
    pub const fn new() -> Self {
        Lazy(OnceLock::new())
    }

    pub fn get(&self, set_up: impl FnOnce() -> Result<T>) -> Result<&T> {
        let kept = self.0.get_or_init(|| set_up().map_err(|error| format!("{error:#}")));
        kept.as_ref().map_err(|message| anyhow!("{message}"))
    }
}
