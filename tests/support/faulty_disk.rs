//! Preloaded into the binary, it makes calls that change a file fail, or kills the process at one.
//!
//! `FAULT="ACTION CALLS N"`: from the Nth of the calls whose names are in CALLS, the action is `kill`, or to
//! fail with that errno. `N!` strikes only once. The file `FAULT_SEEN` is made when it strikes.
//! With `FAULT_LATE` set, a call that fails has had its effect, as on a network disk.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

const RTLD_NEXT: *mut c_void = usize::MAX as _;
const O_CREAT: c_int = 0o100;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    fn __errno_location() -> *mut c_int;
    fn raise(signal: c_int) -> c_int;
}

fn strikes(call: &str) -> bool {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    let fault = std::env::var("FAULT").unwrap();
    let [action, calls, number] = fault.split(' ').collect::<Vec<_>>()[..] else { panic!("{fault}") };
    if !calls.split(',').any(|name| name == call || name == "all") {
        return false;
    }
    let (seen, first) =
        (SEEN.fetch_add(1, Ordering::SeqCst) + 1, number.trim_end_matches('!').parse().unwrap());
    if seen < first || (seen > first && number.ends_with('!')) {
        return false;
    }
    _ = std::os::unix::fs::symlink(call, std::env::var("FAULT_SEEN").unwrap());
    match action.parse() {
        Ok(errno) => unsafe { *__errno_location() = errno },
        Err(_) => _ = unsafe { raise(9) },
    }
    true
}

macro_rules! intercept {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty, if $applies:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
            let fails = $applies && strikes(stringify!($name));
            if fails && std::env::var_os("FAULT_LATE").is_none() {
                return -1;
            }
            let real = unsafe { dlsym(RTLD_NEXT, concat!(stringify!($name), "\0").as_ptr().cast()) };
            let result = unsafe { std::mem::transmute::<_, extern "C" fn($($kind),*) -> $result>(real)($($argument),*) };
            if fails { -1 } else { result }
        }
    )*};
}

intercept! {
    open64(path: usize, flags: c_int, mode: c_int) -> c_int, if flags & O_CREAT != 0;
    write(file: c_int, bytes: usize, length: usize) -> isize, if file > 2;
    pwrite64(file: c_int, bytes: usize, length: usize, offset: i64) -> isize, if true;
    fsync(file: c_int) -> c_int, if true;
    mkdir(path: usize, mode: c_int) -> c_int, if true;
    rename(from: usize, to: usize) -> c_int, if true;
    linkat(here: c_int, from: usize, there: c_int, to: usize, flags: c_int) -> c_int, if true;
    unlink(path: usize) -> c_int, if true;
}
