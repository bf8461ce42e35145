//! Help for those who write migrations: inline tests, and new files to start from.

#[cfg(test)]
mod catalogue_tests;
mod new_file;
pub mod scaffold;
mod test_case;
mod test_runner;
pub use new_file::NewMigration;

#[cfg(test)]
mod tests;
