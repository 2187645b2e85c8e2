fn main() -> std::process::ExitCode {
    tracemill::run(std::env::args_os())
}
