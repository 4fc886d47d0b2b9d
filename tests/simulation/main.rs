//! A deterministic simulation of the real engine. One seed chooses every action, fault and crash; a simple
//! model predicts every read; and after each step the promises are checked.
//!
//! `CASITA_SEEDS=10000` runs that many seeds, and `CASITA_SEED=17` replays one and prints its steps.

mod client;
mod disk;
mod file_steps;
mod model;
mod power_cut;
mod steps;
mod version_steps;
mod world;

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering};

use world::World;

const STEPS: usize = 20;
const QUICK_SEEDS: u64 = 300;

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("a whole number"))
}

/// What happened, a line for each action.
fn simulate(seed: u64) -> Vec<String> {
    let mut world = World::new(seed);
    for _ in 0..STEPS {
        world.step();
        world.check_promises();
        world.check_versions();
    }
    world.finish()
}

#[test]
fn every_seed_keeps_the_promises() {
    if let Some(seed) = variable("CASITA_SEED") {
        return println!("{}", simulate(seed).join("\n"));
    }
    let (seeds, next) = (variable("CASITA_SEEDS").unwrap_or(QUICK_SEEDS), AtomicU64::new(0));
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&seed| seed < seeds);
    let or_stop_all = |seed| {
        catch_unwind(|| simulate(seed))
            .inspect_err(|_| next.store(seeds, Ordering::Relaxed))
            .expect("a seed failed")
    };
    let run = || {
        std::iter::from_fn(take)
            .flat_map(or_stop_all)
            .filter(|line| line.contains(" fired"))
            .collect::<Vec<_>>()
    };
    let faults: Vec<String> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..std::thread::available_parallelism().map_or(1, usize::from))
            .map(|_| scope.spawn(run))
            .collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a seed failed")).collect()
    });
    for kind in ["IoError", "FullDisk", "Crash", "WorkerLoss", "Intrusion", "PowerCut"] {
        let count = faults.iter().filter(|line| line.contains(kind)).count();
        println!("{seeds} seeds: {kind} fired {count} times");
        assert!(count as u64 >= seeds / 25, "{kind} is hardly tested");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..10 {
        assert_eq!(simulate(seed), simulate(seed));
    }
}
