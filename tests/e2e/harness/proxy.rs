//! Stands between the binary and the real API server, and breaks things on request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::Cluster;
use crate::support::exporter::{Exporter, client};

#[derive(Clone, Debug)]
pub struct Request {
    pub target: String,
    pub token: String,
    pub at: Instant,
}

impl Request {
    pub fn watches(&self, resource: &str) -> bool {
        self.target.contains(&format!("/{resource}?")) && self.target.contains("watch=true")
    }

    /// A probe, or the first request of a check.
    pub fn is_probe(&self) -> bool {
        self.target.contains("limit=500") || self.target.contains("metadata.name%3Dkarpenter-audit")
    }

    pub fn lists(&self, resource: &str) -> bool {
        self.target.contains(&format!("/{resource}?")) && !self.watches(resource) && !self.is_probe()
    }
}

/// Gives the whole answer to a request, or `None` to pass it on.
type Rule = Box<dyn Fn(&Request) -> Option<String> + Send>;

struct Stream {
    request: Request,
    client: TcpStream,
    delay: Arc<Mutex<Duration>>,
}

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    requests: Vec<Request>,
    streams: Vec<Stream>,
    /// For the watches of this resource that are opened from now on.
    lasting_delay: Option<(String, Duration)>,
}

pub struct Proxy {
    url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let (state, upstream) = (proxy.state.clone(), cluster.url());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (state, upstream) = (state.clone(), upstream.clone());
                thread::spawn(move || relay(client, &upstream, &state));
            }
        });
        proxy
    }

    /// Writes the exporter's kubeconfig with a new token, and returns that.
    pub fn issue_token(&self, cluster: &Cluster) -> String {
        let token = cluster.token_of("kube-system", "karpenter-audit");
        cluster.write_kubeconfig("proxied", &self.url, &token);
        token
    }

    pub fn serve(&self, cluster: &Cluster) -> Exporter {
        self.issue_token(cluster);
        let exporter =
            Exporter::start(&["serve", "--karpenter-url", "none", "--kubeconfig", &cluster.path("proxied")]);
        exporter.wait_for_watches(1.0);
        exporter
    }

    pub fn answer(&self, rule: impl Fn(&Request) -> Option<String> + Send + 'static) {
        self.state.lock().unwrap().rule = Some(Box::new(rule));
    }

    /// Makes the watch that is now open deliver everything this much later, its end included.
    pub fn delay(&self, resource: &str, delay: Duration) {
        self.each_watch(resource, |stream| *stream.delay.lock().unwrap() = delay);
    }

    /// The same, also for every later watch of this resource.
    pub fn delay_every_watch(&self, resource: &str, delay: Duration) {
        self.state.lock().unwrap().lasting_delay = Some((resource.into(), delay));
        self.delay(resource, delay);
    }

    pub fn cut(&self, resource: &str) {
        self.each_watch(resource, |stream| _ = stream.client.shutdown(Shutdown::Both));
    }

    fn each_watch(&self, resource: &str, act: impl FnMut(&Stream)) {
        self.state
            .lock()
            .unwrap()
            .streams
            .iter()
            .filter(|stream| stream.request.watches(resource))
            .for_each(act);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }
}

pub fn response(status: &str, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn relay(mut client_stream: TcpStream, upstream: &str, state: &Mutex<State>) -> io::Result<()> {
    let head: Vec<String> = BufReader::new(&client_stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let Some(first) = head.first() else { return Ok(()) };
    let header =
        |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default().to_owned();
    let request = Request {
        target: first.split(' ').nth(1).unwrap().into(),
        token: header("authorization: Bearer "),
        at: Instant::now(),
    };
    let delay = Arc::new(Mutex::new(Duration::ZERO));
    {
        let mut state = state.lock().unwrap();
        // Holding the lock, this fails the whole test.
        assert!(first.starts_with("GET "), "the exporter must only read: {first}");
        state.requests.push(request.clone());
        if let Some(answer) = state.rule.as_ref().and_then(|rule| rule(&request)) {
            return client_stream.write_all(answer.as_bytes());
        }
        if let Some((_, lasting)) =
            state.lasting_delay.as_ref().filter(|(resource, _)| request.watches(resource))
        {
            *delay.lock().unwrap() = *lasting;
        }
        state.streams.push(Stream {
            request: request.clone(),
            client: client_stream.try_clone()?,
            delay: delay.clone(),
        });
    }

    let forwarded =
        client().get(format!("{upstream}{}", request.target)).config().timeout_global(None).build();
    let answer = forwarded
        .header("Authorization", format!("Bearer {}", request.token))
        .header("Accept", header("accept: "))
        .call();
    let answer =
        answer.inspect_err(|_| _ = client_stream.shutdown(Shutdown::Both)).map_err(io::Error::other)?;
    write!(
        client_stream,
        "HTTP/1.1 {}\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n",
        answer.status()
    )?;
    let (chunks, arrived) = mpsc::channel();
    thread::spawn(move || {
        let (mut body, mut buffer) = (answer.into_body().into_reader(), [0; 16_384]);
        // The empty chunk at the end is passed on too, as HTTP's own mark of it.
        while let Ok(size) = body.read(&mut buffer) {
            if chunks.send((Instant::now(), buffer[..size].to_vec())).is_err() || size == 0 {
                break;
            }
        }
    });
    for (at, chunk) in arrived {
        while at.elapsed() < *delay.lock().unwrap() {
            thread::sleep(Duration::from_millis(100));
        }
        client_stream.write_all(&[format!("{:x}\r\n", chunk.len()).as_bytes(), &chunk, b"\r\n"].concat())?;
    }
    client_stream.shutdown(Shutdown::Both)
}
