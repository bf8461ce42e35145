//! What the targets in `fuzz/` run. The tests run the same on every input that once made one fail.

use crate::address::{AddressPattern, AnyAddress, InstanceAddress, ProviderConfig, Rewrite};
use crate::commands::repair::{Inputs, MigrationContext, NoConvergence, Policy, migrate};
use crate::evidence::Evidence;
use crate::hcl::Source;
use crate::json::Path;
use crate::migration::{Catalogue, Migration};
use crate::model::Consent;
use crate::state::{Object, SelfCheck, State, loading};
use crate::sys::Disk;

/// Any bytes are refused, or are a state whose patch is a state with the next serial.
pub fn state(bytes: &[u8]) {
    thread_local!(static CATALOGUE: Catalogue = Catalogue::load(&Disk, &[]).expect("the built-in migrations load"));
    let Ok(text) = State::decode(bytes) else { return };
    crate::state::assert_only_json_is_read(&text);
    let Ok(state) = State::parse(&text) else { return };
    state.instances().for_each(|(_, instance)| _ = (instance.address(), Object::read(instance)));
    CATALOGUE.with(|catalogue| {
        let migrations = Vec::from_iter(&catalogue.migrations);
        let named = Vec::from_iter(migrations.iter().map(|migration| migration.about.id.clone()));
        let inputs = Inputs::from(serde_json::Map::from_iter([
            ("client_secret".into(), "secret".into()),
            ("drop_edge".into(), "null_resource.a,null_resource.b".into()),
        ]));
        let context = MigrationContext {
            catalogue: &[],
            migrations: &migrations,
            targets: &[],
            named: &named,
            ignores: None,
            evidence: &Evidence::default(),
            now: jiff::Timestamp::MAX,
        };
        let patched_by = |state: &State| {
            migrate(
                state,
                &context,
                &mut Policy::new(&inputs, &Consent { migrations: named.clone(), ..Consent::default() }),
            )
        };
        let plan = match patched_by(&state) {
            Ok(plan) => plan,
            Err(error) if error.is::<SelfCheck>() || error.is::<NoConvergence>() => panic!("{error:#}"),
            // Such as an instance that is not an object, or a value on which a condition fails.
            Err(_) => return,
        };
        let patched = plan.patch.apply(bytes, |pieces| pieces.concat()).expect("a patch applies");
        let result = State::parse(&patched).expect("a patched state parses");
        assert_eq!(result.serial, state.serial + u64::from(!plan.patch.is_empty()));
        let problems = |state| loading::of_state(state).into_iter().map(|(_, problem)| problem);
        loading::check_none_added(problems(&state), problems(&result)).expect("a patch adds no problem");
    });
}

/// The first line is a target, and the rest an address.
pub fn address(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (target, address) = text.split_once('\n').unwrap_or((&text, ""));
    let instance = serde_json::json!({"index_key": address, "dependencies": [address]});
    let resource = serde_json::json!({
        "module": address, "mode": "managed", "type": "a", "name": "b", "provider": address,
        "instances": [instance],
    });
    let text = serde_json::json!({"version": 4, "resources": [resource]}).to_string();
    let state = State::parse(&text).expect("any text can stand in an address");
    _ = (AddressPattern::new(target).covers(address), loading::of_state(&state));
    if let Some(parsed) = InstanceAddress::parse(address) {
        let printed = parsed.to_string();
        assert_eq!(InstanceAddress::parse(&printed).map(|again| again.to_string()), Some(printed));
    }
    if let Ok(typed) = AnyAddress::parse(address) {
        assert_eq!(AnyAddress::parse(&typed.to_string()).ok(), Some(typed));
    }
    _ = (
        Rewrite::anchored(target, address).map(|rewrite| rewrite.apply(address)),
        ProviderConfig::parse(address),
    );
    assert!(AddressPattern::new(target).covers(target.trim()), "an address covers itself");
}

/// A path that is read is printed so that it reads the same.
pub fn path(bytes: &[u8]) {
    let Ok(path) = Path::parse(&String::from_utf8_lossy(bytes)) else { return };
    assert_eq!(Path::parse(&path.to_string()).ok().as_ref(), Some(&path));
}

/// Any text is refused, or is a migration whose tests pass or fail.
pub fn migration(bytes: &[u8]) {
    let Ok(migration) = Migration::parse(Source::new("fuzz.hcl", &String::from_utf8_lossy(bytes))) else {
        return;
    };
    // A migration of the user's may well not converge. But whatever it does, its patch must be what it asked for.
    for error in migration.tests.iter().filter_map(|test| migration.run_test(test).err()) {
        assert!(!error.is::<SelfCheck>(), "{error:#}");
    }
}

/// Any bytes are refused as a provider's answer, or give attributes that a state can store.
pub fn answer(bytes: &[u8]) {
    crate::provider::decode_every_way(bytes);
}

/// Any bytes are refused, or are an envelope that is written so that it reads the same. No key opens it by chance.
pub fn envelope(bytes: &[u8]) {
    crate::encryption::read_every_way(bytes);
}

/// Any bytes are refused as a log, or give each error only a change that the log has begun and not finished.
pub fn log(bytes: &[u8]) {
    let Ok(log) = crate::terraform::RunLog::parse(bytes) else { return };
    for operation in log.errors.iter().filter_map(|logged| logged.operation.as_ref()) {
        assert!(!operation.is_complete && log.operations.contains(operation));
    }
    crate::commands::doctor::read_every_error(&log);
}

#[test]
fn the_kept_inputs_pass() {
    let targets = [
        ("state", state as fn(&[u8])),
        ("address", address),
        ("path", path),
        ("migration", migration),
        ("answer", answer),
        ("envelope", envelope),
        ("log", log),
    ];
    for (name, target) in targets {
        let files = crate::sys::visible_entries(&std::path::Path::new("testdata/fuzz").join(name)).unwrap();
        assert!(!files.is_empty());
        for file in files {
            target(&std::fs::read(file).unwrap());
        }
    }
}
