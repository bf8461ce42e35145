//! The parts of a file's path.

use std::path::{Component, Path, PathBuf};

/// The last part of a path, for names and messages.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder that holds `path`; `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A path as it is stored and shown: with `/` between its parts, which every system understands.
pub fn portable(path: &Path) -> PathBuf {
    if cfg!(windows) { path.to_string_lossy().replace('\\', "/").into() } else { path.into() }
}

/// The [`portable`] path as text.
pub fn portable_text(path: &Path) -> String {
    portable(path).to_string_lossy().into_owned()
}

/// A path whose `..` are resolved by its text, as Terraform resolves them, and not by its links.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match (part, tidy.components().next_back()) {
            (Component::ParentDir, Some(Component::Normal(_))) => _ = tidy.pop(),
            _ => tidy.push(part),
        }
    }
    tidy
}

/// The way from the folder `start` to `path`. Both must be absolute, or start at the same folder.
pub fn relative_to(path: &Path, start: &Path) -> PathBuf {
    let plain = |path: &Path| PathBuf::from_iter(path.components().filter(|part| *part != Component::CurDir));
    let way = pathdiff::diff_paths(plain(path), plain(start)).unwrap_or(path.into());
    if way.as_os_str().is_empty() { ".".into() } else { way }
}
