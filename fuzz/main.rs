//! libFuzzer's entry point. `FUZZ_TARGET` names one of the checks in `src/dev/fuzz`.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&str)> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    flavorguard::internals::fuzz_target(&name).expect("FUZZ_TARGET is a folder's name in fuzz/corpus")
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(&String::from_utf8_lossy(bytes)));
