//! Stands in for Karpenter's metrics port.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

type Answer = Arc<dyn Fn(&mut TcpStream) -> io::Result<()> + Send + Sync>;

pub struct FakeKarpenter {
    pub port: u16,
    answer: Arc<Mutex<Answer>>,
}

impl FakeKarpenter {
    /// It hangs up on everyone until it is told what to say.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let answer: Arc<Mutex<Answer>> = Arc::new(Mutex::new(Arc::new(|_| Ok(()))));
        let current = answer.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let answer = current.lock().unwrap().clone();
                std::thread::spawn(move || {
                    BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                    answer(&mut stream)
                });
            }
        });
        Self { port, answer }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/metrics", self.port)
    }

    pub fn answer(&self, answer: impl Fn(&mut TcpStream) -> io::Result<()> + Send + Sync + 'static) {
        *self.answer.lock().unwrap() = Arc::new(answer);
    }

    pub fn say(&self, body: String) {
        self.answer(move |stream| {
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        });
    }

    pub fn lead(&self, pool: &str, empty: u32) {
        self.say(format!(
            "{}karpenter_nodepools_allowed_disruptions{{nodepool=\"{pool}\",reason=\"Empty\"}} {empty}\n",
            self.identity(1)
        ));
    }

    pub fn stand_by(&self) {
        self.say(self.identity(0));
    }

    fn identity(&self, leads: u8) -> String {
        format!(
            "karpenter_build_info{{version=\"1.14.1\"}} 1\nprocess_start_time_seconds {}\n\
             leader_election_master_status{{name=\"karpenter-leader-election\"}} {leads}\n",
            self.port
        )
    }
}
