//! Journals, backups, runs and saved plans, in temporary directories.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::owner::{Owner, Shelf};
use super::*;
use crate::backend::{
    AccessFlags, Config, Content, Encryption, Place, Snapshot, StateArg, StateHandle, StateResolver,
    Workspaces,
};
use crate::base::sha256;

/// A state file, and a directory for its backups.
struct Fixture {
    folder: TempDir,
    handle: StateHandle,
    history: History,
    runs: Runs,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a.tfstate");
        fs::write(&file, "{}").unwrap();
        let resolver = StateResolver::new(AccessFlags {
            config: Config::default(),
            without_lock: false,
            via_cli: false,
            cli: None,
            timeout: Default::default(),
            plan_arguments: Default::default(),
            reach: Default::default(),
        });
        let handle = resolver.resolve(&StateArg::to(file), Workspaces::One).unwrap().remove(0);
        let place = BackupPlace {
            dir: Some(Place::Path(folder.path().join("backups"))),
            named_by: String::new(),
            config: Config::default(),
            is_found_above_state: false,
        };
        let history = History::of(&handle, &place, &resolver).unwrap();
        Fixture { runs: Runs::of(&place, None, &resolver).unwrap(), folder, handle, history }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("backups").join(name)
    }

    /// Stores the backup and the entry of a write, which is not yet confirmed.
    fn start(&self, old: &str, new: &str, fields: Value) -> PendingWrite<'_> {
        let (old, record) = (Snapshot::from(old), entry(fields).record);
        self.history.back_up(&self.handle, &old, &Content(vec![new]), record).unwrap()
    }

    fn write(&self, old: &str, new: &str, fields: Value) -> Entry {
        self.start(old, new, fields).mark_written(None).1.unwrap();
        self.history.journal().unwrap().entries.pop().unwrap()
    }

    /// Stores an entry as another checkout or another release has left it.
    fn plant(&self, number: usize, fields: Value) {
        let name = format!("{}/{number:04}-20260101T000000Z-abcdef.json", self.history.folders[0].name);
        self.history.storage.write_record(&name, &entry(fields), &Encryption::default()).unwrap();
    }

    fn run(&self, undoes: Option<&str>, finished: bool) -> RunRecord {
        let mut record = self.runs.start("set", undoes, false, false).unwrap();
        record.finished = finished;
        self.runs.save(&record, &Encryption::default()).unwrap();
        record
    }

    fn prunable(&self) -> Vec<u64> {
        numbers(&self.history.prunable(Timestamp::MAX, &self.runs.all().unwrap(), false).unwrap())
    }
}

/// An entry without an owner, with these fields in place of the usual ones.
fn entry(fields: Value) -> Entry {
    let mut entry = json!({
        "format_version": 1, "id": "", "time": "2026-01-01T00:00:00Z", "who": "", "tool_version": "", "status": "written",
        "state": "", "before_sha256": "", "after_sha256": "", "operation": "set", "lineage": "l", "before_serial": 1,
        "after_serial": 2,
    });
    entry.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Entry::parse(&entry.to_string()).unwrap()
}

fn numbers(entries: &[Entry]) -> Vec<u64> {
    entries.iter().map(|entry| entry.id[..4].parse().unwrap()).collect()
}

#[track_caller]
fn assert_fails<T>(result: anyhow::Result<T>, words: &str) {
    let error = format!("{:#}", result.err().expect("it succeeded"));
    assert!(error.contains(words), "{error}");
}

#[test]
fn an_unconfirmed_write_was_made_if_the_content_after_it_says_so() {
    for (is_refused, now, was_made) in [
        (false, "old", false),
        (false, "new", true),
        (false, "other", true),
        (true, "old", false),
        (true, "new", true),
        (true, "other", false),
    ] {
        let fixture = Fixture::new();
        let write = fixture.start("old", "new", json!({}));
        if is_refused {
            write.mark_refused();
        }
        let writes = |current: &str| numbers(&fixture.history.writes(&sha256(current.as_bytes())).unwrap());
        assert_eq!(writes(now).contains(&1), was_made, "{is_refused} {now}");
        // The backup of the next write tells the same.
        fixture.write(now, "last", json!({}));
        assert_eq!(writes("last"), if was_made { vec![1, 2] } else { vec![2] }, "{is_refused} {now}");
    }
}

#[test]
fn an_abandoned_write_leaves_no_file() {
    let fixture = Fixture::new();
    fixture.start("old", "new", json!({})).abandon();
    assert!(fixture.history.files().unwrap().is_empty());
}

