fn main() -> std::process::ExitCode {
    tfstate_fix::run()
}
