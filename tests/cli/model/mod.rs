//! Random sequences of commands, writes of Terraform, damage and kills, held against one rule: no object comes to be in no
//! state, in two, or tainted, unless the user asked for that or the run said so.
//!
//! `scripts/test-model` runs many more seeds, and says how to repeat one.

mod steps;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use world::World;

const STEPS: usize = 18;
const SEEDS: u64 = 32;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

#[test]
fn no_object_is_lost_doubled_or_tainted_unasked() {
    let first = setting("MODEL_FIRST_SEED").unwrap_or(0);
    let (next, seeds) = (AtomicU64::new(first), setting("MODEL_SEEDS").unwrap_or(SEEDS));
    let (seen, failures) = (Mutex::new(BTreeMap::<String, usize>::new()), Mutex::new(Vec::new()));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Ordering::SeqCst)).filter(|seed| *seed < first + seeds)
        {
            let mut world = World::new(seed);
            let result = (0..STEPS).try_for_each(|_| world.step());
            for event in &world.events {
                *seen.lock().unwrap().entry(event.clone()).or_default() += 1;
            }
            if let Err(problem) = result {
                failures
                    .lock()
                    .unwrap()
                    .push((seed, format!("seed {seed}: {problem}\n{}", world.log.join("\n"))));
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
    let (seen, mut failures) = (seen.into_inner().unwrap(), failures.into_inner().unwrap());
    println!("{seen:#?}");
    failures.sort();
    if let Some((_, first)) = failures.first() {
        let all = Vec::from_iter(failures.iter().map(|(_, text)| text.lines().next().unwrap()));
        panic!("{} of {seeds} seeds failed:\n{}\n\n{first}", failures.len(), all.join("\n"));
    }
    // A model in which the commands only fail would pass too.
    let commands =
        "adopt apply doctor mv reimport replace-provider restore rm run set taint undo unset untaint";
    let wanted = commands.split(' ').map(|name| format!("{name} wrote"));
    let others = [
        "killed with objects in two states",
        "a printed command finished a move",
        "an objection stopped a write",
    ];
    for event in wanted.chain(others.map(String::from)).filter(|_| seeds >= SEEDS) {
        assert!(seen.contains_key(&event), "never seen: {event}");
    }
}
