//! Files on Windows: their identity, privacy and links.

use std::fs::{File, OpenOptions};
use std::io::{Seek, Write};
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::{fs, io};

use winapi_util::file::information;

use super::access;

const GENERIC_READ: u32 = 0x8000_0000;
const GENERIC_WRITE: u32 = 0x4000_0000;
pub const READ_CONTROL: u32 = 0x2_0000;
const WRITE_DAC: u32 = 0x4_0000;
const FILE_READ_ATTRIBUTES: u32 = 0x80;
/// The flag with which a folder can be opened too.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x200_0000;
/// Hidden, system, compressed and encrypted.
const LASTING_ATTRIBUTES: u32 = 0x2 | 0x4 | 0x800 | 0x4000;
const ERROR_SHARING_VIOLATION: i32 = 32;

/// Opens a file or a folder, with these rights.
pub fn open_with(rights: u32, path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .access_mode(rights | FILE_READ_ATTRIBUTES)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
        .open(path)
}

/// The identity of a file, whatever its names.
#[derive(Clone, Copy, PartialEq)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(file: &File) -> io::Result<Self> {
        information(file).map(|about| FileId(about.volume_serial_number(), about.file_index()))
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        FileId::of(&open_with(0, path)?)
    }
}

/// Whether `path` is another name for standard output, which has none on Windows.
pub fn is_standard_output(_: &Path) -> bool {
    false
}

pub fn link_count(file: &File) -> io::Result<u64> {
    Ok(information(file)?.number_of_links())
}

pub fn overwrite_start(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(bytes)
}

fn explain_denial(error: io::Error) -> io::Error {
    if error.kind() != io::ErrorKind::PermissionDenied {
        return error;
    }
    io::Error::new(
        error.kind(),
        format!(
            "{error}. To make a private file, you must also have the right to set its permissions, which on a share takes Full Control"
        ),
    )
}

/// A new file that only its owner can read.
pub fn create_private(path: &Path) -> io::Result<File> {
    let rights = GENERIC_READ | GENERIC_WRITE | WRITE_DAC;
    // The file is not shared until it is private, since a handle keeps the rights that it was opened with.
    let file = OpenOptions::new()
        .write(true)
        .access_mode(rights)
        .share_mode(0)
        .create_new(true)
        .open(path)
        .map_err(explain_denial)?;
    let result = access::make_private(&file);
    drop(file);
    result.inspect_err(|_| _ = fs::remove_file(path))?;
    OpenOptions::new().access_mode(rights).open(path)
}

fn make_folder_private(path: &Path) -> io::Result<()> {
    access::make_private(&open_with(READ_CONTROL | WRITE_DAC, path).map_err(explain_denial)?)
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let missing = Vec::from_iter(
        path.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists()),
    );
    missing
        .into_iter()
        .rev()
        .try_for_each(|folder| fs::create_dir_all(folder).and_then(|()| make_folder_private(folder)))
}

pub fn private_temporary_folder(
    builder: &mut tempfile::Builder,
    parent: &Path,
) -> io::Result<tempfile::TempDir> {
    let folder = builder.tempdir_in(parent)?;
    make_folder_private(folder.path()).map(|()| folder)
}

/// Gives `original` another name in a scratch copy.
///
/// A symbolic link takes a privilege that most users lack. So a folder gets a junction, and a file is copied.
pub fn link(_target: &Path, original: &Path, name: &Path) -> io::Result<()> {
    match fs::metadata(original) {
        Ok(folder) if folder.is_dir() => junction::create(dunce::canonicalize(original)?, name),
        Ok(_) => fs::copy(original, name).map(drop),
        Err(_) => Ok(()),
    }
}

/// Whether a file cannot be read because another program has it open exclusively.
pub fn is_in_use(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_SHARING_VIOLATION) || super::file_lock::is_lock_error(error)
}

/// Makes what was written to the file survive a power cut.
pub fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// Makes a new or renamed entry of the folder survive a power cut.
///
/// Not every file system can be asked to. NTFS logs such changes, so a power cut leaves the old entry or the new one.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    _ = open_with(GENERIC_WRITE, path).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Gives `new` the access control list of `old`. Each comes with its path. Returns the properties that still differ.
pub fn copy_access((old, _): (&File, &Path), (new, _): (&File, &Path)) -> io::Result<Vec<&'static str>> {
    let differences = old.metadata()?.file_attributes() ^ new.metadata()?.file_attributes();
    Ok(if differences & LASTING_ATTRIBUTES != 0 {
        vec!["attributes"]
    } else if access::copy(old, new).unwrap_or(false) {
        Vec::new()
    } else {
        vec!["owner or access control list"]
    })
}
