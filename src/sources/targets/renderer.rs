//! Runs `helm` and `kustomize` on copies of the files that they need, offline and within limits.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use itertools::Itertools;

use super::checkout::{Checkout, parent};
use crate::sources::manifests::files::{MAX_FILE_MIB, read_bytes};

const TIME_LIMIT: Duration = Duration::from_secs(20);
/// The person's own command may have to download.
const OWN_TIME_LIMIT: Duration = Duration::from_secs(600);
/// Nothing listens on this port.
const NO_PROXY_ANSWERS: &str = "http://127.0.0.1:0";

#[derive(Clone, Debug)]
pub enum Content {
    /// Of a real path in the checkout.
    Copy(PathBuf),
    /// Of a file on disk.
    Lent(PathBuf),
    Text(String),
}

#[derive(Clone, Copy, Debug)]
pub enum Program {
    Helm,
    Kustomize,
}

impl Program {
    /// The first that is installed is run.
    fn commands(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Helm => &[&["helm", "template"]],
            Self::Kustomize => &[&["kustomize", "build"], &["kubectl", "kustomize"]],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Job {
    pub program: Program,
    /// The jobs of a side run in one folder, so a path must always have the same content.
    pub files: Vec<Rc<[(PathBuf, Content)]>>,
    pub arguments: Vec<String>,
}

/// What each job printed, or why it did not.
pub fn render(jobs: &[(&Checkout, &Job)]) -> Vec<Result<String, String>> {
    if jobs.is_empty() {
        return Vec::new();
    }
    let spare = match tempfile::tempdir() {
        Ok(spare) => spare,
        Err(error) => return vec![Err(format!("there is no folder to render it in: {error}")); jobs.len()],
    };
    let mut written = HashSet::new();
    let prepared = jobs.iter().map(|(checkout, job)| {
        let side = jobs.iter().position(|(first, _)| std::ptr::eq(*first, *checkout)).unwrap_or_default();
        let folder = spare.path().join(side.to_string());
        copy(checkout, job, &folder, &mut written).map(|()| (job.program, &job.arguments[..], folder))
    });
    let (waiting, done) =
        (Mutex::new(prepared.collect_vec().into_iter().enumerate()), Mutex::new(Vec::new()));
    let is_late = AtomicBool::new(false);
    let work = || {
        while let Some((index, prepared)) = waiting.lock().ok().and_then(|mut waiting| waiting.next()) {
            let printed =
                prepared.and_then(|(program, arguments, folder)| run(program, arguments, &folder, &is_late));
            done.lock().iter_mut().for_each(|done| done.push((index, printed.clone())));
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from).min(8)).for_each(|_| _ = scope.spawn(work))
    });
    let done = done.into_inner().expect("no thread panics while it holds the lock");
    done.into_iter().sorted_by_key(|(index, _)| *index).map(|(_, printed)| printed).collect()
}

fn copy(checkout: &Checkout, job: &Job, folder: &Path, written: &mut HashSet<PathBuf>) -> Result<(), String> {
    for (path, content) in job.files.iter().flat_map(|files| files.iter()) {
        let copy = folder.join(path);
        if written.contains(&copy) {
            continue;
        }
        let (name, bytes) = match content {
            Content::Copy(real) => (checkout.shown(real), checkout.bytes(real)),
            Content::Lent(path) => (path.display().to_string(), fs::File::open(path).and_then(read_bytes)),
            Content::Text(text) => (path.display().to_string(), Ok(text.clone().into_bytes())),
        };
        let write = |bytes| fs::create_dir_all(parent(&copy)).and_then(|()| fs::write(&copy, bytes));
        bytes.and_then(write).map_err(|error| format!("{name} cannot be copied: {error}"))?;
        written.insert(copy);
    }
    Ok(())
}

