//! The running exporter: one task owns the audit, and the rest send it inputs and questions.

pub mod live;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::core::audit::{Audit, Snapshot};

const ANSWER_DEADLINE: Duration = Duration::from_secs(5);

pub type Question = Box<dyn FnOnce(&mut Audit) + Send>;

/// Lets HTTP handlers ask the audit task. Asking, unlike publishing, cannot serve an old answer.
#[derive(Clone)]
pub struct Handle(mpsc::Sender<Question>);

impl Handle {
    pub fn new() -> (Self, mpsc::Receiver<Question>) {
        let (sender, receiver) = mpsc::channel(16);
        (Self(sender), receiver)
    }

    /// `None` if the audit task is stuck or gone.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Audit) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        let asked = async {
            self.0.send(Box::new(move |audit| _ = reply.send(question(audit)))).await.ok()?;
            answer.await.ok()
        };
        tokio::time::timeout(ANSWER_DEADLINE, asked).await.ok()?
    }

    pub async fn snapshot(&self) -> Option<Arc<Snapshot>> {
        self.ask(|audit| Arc::new(audit.snapshot())).await
    }
}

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
