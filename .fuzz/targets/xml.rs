#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    tracemill_fuzz::module("xml", data, |text| tracemill_modules::xml::compile(text).is_ok())
});
