//! A thread that keeps one store, and the queue that leads to it. Only `close` ever waits for the thread.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::oneshot;

use super::entry::{Entry, lost_with};

/// In writes, each of all that one observation changed.
const QUEUE: usize = 16_384;
/// How many messages are taken together, and so share a transaction.
const BATCH: usize = 2_000;
/// A keeper is called at least this often, with or without entries.
pub const RETRY: Duration = Duration::from_secs(5);

pub trait Keeper: 'static {
    /// `is_last` says that there will be no other chance to write.
    fn add(&mut self, entries: Vec<Entry>, is_last: bool);

    /// The thread is about to wait for messages.
    fn rest(&mut self) {}
}

enum Message<K> {
    Write(Vec<Entry>),
    Ask(Box<dyn FnOnce(&mut K) + Send>),
    Close,
}

pub struct Queue<K> {
    /// Boxed, because the queue takes the memory for all its places at once.
    messages: SyncSender<Box<Message<K>>>,
    /// What stands for the entries that did not fit in the queue. It goes before any other message.
    lost: Mutex<Option<Entry>>,
}

impl<K: Keeper> Queue<K> {
    pub fn start(open: impl FnOnce() -> K + Send + 'static) -> (Arc<Self>, JoinHandle<()>) {
        let (messages, queue) = mpsc::sync_channel(QUEUE);
        (Arc::new(Self { messages, lost: Mutex::default() }), thread::spawn(move || run(&queue, open())))
    }

    /// Returns whether there was room.
    pub fn write(&self, entries: Vec<Entry>) -> bool {
        entries.is_empty() || self.send_with_lost(entries)
    }

    /// If the queue is full, the answer is an error.
    pub fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&mut K, oneshot::Sender<T>) + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        // A store that has not heard what it lost would vouch for that time.
        if self.send_with_lost(Vec::new()) {
            _ = self.messages.try_send(Box::new(Message::Ask(Box::new(|keeper| request(keeper, reply)))));
        }
        answer
    }

    pub fn close(&self) {
        _ = self.messages.send(Box::new(Message::Close));
    }

    fn send_with_lost(&self, mut entries: Vec<Entry>) -> bool {
        let mut lost = self.lost.lock().unwrap_or_else(PoisonError::into_inner);
        entries.extend(lost.take());
        if !entries.is_empty()
            && let Err(TrySendError::Full(message)) =
                self.messages.try_send(Box::new(Message::Write(entries)))
            && let Message::Write(dropped) = *message
        {
            *lost = lost_with(dropped);
            return false;
        }
        true
    }
}

fn run<K: Keeper>(messages: &Receiver<Box<Message<K>>>, mut keeper: K) {
    let mut is_last = false;
    while !is_last {
        keeper.rest();
        let first = match messages.recv_timeout(RETRY) {
            Err(RecvTimeoutError::Disconnected) => Some(Box::new(Message::Close)),
            received => received.ok(),
        };
        let (mut entries, mut requests) = (Vec::new(), Vec::new());
        for message in first.into_iter().chain(messages.try_iter().take(BATCH)) {
            match *message {
                Message::Write(more) => entries.extend(more),
                Message::Ask(request) => requests.push(request),
                Message::Close => is_last = true,
            }
        }
        keeper.add(entries, is_last);
        for request in requests {
            request(&mut keeper);
        }
    }
    keeper.rest();
}
