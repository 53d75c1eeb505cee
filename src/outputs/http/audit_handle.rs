//! How the HTTP handlers reach the task that owns the audit.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use crate::core::audit::{Audit, Forecaster, Snapshot};

const ANSWER_DEADLINE: Duration = Duration::from_secs(5);

pub type Question = Box<dyn FnOnce(&Audit) + Send>;

/// Lets HTTP handlers ask the audit task. Asking, unlike publishing, cannot serve an old answer.
#[derive(Clone)]
pub struct AuditHandle {
    questions: mpsc::Sender<Question>,
    forecaster: Arc<Mutex<Forecaster>>,
}

impl AuditHandle {
    pub fn new() -> (Self, mpsc::Receiver<Question>) {
        let (questions, receiver) = mpsc::channel(16);
        (Self { questions, forecaster: Arc::default() }, receiver)
    }

    /// `None` if the audit task is stuck or gone.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Audit) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        let asked = async {
            self.questions.send(Box::new(move |audit| _ = reply.send(question(audit)))).await.ok()?;
            answer.await.ok()
        };
        tokio::time::timeout(ANSWER_DEADLINE, asked).await.ok()?
    }

    /// This may compute for seconds, so it must not be called on the audit's thread.
    pub async fn snapshot(&self) -> Option<Arc<Snapshot>> {
        let state = self.ask(Audit::state).await?;
        Some(Arc::new(self.forecaster.lock().unwrap_or_else(PoisonError::into_inner).snapshot(state)))
    }
}
