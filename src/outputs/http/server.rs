//! Accepts connections, and keeps slow or numerous clients from shutting out Prometheus.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::Response;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{JoinError, JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

use tokio_util::sync::CancellationToken;

use super::Site;
use super::outbox::Outbox;

/// Past this the oldest connection is closed, so a new client always gets in.
const MAX_CONNECTIONS: usize = 128;
const HEADER_DEADLINE: Duration = Duration::from_secs(30);
const MAX_HEADER: usize = 64 << 10;
const DRAIN_DEADLINE: Duration = Duration::from_secs(2);

/// How many answers may be worked out at once. Prometheus never waits behind a page.
#[derive(Clone)]
struct Workers {
    metrics: Arc<Semaphore>,
    pages: Arc<Semaphore>,
}

/// An answer can take seconds to work out, so only the probes are answered on the audit's thread.
async fn respond(site: Site, workers: Workers, request: Parts) -> Result<Response<Vec<u8>>, JoinError> {
    if let Some(response) = site.probe(&request).await {
        return Ok(response);
    }
    let workers = if request.uri.path() == "/metrics" { workers.metrics } else { workers.pages };
    let turn = workers.acquire_owned().await;
    spawn_blocking(move || {
        let _turn = turn;
        let response = Handle::current().block_on(site.respond(&request));
        // This thread may now be idle for long, and would keep what it has freed.
        mimalloc::collect(true);
        response
    })
    .await
}

/// Serves until `stop`, and then lets the requests under way finish.
pub async fn serve(listener: TcpListener, site: Site, stop: impl Future<Output = ()>) {
    let graceful = GracefulShutdown::new();
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    let workers = Workers { metrics: Arc::new(Semaphore::new(1)), pages: Arc::new(Semaphore::new(2)) };
    let (outbox, mut stop) = (Outbox::default(), std::pin::pin!(stop));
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
        let closing = CancellationToken::new();
        let shared = (site.clone(), workers.clone(), outbox.clone(), closing.clone());
        let service = service_fn(move |request: hyper::Request<_>| {
            let (site, workers, outbox, closing) = shared.clone();
            async move {
                let response = respond(site, workers, request.into_parts().0).await;
                response.map(|response| response.map(|body| Full::new(outbox.post(body, closing))))
            }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE).max_buf_size(MAX_HEADER);
        let connection = graceful.watch(builder.serve_connection(TokioIo::new(stream), service));
        connections.push_back(tokio::spawn(closing.run_until_cancelled_owned(connection)));
    }
    drop(listener);
    _ = timeout(DRAIN_DEADLINE, graceful.shutdown()).await;
}
