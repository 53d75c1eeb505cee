//! A scripted API server behind a real `kube::Client`. It lists in pages and watches as the real one
//! does, runs on tokio's clock, and breaks on request.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::{Method, Response};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

const POLL: Duration = Duration::from_millis(50);

type Body = UnsyncBoxBody<Bytes, Infallible>;
type Rule = Box<dyn Fn(&Request) -> Option<Fault> + Send>;

#[derive(Clone, Debug)]
pub struct Request {
    pub kind: &'static str,
    query: BTreeMap<String, String>,
}

impl Request {
    pub fn get(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub fn is_watch(&self) -> bool {
        self.get("watch") == "true"
    }

    /// Whether it asks for a kind's present version or metadata, as probes and checks do.
    pub fn is_small_read(&self) -> bool {
        !self.is_watch() && self.get("limit") != "100"
    }

    pub fn reads_pool(&self, pool: &str) -> bool {
        self.get("labelSelector").ends_with(&format!("={pool}"))
    }

    fn selects(&self, object: &Value) -> bool {
        let meta = &object["metadata"];
        let name = self.get("fieldSelector").strip_prefix("metadata.name=");
        let pool = self.get("labelSelector").strip_prefix("karpenter.sh/nodepool=");
        object["kind"] == self.kind
            && name.is_none_or(|name| meta["name"] == name)
            && pool.is_none_or(|pool| meta["labels"]["karpenter.sh/nodepool"] == pool)
    }
}

#[derive(Clone, Copy)]
pub enum Fault {
    Delay(Duration),
    Status(u16),
    Panic,
}

#[derive(Default)]
pub struct State {
    /// Every change with its time. Its version is its place here, from 1.
    changes: Vec<(Instant, Value)>,
    /// Watches cannot start from an older version than this.
    compacted: usize,
    /// How late the watch of a kind delivers. A new list mends it.
    pub lags: BTreeMap<&'static str, Duration>,
    /// Rises to break every watch.
    pub connection: u32,
    /// How often a watch that is not behind gets a bookmark. Never, by default.
    pub bookmarks_every: Option<Duration>,
    pub flow_schema: &'static str,
    pub rule: Option<Rule>,
    pub requests: Vec<Request>,
}

impl State {
    /// `change` has the `type` and the `object` of a watch event.
    pub fn apply(&mut self, mut change: Value) {
        change["object"]["metadata"]["resourceVersion"] = json!((self.changes.len() + 1).to_string());
        self.changes.push((Instant::now(), change));
    }

    /// Something that we do not watch is written, as a Lease is every few seconds.
    pub fn write_elsewhere(&mut self) {
        self.apply(json!({"type": "MODIFIED", "object": {"kind": "Lease", "metadata": {}}}));
    }

    pub fn compact(&mut self) {
        self.compacted = self.changes.len();
    }

    /// Every page of a list shows the moment of its first, whose version is in the token.
    fn page(&mut self, request: &Request) -> Value {
        let token = request.get("continue").split_once('/');
        let (version, skip) =
            token.map_or((self.changes.len(), 0), |(at, skip)| (at.parse().unwrap(), skip.parse().unwrap()));
        let mut existing = BTreeMap::new();
        for (_, change) in
            self.changes[..version].iter().filter(|(_, change)| request.selects(&change["object"]))
        {
            let name = change["object"]["metadata"]["name"].as_str();
            _ = if change["type"] == "DELETED" {
                existing.remove(&name)
            } else {
                existing.insert(name, &change["object"])
            };
        }
        let limit = request.get("limit").parse().ok().filter(|limit| *limit > 0);
        // A server may send fewer than it is asked for, which lets a small cluster have several pages.
        let limit = limit.map_or(existing.len(), |limit: usize| if limit == 100 { 50 } else { limit });
        let next =
            if skip + limit < existing.len() { format!("{version}/{}", skip + limit) } else { String::new() };
        let items: Vec<_> = existing.into_values().skip(skip).take(limit).collect();
        if request.get("limit") == "100" {
            self.lags.remove(request.kind);
        }
        json!({"metadata": {"resourceVersion": version.to_string(), "continue": next}, "items": items})
    }