#[test]
fn an_undo_takes_a_write_back_only_if_it_was_made() {
    let fixture = Fixture::new();
    let first = fixture.write("a", "b", json!({}));
    drop(fixture.start("b", "a", json!({"undid": first.id})));
    let standing = |now: &[u8]| numbers(&fixture.history.standing_writes(&sha256(now)).unwrap());
    assert_eq!([standing(b"b"), standing(b"a")], [[1], [2]]);
    let writes = fixture.history.writes(&sha256(b"other")).unwrap();
    assert_eq!(numbers(&without_doubtful_undos(&writes, &sha256(b"other"))), [1]);
    assert_eq!(numbers(&without_doubtful_undos(&writes, &sha256(b"a"))), [1, 2]);
}

#[test]
fn only_a_restore_without_an_owner_goes_back_by_the_name_of_its_copy() {
    for (owner, wanted) in [(Value::Null, 1), (json!("mark"), 2)] {
        let writes = [entry(json!({"id": "a"})), entry(json!({"id": "b", "restored": "a", "owner": owner}))];
        assert_eq!(standing(&writes).len(), wanted);
    }
}

#[test]
fn an_entry_of_a_later_release_is_read_unless_its_format_is_new() {
    let fixture = Fixture::new();
    let path = fixture.path(&fixture.write("a", "b", json!({})).name());
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace("\"written\"", "\"queued\", \"novelty\": 1")).unwrap();
    assert_eq!(numbers(&fixture.history.writes(&sha256(b"b")).unwrap()), [1]);
    fs::write(&path, text.replace("\"format_version\": 1", "\"format_version\": 2")).unwrap();
    assert_fails(fixture.history.writes(""), "needs a newer tfstate-fix");
}

#[test]
fn an_entry_belongs_to_a_state_by_its_mark_or_its_lineage() {
    let fixture = Fixture::new();
    fixture.write("a", "b", json!({"lineage": "former"}));
    fixture.plant(2, json!({"owner": "another checkout", "lineage": "former"}));
    fixture.plant(3, json!({"owner": "another checkout", "lineage": "present"}));
    fixture.plant(4, json!({"owner": "another state", "lineage": null}));
    fixture.plant(5, json!({"lineage": "foreign"}));
    fixture.plant(6, json!({"lineage": null}));
    let journal = fixture.history.clone().of_lineage(Some("present")).journal().unwrap();
    assert_eq!((numbers(&journal.entries), numbers(&journal.others)), (vec![1, 2, 3, 6], vec![4, 5]));
    assert_eq!(Vec::from_iter(&journal.presumed), [&journal.entries[3].id]);
    assert_eq!(numbers(&fixture.history.journal().unwrap().others), [3, 4, 5]);
}

#[test]
fn entries_without_an_owner_are_presumed_only_where_no_other_state_is_in_sight() {
    let owner = Fixture::new().history.folders.remove(0).owner;
    for (shelf, lineage, stored, is_presumed) in [
        (Shelf::Directory, None, ["l", "l"], true),
        (Shelf::Directory, None, ["l", "m"], false),
        (Shelf::Directory, Some("m"), ["l", "l"], false),
        (Shelf::Beside, Some("m"), ["l", "m"], true),
        (Shelf::Bucket, None, ["l", "l"], false),
    ] {
        let owner = Owner { shelf, lineage: lineage.map(Into::into), ..owner.clone() };
        let entries = stored.map(|lineage| entry(json!({"lineage": lineage})));
        assert_eq!(
            older::presumed_of(&owner, &entries.each_ref())(&entries[0]),
            is_presumed,
            "{lineage:?} {stored:?}"
        );
    }
}

#[test]
fn a_key_that_was_stored_unmasked_is_hidden_once_its_backup_is_gone() {
    let patches = json!([{"address": "t.a[\"k\"]"}, {"address": "t.b[\"k\"]", "masked_address": "shown"}, {"address": "t.c"}]);
    let fixture = Fixture::new();
    let state = r#"{"version": 4, "serial": 1, "lineage": "l", "resources": []}"#;
    let stored = fixture.write(state, "new", json!({"patches": patches}));
    let shown = || {
        let mut entry = stored.clone();
        fixture.history.mask_keys(&mut entry);
        assert!(entry.record.patches.iter().all(|patch| patch.masked_address.is_none()));
        Vec::from_iter(entry.record.patches.into_iter().map(|patch| patch.address))
    };
    assert_eq!(shown(), ["t.a[\"k\"]", "shown", "t.c"]);
    fixture.history.prune(std::slice::from_ref(&stored)).unwrap();
    assert_eq!(shown(), ["t.a[…]", "shown", "t.c"]);
}

