//! The secrets that go with an entry which is removed.

use crate::base::some_of;
use crate::redact::{KnownSecrets, Redactor};
use crate::state::{Instance, Object};

/// The attributes of a managed object that hold a secret. A data source is read again, and so loses none.
pub fn secret_attributes(stored: Instance) -> Vec<String> {
    let (false, Ok(object)) = (stored.resource.is_data, Object::read(stored)) else { return Vec::new() };
    let redactor = Redactor::new(stored, &object, &[], KnownSecrets::default());
    redactor.secret_attributes().into_iter().map(str::to_owned).collect()
}

/// The warning that secrets leave the state. `lost` has each address with its attributes that hold secrets.
pub fn only_copy_warning(lost: &[String]) -> Option<String> {
    (!lost.is_empty()).then(|| {
        format!(
            "the state may hold the only copy of a secret that goes with this: {}. An import cannot read \
             such a value again, so keep the backup",
            some_of(lost)
        )
    })
}
