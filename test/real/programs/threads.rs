//! Threads with Rust's own alternate stacks, caught panics and a child.
use std::{collections::BTreeMap, panic, process::Command, thread};

#[inline(never)]
fn tally(seed: u64) -> usize {
    let mut counts = BTreeMap::new();
    for i in 0..1_500_000 {
        *counts.entry(format!("{:x}", i * seed % 50_021)).or_insert(0) += 1;
    }
    counts.len()
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let workers = [7, 11].map(|seed| thread::spawn(move || tally(seed)));
    let caught = (0..20_000).filter(|n| panic::catch_unwind(|| assert!(n % 2 == 0)).is_err()).count();
    println!("{:?} {}", workers.map(|worker| worker.join().unwrap()), caught);
    println!("{}", Command::new("true").status().unwrap());
}
