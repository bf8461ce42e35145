//! The one runtime for asynchronous requests.

use std::sync::LazyLock;

/// Runs a request to its end. Requests are asynchronous, and the rest of this program is not.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(2).enable_all().build().expect("the system has no threads left")
    });
    RUNTIME.block_on(future)
}
