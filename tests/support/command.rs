//! Runs the real binary to its end.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::exporter::BINARY;

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("no JSON in {self:#?}"))
    }
}

pub fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    run_in(Path::new("."), arguments, input)
}

pub fn run_in(folder: &Path, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    run_with(folder, &[], arguments, input)
}

pub fn run_with(folder: &Path, env: &[(&str, &str)], arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let mut command = Command::new(BINARY);
    command.current_dir(folder).env_remove("COLUMNS").envs(env.iter().copied());
    command.args(arguments).env("KUBECONFIG", "no-kubeconfig").env_remove("KUBERNETES_SERVICE_HOST");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    // It may refuse the input before it has read all of it.
    let feeder = std::thread::spawn(move || _ = stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    feeder.join().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}