#[test]
fn a_move_without_peers_or_a_run_is_known_by_its_names_and_its_write() {
    let record = UnfinishedMove::new("request".into(), String::new(), "c".into(), "d".into());
    let write = |time: Timestamp, run: &str| {
        entry(
            json!({"time": time, "run_id": run, "transfer": {"requests": ["request"], "from": ["a"], "to": ["b"]}}),
        )
    };
    let writes = [write(Timestamp::UNIX_EPOCH, "earlier"), write(record.time, "first")];
    assert_eq!(older::first_run(&record, &writes).as_deref(), Some("first"));
    let peers = older::peers(&writes[..1], &[record]);
    assert_eq!(Vec::from_iter(peers.iter().map(|peer| peer.place.location())), ["a", "b", "c", "d"]);
}

#[test]
fn any_write_is_rebuilt_from_its_backup_and_its_patch() {
    let (fixture, mut written) = (Fixture::new(), entry(json!({})));
    written.folder = "generated".into();
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = |most: usize| {
            let parts = ["\"schema_version\"", "é", "\"", "\\", "\n", "\0", "[1,2]", "a"];
            String::from_iter((0..random.usize(..most)).map(|_| parts[random.usize(..parts.len())]))
        };
        let (old, added) = (Snapshot::from(text(40)), [text(5), text(5), text(5)]);
        let old_text = std::str::from_utf8(&old.bytes).unwrap();
        let bounds = Vec::from_iter((0..=old_text.len()).filter(|offset| old_text.is_char_boundary(*offset)));
        let piece = |_| {
            let [a, b] = [(); 2].map(|()| bounds[random.usize(..bounds.len())]);
            if random.bool() { &old_text[a.min(b)..a.max(b)] } else { &*added[random.usize(..3)] }
        };
        let new = Content((0..seed % 8).map(piece).collect());
        written.after_sha256 = new.sha256();
        fixture.history.store_patch(&written, &old, &new, &Encryption::default()).unwrap();
        assert_eq!(
            fixture.history.read_written(&written, &old.bytes).unwrap(),
            new.joined().as_bytes(),
            "seed {seed}"
        );
    }
}

#[test]
fn a_damaged_patch_or_backup_is_refused() {
    let fixture = Fixture::new();
    let write = fixture.write("old", "new", json!({}));
    assert_eq!(fixture.history.read_backup(&write).unwrap().bytes, b"old");
    assert_eq!(fixture.history.read_written(&write, b"old").unwrap(), b"new");
    for pieces in [json!([[0, 9]]), json!([[2, 1]]), json!(["other"]), json!([true])] {
        let patch = json!({"format_version": 1, "pieces": pieces});
        fs::write(fixture.path(&write.patch_name()), patch.to_string()).unwrap();
        assert_fails(fixture.history.read_written(&write, b"old"), "it is damaged");
    }
    fs::write(fixture.path(&write.backup_name()), "odd").unwrap();
    assert_fails(fixture.history.read_backup(&write), "is damaged");
}

#[test]
fn pruning_keeps_the_newest_backup_and_every_entry() {
    let fixture = Fixture::new();
    fixture.write("z", "a", json!({"lineage": "former"}));
    let oldest = fixture.write("a", "b", json!({}));
    fixture.write("b", "c", json!({}));
    fixture.write("c", "d", json!({}));
    drop(fixture.start("d", "e", json!({})));
    assert!(fixture.history.prunable(oldest.time, &[], false).unwrap().is_empty());
    assert_eq!(fixture.prunable(), [2, 3]);
    fixture.history.prune(std::slice::from_ref(&oldest)).unwrap();
    assert_eq!(fixture.prunable(), [3]);
    let entries = fixture.history.journal().unwrap().entries;
    assert_eq!((entries.len(), fixture.history.deleted(&entries).unwrap()), (5, vec![&*oldest.id]));
    assert_fails(fixture.history.read_backup(&oldest), "has been deleted");
}

#[test]
fn pruning_spares_what_an_unfinished_run_or_move_needs() {
    let fixture = Fixture::new();
    let run = fixture.run(None, false);
    let first = fixture.write("a", "b", json!({"run_id": run.id}));
    fixture.write("b", "c", json!({}));
    fixture.write("c", "d", json!({}));
    assert_eq!(fixture.prunable(), [2]);
    fixture.run(Some(&run.id), true);
    assert_eq!(fixture.prunable(), [1, 2]);

    let mut begun = UnfinishedMove::new("request".into(), String::new(), String::new(), String::new());
    begun.time = first.time;
    fixture.history.start_move(&begun, &fixture.handle, &Snapshot::default()).unwrap();
    assert!(fixture.prunable().is_empty());
    fixture.history.end_move(&fixture.history.unfinished_moves().unwrap()[0]);
    assert_eq!(fixture.prunable(), [1, 2]);
}

