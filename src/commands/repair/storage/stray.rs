//! The empty `terraform.tfstate` that stays behind when a state moves to a remote backend.

use super::Fault;
use super::fault::removal;
use crate::migration::StorageCheck;
use crate::run::Loaded;

pub fn find(loaded: &Loaded) -> Option<Fault> {
    let file = loaded.handle.unused_file.as_ref()?;
    file.metadata().ok().filter(|found| found.is_file() && found.len() == 0)?;
    let because = "this directory keeps its state in a remote backend, and Terraform does not use the file";
    let next = "Delete the file, so that nobody takes it for the state.";
    Some(Fault { commands: vec![removal(file)], ..Fault::new(StorageCheck::StrayFile, because.into(), next) })
}
