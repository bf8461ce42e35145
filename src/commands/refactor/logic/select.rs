//! Finding the instances that an address names.

use crate::address::{AddressPattern, AnyAddress, InstanceAddress, Key, is_glob};
use crate::state::ResourceMap;

/// The instances that `text` covers, as `terraform state rm` reads it. A glob works as for `--target`.
pub fn covered(map: &ResourceMap, text: &str) -> Vec<InstanceAddress> {
    let address_of = |(address, _): (&InstanceAddress, _)| address.clone();
    let exact: Vec<_> = match AnyAddress::parse(text) {
        Ok(AnyAddress::Module(module)) => {
            let any_key = module.calls().and_then(<[_]>::last).is_some_and(|call| call.key == Key::None);
            map.in_module(&module, any_key).map(address_of).collect()
        }
        Ok(AnyAddress::Instance(InstanceAddress { resource, key: Key::None })) => {
            map.in_resource(&resource).map(address_of).collect()
        }
        Ok(AnyAddress::Instance(address)) => map.has(&address).then_some(address).into_iter().collect(),
        // A damaged state may have an address that is not valid.
        Err(_) => {
            let is_named = |(address, _): &(&InstanceAddress, _)| {
                address.to_string() == text || address.resource.to_string() == text
            };
            map.iter().filter(is_named).map(address_of).collect()
        }
    };
    if !exact.is_empty() || !is_glob(text) {
        return exact;
    }
    let pattern = AddressPattern::new(text);
    map.iter().filter(|(address, _)| pattern.covers(address)).map(address_of).collect()
}
