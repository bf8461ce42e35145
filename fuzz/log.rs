#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tfstate_fix::fuzzing::log(bytes));
