/// glibc's allocator keeps what each thread has freed, so a few large answers would add up past the memory limit.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    karpenter_audit::run()
}