#[test]
fn undo_finds_the_last_run_or_the_one_that_an_unfinished_undo_takes_back() {
    let fixture = Fixture::new();
    let found = |wanted| fixture.runs.to_undo(wanted).map(|run| run.id);
    assert_fails(found(None), "there is no record of a run");
    let (first, second) = (fixture.run(None, true), fixture.run(None, true));
    assert_eq!(found(None).unwrap(), second.id);
    assert_eq!([found(Some("1")).unwrap(), found(Some(&first.id)).unwrap()], [&*first.id; 2]);
    assert_fails(found(Some("7")), "there is no record of run \"7\"");
    let undo = fixture.run(Some(&first.id), false);
    assert_eq!(found(None).unwrap(), first.id);
    assert_eq!(fixture.run(Some(&first.id), true).id, undo.id);
    assert_eq!(found(None).unwrap(), undo.id);
}

#[test]
fn a_run_names_each_of_its_states_once_and_two_runs_with_one_number_are_not_guessed() {
    let fixture = Fixture::new();
    let mut run = fixture.run(None, true);
    for _ in 0..2 {
        fixture.runs.add_states(&mut run, [&fixture.handle.arg].into_iter());
    }
    run.id = "0001-20260101T000000Z-abcdef".into();
    fixture.runs.save(&run, &Encryption::default()).unwrap();
    assert_fails(fixture.runs.to_undo(None), "have the same number");
    let states = fixture.runs.states(&fixture.runs.to_undo(Some(&run.id)).unwrap());
    assert_eq!(Vec::from_iter(states.iter().map(StateArg::words)), [fixture.handle.arg.words()]);
}

fn older_plan(name: &str) -> PathBuf {
    Path::new("testdata/formats").join(name).join("plan.json")
}

#[test]
fn saved_plans_of_formats_1_and_2_are_read_as_format_3() {
    for (name, command, arguments, flags, parts) in [
        ("plan-1", "apply", json!([]), json!(["--target=example_thing.*"]), json!([])),
        ("plan-2", "set", json!(["*", "size", "2"]), json!([]), json!([])),
        (
            "plan-2-move",
            "mv",
            json!(["t.a", "t.b"]),
            json!([]),
            json!([{"sha256": null, "routes": [[0, 1]]}]),
        ),
    ] {
        let plan = SavedPlan::read(&older_plan(name)).unwrap();
        let plan = SavedPlan { format_version: SavedPlan::FORMAT_VERSION, ..plan };
        let fields = json!(plan);
        assert_eq!(fields["request"], json!({"command": command, "arguments": arguments, "flags": flags}));
        assert_eq!(fields["parts"], parts);
        assert_eq!(fields["states"][0]["reference"], json!({"argument": "terraform.tfstate"}));
        let folder = tempfile::tempdir().unwrap();
        plan.write(&folder.path().join("plan")).unwrap();
        assert_eq!(json!(SavedPlan::read(&folder.path().join("plan")).unwrap()), fields);
    }
}

#[test]
fn a_saved_plan_with_anything_unknown_is_refused_in_every_format() {
    let stored = |name| serde_json::from_slice::<Value>(&fs::read(older_plan(name)).unwrap()).unwrap();
    let mut present = json!(SavedPlan::read(&older_plan("plan-2")).unwrap());
    present["format_version"] = SavedPlan::FORMAT_VERSION.into();
    let folder = tempfile::tempdir().unwrap();
    for plan in [stored("plan-1"), stored("plan-2"), stored("plan-2-move"), present] {
        for (pointer, name, value) in [
            ("", "novelty", json!(1)),
            ("", "format_version", json!(4)),
            ("/states/0", "novelty", json!(1)),
            ("/states/0/edits/0", "verdict", json!("likely")),
            ("/states/0/edits/0/changes/0", "novelty", json!(1)),
        ] {
            let mut plan = plan.clone();
            plan.pointer_mut(pointer).unwrap()[name] = value;
            fs::write(folder.path().join("plan"), plan.to_string()).unwrap();
            assert_fails(SavedPlan::read(&folder.path().join("plan")), "needs a newer tfstate-fix");
        }
    }
}