    /// The lines that a watch is due after `version`, which moves on.
    fn due(&self, request: &Request, version: &mut usize) -> String {
        let lag = self.lags.get(request.kind).copied().unwrap_or_default();
        let due = self.changes[*version..].iter().take_while(|(at, _)| at.elapsed() >= lag);
        let changes = due.inspect(|_| *version += 1).filter(|(_, change)| request.selects(&change["object"]));
        let mut lines: String = changes.map(|(_, change)| format!("{change}\n")).collect();
        let is_bookmark_due =
            self.bookmarks_every.zip(self.changes.first()).is_some_and(|(every, (start, _))| {
                start.elapsed().as_millis() % every.as_millis() < POLL.as_millis()
            });
        if is_bookmark_due && request.kind != "Event" {
            let object = json!({"metadata": {"resourceVersion": version.to_string()}});
            lines += &format!("{}\n", json!({"type": "BOOKMARK", "object": object}));
        }
        lines
    }
}

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<State>>);

impl Server {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn client(&self) -> kube::Client {
        let server = self.clone();
        kube::Client::new(tower::service_fn(move |request| server.clone().answer(request)), "default")
    }

    async fn answer(self, request: hyper::Request<kube::client::Body>) -> Result<Response<Body>, Infallible> {
        assert_eq!(request.method(), Method::GET);
        let kind = match request.uri().path() {
            "/apis/karpenter.sh/v1/nodepools" => "NodePool",
            "/apis/karpenter.sh/v1/nodeclaims" => "NodeClaim",
            "/api/v1/nodes" => "Node",
            "/api/v1/namespaces/default/events" => "Event",
            "/api/v1/pods" => "Pod",
            "/apis/policy/v1/poddisruptionbudgets" => "PodDisruptionBudget",
            other => panic!("unexpected request for {other}"),
        };
        let request =
            Request { kind, query: serde_urlencoded::from_str(request.uri().query().unwrap()).unwrap() };
        self.state().requests.push(request.clone());
        let response = Response::builder().header("X-Kubernetes-PF-FlowSchema-UID", self.state().flow_schema);
        let fault = self.state().rule.as_ref().and_then(|rule| rule(&request));
        match fault {
            Some(Fault::Delay(delay)) => sleep(delay).await,
            Some(Fault::Status(code)) => {
                return Ok(response.status(code).body(whole(String::new())).unwrap());
            }
            Some(Fault::Panic) => panic!("this panic is part of the script"),
            None => {}
        }
        let body = if request.is_watch() {
            self.watch(request)
        } else {
            whole(self.state().page(&request).to_string())
        };
        Ok(response.body(body).unwrap())
    }

    fn watch(self, request: Request) -> Body {
        let version: usize = request.get("resourceVersion").parse().unwrap();
        // Only Events have no cache in the API server, and so no bookmarks.
        if request.kind == "Event" && version < self.state().compacted {
            return whole(format!(
                "{}\n",
                json!({"type": "ERROR", "object": {"kind": "Status", "code": 410}})
            ));
        }
        let end = Instant::now() + Duration::from_secs(request.get("timeoutSeconds").parse().unwrap());
        let connection = self.state().connection;
        let lines = stream::unfold(version, move |mut version| {
            let (server, request) = (self.clone(), request.clone());
            async move {
                sleep(POLL).await;
                let state = server.state();
                let lines = if state.connection == connection {
                    state.due(&request, &mut version)
                } else {
                    "broken\n".into()
                };
                (Instant::now() < end).then_some((lines, version))
            }
        });
        StreamBody::new(lines.map(|lines| Ok(Frame::data(Bytes::from(lines))))).boxed_unsync()
    }
}

fn whole(text: String) -> Body {
    Full::from(text).boxed_unsync()
}
