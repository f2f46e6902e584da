fn main() -> std::process::ExitCode {
    ponypack::cli::main()
}
