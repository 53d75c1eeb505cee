//! What the exporter needs from the operating system: its port, and the signal to stop.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use anyhow::Context;
use tokio::net::TcpListener;

/// `:PORT`, or a port alone, means every address: IPv6 and IPv4, or IPv4 where that is all there is.
pub async fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let bound = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => {
            let every = [
                SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)),
                SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)),
            ];
            TcpListener::bind(&every[..]).await
        }
        Err(_) => TcpListener::bind(address).await,
    };
    bound.with_context(|| {
        format!("cannot listen on {address:?}; choose another address with --listen, such as 127.0.0.1:9811")
    })
}

/// Completes on SIGTERM or Ctrl-C.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    const SIGXFSZ: i32 = 25;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // A limit on file size must fail the write, not end the process.
    _ = signal(SignalKind::from_raw(SIGXFSZ));
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}

/// Gives up on `work` after this long, so that a disk which hangs cannot outlive SIGTERM.
pub fn finish_within(patience: Duration, work: impl FnOnce() + Send + 'static) -> bool {
    let (done, finished) = mpsc::channel();
    thread::spawn(move || {
        work();
        _ = done.send(());
    });
    finished.recv_timeout(patience).is_ok()
}
