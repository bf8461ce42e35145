//! What the targets in `fuzz/` run. The tests run the same on every input that once made one fail.

use crate::evidence::Evidence;
use crate::hcl::Source;
use crate::json::Path;
use crate::migration::{Catalogue, Migration};
use crate::plan::{Context, Inputs, Policy, examine};
use crate::state::{Object, State, Target, module_steps};

/// Any bytes are refused, or are a state whose patch is a state with the next serial.
pub fn state(bytes: &[u8]) {
    thread_local!(static CATALOGUE: Catalogue = Catalogue::load(&[]).expect("the built-in migrations load"));
    let Ok(text) = State::decode(bytes) else { return };
    crate::state::assert_parts_agree(&text);
    let Ok(state) = State::parse(&text) else { return };
    state.instances().for_each(|(_, instance)| _ = (instance.address(), Object::read(instance)));
    CATALOGUE.with(|catalogue| {
        let migrations = Vec::from_iter(&catalogue.migrations);
        let named = Vec::from_iter(migrations.iter().map(|migration| migration.about.id.clone()));
        let inputs = Inputs::from(serde_json::Map::from_iter([
            ("client_secret".into(), "secret".into()),
            ("drop_edge".into(), "null_resource.a,null_resource.b".into()),
        ]));
        let context = Context {
            migrations: &migrations,
            targets: &[],
            ignores: &[],
            evidence: &Evidence::default(),
            now: jiff::Timestamp::MAX,
        };
        let Ok(plan) = examine(&state, &context, &mut Policy { named: &named, ..Policy::new(&inputs) })
        else {
            return;
        };
        let patched = plan
            .patch
            .apply(&text)
            .and_then(|patched| Ok(patched.pieces()?.concat()))
            .expect("a patch applies");
        let result = State::parse(&patched).expect("a patched state parses");
        assert_eq!(result.serial, state.serial + u64::from(!plan.patch.is_empty()));
    });
}

/// The first line is a target, and the rest an address.
pub fn address(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (target, address) = text.split_once('\n').unwrap_or((&text, ""));
    _ = (Target::new(target).covers(address), module_steps(address));
    assert!(Target::new(target).covers(target.trim()), "an address covers itself");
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
    migration.tests.iter().for_each(|test| _ = migration.run_test(test));
}

#[test]
fn the_kept_inputs_pass() {
    let targets =
        [("state", state as fn(&[u8])), ("address", address), ("path", path), ("migration", migration)];
    for (name, target) in targets {
        let files = crate::files::visible_entries(&std::path::Path::new("testdata/fuzz").join(name)).unwrap();
        assert!(!files.is_empty());
        files.iter().for_each(|file| target(&std::fs::read(file).unwrap()));
    }
}
