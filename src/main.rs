fn main() -> std::process::ExitCode {
    karpenter_audit::run()
}
