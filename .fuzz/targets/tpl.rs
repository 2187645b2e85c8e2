#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    tracemill_fuzz::module("tpl", data, |text| tracemill_modules::tpl::compile(text).is_ok())
});
