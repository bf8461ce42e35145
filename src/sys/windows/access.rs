//! Who may use a file: its owner and its access control list.

use std::ffi::OsString;
use std::fs::File;
use std::io;

use windows_permissions::constants::{AceType, SeObjectType, SecurityInformation};
use windows_permissions::utilities::current_process_sid;
use windows_permissions::wrappers::{
    ConvertSecurityDescriptorToStringSecurityDescriptor, GetSecurityInfo, SetSecurityInfo,
};
use windows_permissions::{LocalBox, SecurityDescriptor, Sid};

const ERROR_INVALID_FUNCTION: i32 = 1;
const ERROR_NOT_SUPPORTED: i32 = 50;
const FILE_ADD_FILE: u32 = 0x2;
/// The system, and the administrators.
const TRUSTED: [&str; 2] = ["S-1-5-18", "S-1-5-32-544"];
/// Everyone, all who have signed in, and the group of users.
const ANYONE: [&str; 3] = ["S-1-1-0", "S-1-5-11", "S-1-5-32-545"];

fn descriptor(file: &File) -> io::Result<LocalBox<SecurityDescriptor>> {
    GetSecurityInfo(
        file,
        SeObjectType::SE_FILE_OBJECT,
        SecurityInformation::Owner | SecurityInformation::Dacl,
    )
}

/// The owner and the access control list, as text.
fn described(file: &File) -> io::Result<OsString> {
    ConvertSecurityDescriptorToStringSecurityDescriptor(
        &*descriptor(file)?,
        SecurityInformation::Owner | SecurityInformation::Dacl,
    )
}

/// Sets a file's access control list. A protected list inherits nothing from the folder.
fn set_list(file: &File, from: &SecurityDescriptor, is_protected: bool) -> io::Result<()> {
    let kind =
        if is_protected { SecurityInformation::ProtectedDacl } else { SecurityInformation::UnprotectedDacl };
    // To set no list at all would let everyone in.
    let list = from.dacl().ok_or(io::ErrorKind::NotFound)?;
    SetSecurityInfo(
        &mut file.try_clone()?,
        SeObjectType::SE_FILE_OBJECT,
        SecurityInformation::Dacl | kind,
        None,
        None,
        Some(list),
        None,
    )
}

/// Restricts a file, or a folder with all that is made in it, to this user and the system. Some disks have no such lists.
pub fn make_private(file: &File) -> io::Result<()> {
    let inheritance = if file.metadata()?.is_dir() { "OICI" } else { "" };
    let list: LocalBox<SecurityDescriptor> =
        format!("D:P(A;{inheritance};FA;;;{})(A;{inheritance};FA;;;SY)", *current_process_sid()?).parse()?;
    match set_list(file, &list, true) {
        Err(error) if matches!(error.raw_os_error(), Some(ERROR_INVALID_FUNCTION | ERROR_NOT_SUPPORTED)) => {
            Ok(())
        }
        result => result,
    }
}

/// Gives `new` the list of `old`, and tells whether they then have the same owner and the same list.
pub fn copy(old: &File, new: &File) -> io::Result<bool> {
    let wanted = described(old)?;
    set_list(new, &*descriptor(old)?, wanted.to_string_lossy().contains("D:P"))?;
    Ok(described(new)? == wanted)
}

fn is_among(sid: Option<&Sid>, names: &[&str]) -> bool {
    sid.is_some_and(|sid| names.contains(&sid.to_string().as_str()))
}

pub fn is_owned_by_another_user(file: &File) -> io::Result<bool> {
    let (descriptor, user) = (descriptor(file)?, current_process_sid()?);
    Ok(descriptor.owner() != Some(&*user) && !is_among(descriptor.owner(), &TRUSTED))
}

pub fn takes_files_from_anyone(folder: &File) -> io::Result<bool> {
    let descriptor = descriptor(folder)?;
    let entries = descriptor
        .dacl()
        .into_iter()
        .flat_map(|list| (0..list.len()).filter_map(|number| list.get_ace(number)));
    let mut grants = entries.filter(|entry| entry.ace_type() == AceType::ACCESS_ALLOWED_ACE_TYPE);
    Ok(grants.any(|entry| entry.mask().bits() & FILE_ADD_FILE != 0 && is_among(entry.sid(), &ANYONE)))
}
