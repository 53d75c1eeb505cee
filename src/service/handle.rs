//! How the HTTP handlers reach the task that owns the audit.

use std::sync::Arc;
use std::time::Duration;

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
