//! The files of a Git revision, as `git` itself reads them out.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail};
use itertools::Itertools;

use super::files::{Files, Location, is_skipped, is_wanted};

/// `git:REV[:PATH]`. Like any other, the path counts from the working directory.
#[derive(Clone, Debug)]
pub struct Revision {
    pub name: String,
    pub path: PathBuf,
}

fn git(arguments: &[&str]) -> anyhow::Result<String> {
    let output =
        Command::new("git").args(arguments).stdin(Stdio::null()).output().context("cannot run git")?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: "));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl Revision {
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.strip_prefix("git:")?;
        let (name, path) = rest.split_once(':').unwrap_or((rest, "."));
        Some(Self { name: name.into(), path: if path.is_empty() { "." } else { path }.into() })
    }

    pub(super) fn files(&self) -> anyhow::Result<Files> {
        let tree = git(&["rev-parse", "--verify", "--end-of-options", &format!("{}^{{tree}}", self.name)])
            .with_context(|| {
                format!("cannot find the revision {:?}; a shallow clone may have to fetch it", self.name)
            })?;
        let listed = git(&["ls-tree", "-r", "-z", tree.trim(), "--", &self.path.to_string_lossy()])?;
        let given = super::kustomize::cleaned(&self.path);
        let given = std::env::current_dir()
            .ok()
            .and_then(|here| Some(given.strip_prefix(here).ok()?.to_owned()))
            .unwrap_or(given);
        // Each is `MODE TYPE ID\tPATH`. Links and submodules have other modes.
        let entries = listed.split('\0').filter_map(|entry| {
            let (about, path) = entry.split_once('\t').filter(|(about, _)| about.starts_with("100"))?;
            Some((about.rsplit(' ').next()?, Path::new(path)))
        });
        let is_read = |path: &Path| {
            let mut below = path.strip_prefix(&given).unwrap_or(path).iter();
            path == given || is_wanted(path) && !below.any(|name| is_skipped(name.as_encoded_bytes()))
        };
        let entries = entries.filter(|(_, path)| is_read(path)).collect_vec();

        let mut command = Command::new("git");
        let mut child =
            command.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut input, output) =
            child.stdin.take().zip(child.stdout.take()).context("cannot talk to git")?;
        let ids: String = entries.iter().map(|(id, _)| format!("{id}\n")).collect();
        std::thread::spawn(move || input.write_all(ids.as_bytes()));
        let (mut output, mut files, mut buffer) = (BufReader::new(output), Files::default(), Vec::new());
        for (_, path) in entries {
            let mut header = String::new();
            output.read_line(&mut header)?;
            let size = header.trim().rsplit(' ').next().and_then(|size| size.parse().ok());
            let size: u64 =
                size.with_context(|| format!("git cannot read {}: {}", path.display(), header.trim()))?;
            let (name, folder) =
                (format!("git:{}:{}", self.name, path.display()), (path != given).then_some(&*given));
            let mut blob = output.by_ref().take(size);
            files.add(
                Location { path, name: &name, folder, must_parse: folder.is_none() },
                Ok(&mut blob),
                &mut buffer,
            );
            // What was left unread, and the line end that follows it.
            let rest = blob.limit() + 1;
            io::copy(&mut output.by_ref().take(rest), &mut io::sink())?;
        }
        child.wait()?;
        Ok(files)
    }
}
