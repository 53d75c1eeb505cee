//! Accepts connections, and keeps slow or numerous clients from shutting out Prometheus.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::Site;

/// Past this the oldest connection is closed, so a new client always gets in.
const MAX_CONNECTIONS: usize = 128;
const HEADER_DEADLINE: Duration = Duration::from_secs(30);
const MAX_HEADER: usize = 64 << 10;
const DRAIN_DEADLINE: Duration = Duration::from_secs(2);

/// Serves until `stop`, and then lets the requests under way finish.
pub async fn serve(listener: TcpListener, site: Site, stop: impl Future<Output = ()>) {
    let graceful = GracefulShutdown::new();
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        connections.retain(|connection| !connection.is_finished());
        if (accepted.is_err() || connections.len() >= MAX_CONNECTIONS)
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
        }
        let Ok((stream, _)) = accepted else {
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let site = site.clone();
        let service = service_fn(move |request: hyper::Request<_>| {
            let site = site.clone();
            async move { Ok::<_, Infallible>(site.respond(request.into_parts().0).await) }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE).max_buf_size(MAX_HEADER);
        connections
            .push_back(tokio::spawn(graceful.watch(builder.serve_connection(TokioIo::new(stream), service))));
    }
    drop(listener);
    _ = timeout(DRAIN_DEADLINE, graceful.shutdown()).await;
}
