//! Help for those who write migrations: inline tests, and new files to start from.

#[cfg(test)]
mod catalogue_tests;
pub mod scaffold;
mod test_case;
mod test_runner;
#[cfg(test)]
mod tests;
