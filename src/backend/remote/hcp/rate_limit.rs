//! Staying within the number of requests that a server takes in a second.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::sys::interrupt;

const WINDOW: Duration = Duration::from_secs(1);
/// HCP Terraform's limit, which holds until the server states its own.
const USUAL_LIMIT: usize = 30;

/// The limit of one host, which all threads share.
///
/// A request counts from its start until a second after its end, so that no delay on the way can bunch requests up.
#[derive(Default)]
pub struct RateLimit(Mutex<Usage>);

/// The requests that count against a limit.
#[derive(Default)]
struct Usage {
    /// The limit that the server has stated.
    limit: Option<usize>,
    running: usize,
    ended: VecDeque<Instant>,
    paused_until: Option<Instant>,
}

impl Usage {
    fn has_room(&mut self) -> bool {
        while self.ended.pop_front_if(|end| end.elapsed() > WINDOW).is_some() {}
        let limit = self.limit.unwrap_or(USUAL_LIMIT);
        let is_paused = self.paused_until.is_some_and(|end| Instant::now() < end);
        // A tenth is left for the user's other programs, which share the limit.
        self.running + self.ended.len() < limit - limit / 10 && !is_paused
    }
}

impl RateLimit {
    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for room, and makes the request.
    pub fn admit<T>(&self, request: impl FnOnce() -> T) -> T {
        loop {
            let mut usage = self.usage();
            // Once the user has given up, the request fails without being sent.
            if usage.has_room() || interrupt::has_given_up() {
                usage.running += 1;
                break;
            }
            drop(usage);
            std::thread::sleep(interrupt::POLL / 5);
        }
        let result = request();
        let mut usage = self.usage();
        usage.running -= 1;
        usage.ended.push_back(Instant::now());
        result
    }

    pub fn set(&self, per_second: f64) {
        self.usage().limit = Some((per_second as usize).max(1));
    }

    /// Holds every request back, after the server has refused one as too many.
    pub fn pause(&self, seconds: Option<f64>, longest: Duration) {
        let seconds = seconds.filter(|seconds| *seconds > 0.0).unwrap_or(1.0).min(longest.as_secs_f64());
        let mut usage = self.usage();
        usage.paused_until = usage.paused_until.max(Some(Instant::now() + Duration::from_secs_f64(seconds)));
    }
}
