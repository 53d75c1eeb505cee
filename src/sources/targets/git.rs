//! The files that Git has, as `git` itself reads them out. Only commands that run no hook or filter are used.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, bail};

/// `git:REV[:PATH]`. Like any other, the path counts from the working directory.
#[derive(Clone, Debug)]
pub struct Revision {
    pub name: String,
    pub path: Option<PathBuf>,
}

impl Revision {
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.strip_prefix("git:")?;
        let (name, path) = rest.split_once(':').map_or((rest, None), |(name, path)| (name, Some(path)));
        Some(Self {
            name: name.into(),
            path: path.map(|path| if path.is_empty() { "." } else { path }.into()),
        })
    }
}

/// A file, with the ID of its object.
#[derive(Clone, Debug)]
pub enum Entry {
    OnDisk,
    File { id: String, is_executable: bool },
    Link(String),
    Submodule(String),
}

impl Entry {
    fn of(mode: &str, id: &str) -> Self {
        match mode {
            "120000" => Self::Link(id.into()),
            "160000" => Self::Submodule(id.into()),
            _ => Self::File { id: id.into(), is_executable: mode == "100755" },
        }
    }
}

/// By their paths from the repository's root.
pub type Listing = BTreeMap<PathBuf, Entry>;

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    // A repository's own configuration can name a program for this.
    command.args(["-c", "core.fsmonitor=false"]).args(arguments).current_dir(folder);
    command
}

fn git(folder: &Path, arguments: &[&str]) -> anyhow::Result<String> {
    let output = command(folder, arguments).stdin(Stdio::null()).output().context("cannot run git")?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: "));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Each row is some words, a tab and a path.
fn rows(listed: &str) -> impl Iterator<Item = (Vec<&str>, &Path)> {
    let rows = listed.split('\0').filter_map(|row| row.split_once('\t'));
    rows.map(|(about, path)| (about.split(' ').collect(), Path::new(path)))
        .filter(|(_, path)| path.components().all(|part| matches!(part, Component::Normal(_))))
}

/// The root of the repository that holds this real path.
pub fn root_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|above| above.join(".git").exists())
}

pub fn of_revision(root: &Path, name: &str) -> anyhow::Result<Listing> {
    let tree = git(root, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{tree}}")])
        .with_context(|| {
            format!("cannot find the revision {name:?}; a shallow clone may have to fetch it")
        })?;
    let listed = git(root, &["ls-tree", "-r", "-z", tree.trim()])?;
    let entry =
        |(about, path): (Vec<&str>, &Path)| Some((path.into(), Entry::of(about.first()?, about.get(2)?)));
    Ok(rows(&listed).filter_map(entry).collect())
}

/// What a sparse checkout leaves out is as the index has it.
pub fn tracked(root: &Path) -> anyhow::Result<Listing> {
    let listed = git(root, &["ls-files", "-z", "-t", "--stage"])?;
    let entry = |(about, path): (Vec<&str>, &Path)| match about[..] {
        [tag, mode, id, _] if mode == "160000" || tag == "S" && !root.join(path).exists() => {
            Some((path.into(), Entry::of(mode, id)))
        }
        _ => root.join(path).symlink_metadata().is_ok().then(|| (path.into(), Entry::OnDisk)),
    };
    Ok(rows(&listed).filter_map(entry).collect())
}

/// Those that are neither tracked nor ignored.
pub fn untracked(root: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let listed = git(root, &["ls-files", "-z", "--others", "--exclude-standard"])?;
    Ok(listed
        .split('\0')
        .filter(|path| !path.is_empty() && !path.ends_with('/'))
        .map(PathBuf::from)
        .collect())
}

/// One `git cat-file`, which ends with this value.
pub struct Objects {
    child: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Objects {
    pub fn open(root: &Path) -> io::Result<Self> {
        let mut child =
            command(root, &["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (questions, answers) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, questions, answers: BufReader::new(answers) })
    }

    pub fn read<T>(&mut self, id: &str, take: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        self.questions.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let size = header.trim().rsplit(' ').next().and_then(|size| size.parse().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("git cannot read it: {}", header.trim())))?;
        let mut object = self.answers.by_ref().take(size);
        let taken = take(&mut object);
        // What was left unread, and the line end that follows it.
        let rest = object.limit() + 1;
        io::copy(&mut self.answers.by_ref().take(rest), &mut io::sink())?;
        taken
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
