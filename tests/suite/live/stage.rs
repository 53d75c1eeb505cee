//! The watches and the audit task of `serve`, run against the scripted server on paused time.

use std::cell::RefCell;
use std::fs::{self, File};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::TimeDelta;
use karpenter_audit::core::auditor::{Audit, Settings, Snapshot};
use karpenter_audit::core::basics::time::{self, Time};
use karpenter_audit::outputs::http::AuditHandle;
use karpenter_audit::outputs::ledger::Ledger;
use karpenter_audit::outputs::log::{Stream, TerminationLog};
use karpenter_audit::service::{Live, Sinks};
use karpenter_audit::sources::kube::{Api, Requests, Watches};
use karpenter_audit::sources::trace::Recorder;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::server::{Fault, Request, Server};
use crate::support::scene::{Played, START, Scene};
use karpenter_audit::core::auditor::Forecaster;
use karpenter_audit::outputs::http::Question;

/// Tokio's clock, and the time that has passed unnoticed in pauses.
#[derive(Clone)]
struct Clock(Instant, Arc<Mutex<TimeDelta>>);

impl Clock {
    fn now(&self) -> Time {
        time::parse(START).unwrap() + self.0.elapsed() + *self.1.lock().unwrap()
    }
}

pub struct Stage {
    pub server: Server,
    scene: RefCell<Scene>,
    clock: Clock,
    audit: AuditHandle,
}

pub struct Ran {
    /// The replay of its recording, which has been held to its log.
    pub played: Played,
    pub trace: Vec<Value>,
}

impl Ran {
    /// `KIND error` of each gap, or `POOL error` of each failed check.
    pub fn lines(&self, of_type: &str) -> Vec<String> {
        let wanted = self.trace.iter().filter(|line| line["type"] == of_type);
        let subject = |line: &Value| line["kind"].as_str().or(line["nodepool"].as_str()).unwrap().to_owned();
        wanted
            .map(|line| format!("{} {}", subject(line), line["error"].as_str().unwrap_or_default()))
            .collect()
    }
}

impl Stage {
    /// Does to the cluster what the steps say, at this moment.
    pub fn act(&self, steps: impl FnOnce(&mut Scene) -> &mut Scene) {
        let scene = &mut *self.scene.borrow_mut();
        scene.now = self.clock.now();
        for line in steps(scene).lines.drain(..).filter(|line| line["object"].is_object()) {
            self.server.state().apply(json!({"type": line["type"], "object": line["object"]}));
        }
    }

    pub fn answer(&self, rule: impl Fn(&Request) -> Option<Fault> + Send + 'static) {
        self.server.state().rule = Some(Box::new(rule));
    }

    pub fn count(&self, wanted: impl Fn(&Request) -> bool) -> usize {
        self.server.state().requests.iter().filter(|request| wanted(request)).count()
    }

    pub async fn wait(&self, seconds: u64) {
        for _ in 0..seconds {
            sleep(Duration::from_secs(1)).await;
            self.server.state().write_elsewhere();
        }
    }

    /// To the exporter, SIGSTOP is a jump of its clock.
    pub fn pause(&self, seconds: i64) {
        *self.clock.1.lock().unwrap() += TimeDelta::seconds(seconds);
    }

    /// For how many seconds the latest time has been pending.
    pub async fn pending_for(&self) -> i64 {
        let view = self.audit.ask(Question::View).await.unwrap();
        (view.now() - view.pending_since.unwrap()).num_seconds()
    }

    pub async fn snapshot(&self) -> Snapshot {
        Forecaster::default().snapshot(&self.audit.ask(Question::View).await.unwrap())
    }
}

/// The script runs first, so what it does before its first wait is there when the exporter starts.
/// The exporter is stopped when the script ends.
pub fn run(script: impl AsyncFnOnce(&Stage)) -> Ran {
    run_with(false, script)
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
pub async fn run_with(workloads: bool, script: impl AsyncFnOnce(&Stage)) -> Ran {
    let folder = TempDir::new().unwrap();
    let (log_path, trace_path) = (folder.path().join("log"), folder.path().join("trace"));
    let ((audit, questions), clock) = (AuditHandle::new(), Clock(Instant::now(), Arc::default()));
    let stage =
        Stage { server: Server::default(), scene: Scene::empty().into(), clock: clock.clone(), audit };
    stage.server.state().flow_schema = "first-cluster";

    let ((inputs, arriving), mut sources) = (mpsc::channel(64), JoinSet::new());
    let watches = Watches::start(
        &Api::over(stage.server.client()),
        workloads,
        &inputs,
        &Requests::default(),
        move || clock.now(),
        &mut sources,
    );
    let sinks = Sinks {
        log: TerminationLog::new(Stream::start(File::create(&log_path).unwrap())),
        ledger: Ledger::start(None).unwrap().0,
        recorder: Some(Recorder::create(&trace_path).unwrap()),
    };
    let mut live = Live::new(Audit::new(Settings { workloads, ..Settings::default() }), watches, sinks);
    tokio::select! {
        biased;
        () = script(&stage) => {}
        () = live.run(arriving, questions) => unreachable!(),
        ended = sources.join_next() => panic!("a source stopped: {ended:?}"),
    }
    let sinks = live.stop();
    sinks.recorder.unwrap().close();
    assert_eq!(sinks.log.stream.drain(Duration::from_secs(60)), 0);

    let lines = |path| -> Vec<Value> {
        fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let (mut logged, played) = (lines(&log_path), Played::of(fs::read(&trace_path).unwrap(), None));
    logged
        .iter_mut()
        .for_each(|line| line.as_object_mut().unwrap().retain(|key, _| key != "time" && key != "level"));
    assert_eq!(json!(logged), json!(played.announced), "the log and the replay differ");
    Ran { played, trace: lines(&trace_path) }
}
