//! A thread that keeps one store, and the queue that leads to it. Only `close` ever waits for the thread.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::entry::{Entry, lost_with};

/// How many bytes of entries may wait. That is room for a thousand full nodes that go at once.
const QUEUE: usize = 40 << 20;
/// What a question is taken to need.
const QUESTION: usize = 10_000;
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

/// With the room that it takes in the queue.
type Queued<K> = (Message<K>, Option<OwnedSemaphorePermit>);

pub struct Queue<K> {
    messages: Sender<Queued<K>>,
    room: Arc<Semaphore>,
    /// What stands for the entries that did not fit in the queue. It goes before any other message.
    lost: Mutex<Option<Entry>>,
}

impl<K: Keeper> Queue<K> {
    pub fn start(open: impl FnOnce() -> K + Send + 'static) -> (Arc<Self>, JoinHandle<()>) {
        let (messages, queue) = mpsc::channel();
        (
            Arc::new(Self { messages, room: Arc::new(Semaphore::new(QUEUE)), lost: Mutex::default() }),
            thread::spawn(move || run(&queue, open())),
        )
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
        if self.send_with_lost(Vec::new())
            && let Some(room) = self.room_for(QUESTION)
        {
            _ = self.messages.send((Message::Ask(Box::new(|keeper| request(keeper, reply))), Some(room)));
        }
        answer
    }

    pub fn close(&self) {
        _ = self.messages.send((Message::Close, None));
    }

    fn send_with_lost(&self, mut entries: Vec<Entry>) -> bool {
        let mut lost = self.lost.lock().unwrap_or_else(PoisonError::into_inner);
        entries.extend(lost.take());
        if entries.is_empty() {
            return true;
        }
        let Some(room) = self.room_for(entries.iter().map(Entry::size).sum()) else {
            *lost = lost_with(entries);
            return false;
        };
        _ = self.messages.send((Message::Write(entries), Some(room)));
        true
    }

    /// A write that is larger than the queue must still get through.
    fn room_for(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.room.clone().try_acquire_many_owned(bytes.min(QUEUE / 2) as u32).ok()
    }
}

fn run<K: Keeper>(messages: &Receiver<Queued<K>>, mut keeper: K) {
    let mut is_last = false;
    while !is_last {
        keeper.rest();
        let first = match messages.recv_timeout(RETRY) {
            Err(RecvTimeoutError::Disconnected) => Some((Message::Close, None)),
            received => received.ok(),
        };
        let (mut entries, mut requests, mut taken) = (Vec::new(), Vec::new(), Vec::new());
        for (message, room) in first.into_iter().chain(messages.try_iter().take(BATCH)) {
            taken.push(room);
            match message {
                Message::Write(more) => entries.extend(more),
                Message::Ask(request) => requests.push(request),
                Message::Close => is_last = true,
            }
        }
        keeper.add(entries, is_last);
        drop(taken);
        for request in requests {
            request(&mut keeper);
        }
    }
    keeper.rest();
}