/// After one has run out of time no other starts, or thirty clusters of that chart would each take as long.
fn run(
    program: Program,
    arguments: &[String],
    folder: &Path,
    is_late: &AtomicBool,
) -> Result<String, String> {
    if is_late.load(Ordering::Relaxed) {
        return Err("it was not rendered, because another target had taken too long".into());
    }
    for words in program.commands() {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).args(arguments).current_dir(folder);
        let child = match start(isolated(&mut command, folder)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            other => other.map_err(|error| format!("`{}` cannot be run: {error}", words[0]))?,
        };
        confine(&child);
        return finish(child, TIME_LIMIT).map_err(|failure| {
            is_late.fetch_or(matches!(failure, Failure::TooSlow(_)), Ordering::Relaxed);
            let failure = failure.to_string().replace(&format!("{}/", folder.display()), "");
            format!("`{}` {}", words.join(" "), failure)
        });
    }
    Err(format!(
        "{} is needed to render it, and is not on PATH",
        program.commands().iter().map(|words| words[0]).join(" or ")
    ))
}

/// It gets no credentials, no plugins and no settings. Version managers need PATH and HOME to find it.
fn isolated<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    let nothing = folder.join("nothing");
    let homes = [
        "KUBECONFIG",
        "HELM_PLUGINS",
        "HELM_CONFIG_HOME",
        "HELM_CACHE_HOME",
        "HELM_DATA_HOME",
        "KUSTOMIZE_PLUGIN_HOME",
    ];
    command
        .env_clear()
        .envs(["PATH", "HOME"].into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command
        .envs(homes.map(|name| (name, &nothing)))
        .envs([("KUBERC", "off"), ("GIT_ALLOW_PROTOCOL", "none")]);
    command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, NO_PROXY_ANSWERS)))
}

/// A template can ask for any amount of memory.
#[cfg(target_os = "linux")]
fn confine(child: &Child) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let limit = Some(2 << 30);
    _ = prlimit(Some(Pid::from_child(child)), Resource::Data, Rlimit { current: limit, maximum: limit });
}

#[cfg(not(target_os = "linux"))]
fn confine(_: &Child) {}

/// What the person's own command prints.
pub fn run_own(script: &str, folder: &Path) -> anyhow::Result<String> {
    let child = start(Command::new("sh").args(["-e", "-c", script]).current_dir(folder))?;
    finish(child, OWN_TIME_LIMIT).map_err(|failure| anyhow::anyhow!("it {failure}"))
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("took more than {} s", .0.as_secs())]
    TooSlow(Duration),
    #[error("printed more than {MAX_FILE_MIB} MiB")]
    TooMuch,
    #[error("failed: {0}")]
    Failed(String),
}

fn start(command: &mut Command) -> io::Result<Child> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

fn finish(mut child: Child, limit: Duration) -> Result<String, Failure> {
    fn listen(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<io::Result<Vec<u8>>> {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || pipe.map(|pipe| sender.send(read_bytes(pipe))));
        receiver
    }
    let (deadline, out, err) =
        (Instant::now() + limit, listen(child.stdout.take()), listen(child.stderr.take()));
    let wait = |pipe: mpsc::Receiver<io::Result<Vec<u8>>>| {
        let bytes = pipe
            .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            .map_err(|_| Failure::TooSlow(limit))?;
        Ok(String::from_utf8_lossy(&bytes.map_err(|_| Failure::TooMuch)?).into_owned())
    };
    let printed = wait(out).and_then(|out| Ok((out, wait(err)?)));
    if printed.is_err() {
        _ = child.kill();
    }
    let status = child.wait().map_err(|error| Failure::Failed(error.to_string()))?;
    let (out, err) = printed?;
    if status.success() {
        return Ok(out);
    }
    let from_the_error = err.lines().skip_while(|line| !line.to_lowercase().contains("error"));
    let said = from_the_error.take_while(|line| !line.is_empty()).map(str::trim).join(" ");
    let said = Some(said)
        .filter(|said| !said.is_empty())
        .or(err.lines().next_back().map(Into::into))
        .unwrap_or(status.to_string());
    Err(Failure::Failed(abridged(
        said.trim_start_matches("Error: ").trim_start_matches("error: ").trim_end_matches('.'),
    )))
}

/// Such a message begins with its place, and ends with its cause.
fn abridged(message: &str) -> String {
    const KEPT: usize = 200;
    if message.len() <= 2 * KEPT {
        return message.into();
    }
    format!(
        "{} … {}",
        &message[..message.floor_char_boundary(KEPT)],
        &message[message.ceil_char_boundary(message.len() - KEPT)..]
    )
}
