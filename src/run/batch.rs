//! Working through many states, a few at a time, with the results in the order of the input.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::STACK_SIZE;
use crate::sys::interrupt;

/// States whose sizes add up to more than this are not in memory together.
const BYTES_AT_ONCE: u64 = 256 << 20;

/// How many states are worked on at once, and how many may fail.
#[derive(Clone, Copy)]
pub struct Batch {
    pub jobs: usize,
    /// How many more may fail before nothing new is started.
    pub failures_left: usize,
}

/// One item of a [`Batch`].
pub trait Job: Send {
    /// In bytes, or 0 if it is not known.
    fn size(&self) -> u64 {
        0
    }
}

/// The items that wait, and what the running ones take.
struct Queue<T> {
    waiting: VecDeque<(usize, T)>,
    running: usize,
    bytes: u64,
    failures_left: usize,
}

impl Batch {
    /// Calls `advance` after each item. `work` also says whether it failed. An item that was never started comes back
    /// as the error.
    pub fn run<T: Job, R: Send>(
        &mut self,
        advance: &(dyn Fn() + Sync),
        items: Vec<T>,
        work: impl Fn(T) -> (R, bool) + Sync,
    ) -> Vec<Result<R, T>> {
        let workers = self.jobs.min(items.len());
        let waiting = items.into_iter().enumerate().collect();
        let queue = Mutex::new(Queue { waiting, running: 0, bytes: 0, failures_left: self.failures_left });
        let changed = Condvar::new();
        let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let next = || {
            // No more run at once than may still fail, so that the limit is exact.
            let must_wait = |queue: &mut Queue<T>| {
                let is_full = |(_, item): &(_, T)| {
                    queue.running >= queue.failures_left
                        || queue.bytes.saturating_add(item.size()) > BYTES_AT_ONCE
                };
                queue.running > 0 && queue.waiting.front().is_some_and(is_full)
            };
            let mut queue = changed.wait_while(lock(), must_wait).unwrap_or_else(PoisonError::into_inner);
            let may_start = queue.failures_left > 0 && !interrupt::is_requested();
            let (number, item) = queue.waiting.pop_front_if(|_| may_start)?;
            queue.running += 1;
            queue.bytes += item.size();
            Some((number, item))
        };
        let worker = || {
            let mut results = Vec::new();
            while let Some((number, item)) = next() {
                let size = item.size();
                // Caught, so that the others finish their writes and release their locks first.
                let result = catch_unwind(AssertUnwindSafe(|| work(item)));
                let mut queue = lock();
                (queue.running, queue.bytes) = (queue.running - 1, queue.bytes - size);
                queue.failures_left = result
                    .as_ref()
                    .map_or(0, |(_, failed)| queue.failures_left.saturating_sub(usize::from(*failed)));
                changed.notify_all();
                drop(queue);
                advance();
                results.push((number, Ok(result.unwrap_or_else(|panic| resume_unwind(panic)).0)));
            }
            results
        };
        let mut results: Vec<_> = std::thread::scope(|scope| {
            let spawn =
                |_| std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, worker).ok();
            let others: Vec<_> = (1..workers).filter_map(spawn).collect();
            let on_this_thread = worker();
            let joined =
                others.into_iter().map(|other| other.join().unwrap_or_else(|panic| resume_unwind(panic)));
            joined.flatten().chain(on_this_thread).collect()
        });
        let queue = queue.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.failures_left = queue.failures_left;
        results.extend(queue.waiting.into_iter().map(|(number, item)| (number, Err(item))));
        results.sort_by_key(|(number, _)| *number);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    impl Job for u64 {
        fn size(&self) -> u64 {
            *self
        }
    }

    #[test]
    fn the_order_is_kept_and_failures_stop_it_exactly() {
        let results =
            Batch { jobs: 8, failures_left: 3 }.run(&|| (), (0..100u64).collect(), |item| (item, item >= 10));
        assert_eq!(
            results,
            (0..100).map(|item| if item < 13 { Ok(item) } else { Err(item) }).collect::<Vec<_>>()
        );
    }

    #[test]
    fn large_states_take_turns() {
        let (held, most) = (AtomicU64::new(0), AtomicU64::new(0));
        Batch { jobs: 8, failures_left: usize::MAX }.run(&|| (), vec![BYTES_AT_ONCE / 2; 50], |size| {
            most.fetch_max(held.fetch_add(size, SeqCst) + size, SeqCst);
            std::thread::yield_now();
            (held.fetch_sub(size, SeqCst), false)
        });
        assert!((1..=BYTES_AT_ONCE).contains(&most.load(SeqCst)));
    }
}
