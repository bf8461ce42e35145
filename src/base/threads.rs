//! Doing two things at once.

/// The stack size of a main thread, which the limits on nesting assume.
pub const STACK_SIZE: usize = 8 << 20;

/// Runs `aside` on a thread of its own while `main` runs here, or afterwards if there is no thread to be had.
pub fn join<A: Send, M>(aside: impl Fn() -> A + Sync, main: impl FnOnce() -> M) -> (A, M) {
    std::thread::scope(|scope| {
        let (thread, result) =
            (std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, &aside), main());
        let joined =
            thread.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        (joined.unwrap_or_else(|_| aside()), result)
    })
}

/// The results of `work` on `items`, in order. A long list is halved between two threads.
pub fn by_halves<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> Vec<R> + Sync) -> Vec<R> {
    if items.len() <= 2000 {
        return work(items);
    }
    let (first, second) = items.split_at(items.len() / 2);
    let (second, mut first) = join(|| work(second), || work(first));
    first.extend(second);
    first
}
