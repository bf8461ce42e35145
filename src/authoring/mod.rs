//! Help for those who write migrations: inline tests, and new files to start from.

mod new_file;
#[cfg(test)]
mod page_tests;
#[cfg(test)]
mod revision_tests;
pub mod scaffold;
mod test_case;
mod test_runner;
pub use new_file::NewMigration;

#[cfg(test)]
mod tests;
