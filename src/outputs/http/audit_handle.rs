//! How the HTTP handlers reach the task that owns the audit.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use crate::core::auditor::{Audit, View};

const ANSWER_DEADLINE: Duration = Duration::from_secs(5);

/// All that the audit can be asked. Neither takes it more than a moment.
pub enum Question {
    IsReady(oneshot::Sender<bool>),
    View(oneshot::Sender<View>),
}

impl Question {
    pub fn answer(self, audit: &Audit) {
        match self {
            Self::IsReady(reply) => _ = reply.send(audit.history().watches().are_synced()),
            Self::View(reply) => _ = reply.send(audit.view()),
        }
    }
}

/// Asking, unlike publishing, cannot serve an old answer.
#[derive(Clone)]
pub struct AuditHandle(mpsc::Sender<Question>);

impl AuditHandle {
    pub fn new() -> (Self, mpsc::Receiver<Question>) {
        let (questions, receiver) = mpsc::channel(16);
        (Self(questions), receiver)
    }

    /// `None` if the audit task is stuck or gone.
    pub async fn ask<T>(&self, question: fn(oneshot::Sender<T>) -> Question) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        let asked = async {
            self.0.send(question(reply)).await.ok()?;
            answer.await.ok()
        };
        tokio::time::timeout(ANSWER_DEADLINE, asked).await.ok()?
    }
}
