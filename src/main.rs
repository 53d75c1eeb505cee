/// glibc's allocator keeps what each thread has freed, so a few large answers would add up past the memory limit.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default it returns freed memory after a second, in which a burst can free and need it again many times.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    karpenter_audit::run()
}
