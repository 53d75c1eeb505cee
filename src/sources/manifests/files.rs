//! Which files are read. One that is named always is; one that a folder holds, only if it concerns Karpenter.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::WalkBuilder;

use super::formats::{Format, Mode};
use super::{Problem, kustomize, mentions};
use crate::core::basics::source::Source;

pub const MAX_FILE_MIB: u64 = 32;
pub const CONFIG_FILE: &str = ".karpenter-audit.yaml";

pub fn too_large() -> String {
    format!("it is larger than the limit of {MAX_FILE_MIB} MiB")
}

/// What to make of a file that is named and has nothing to do with Karpenter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Named {
    MustParse,
    MayBeUnrelated,
}

#[derive(Clone, Debug)]
pub struct File {
    pub path: PathBuf,
    pub source: Rc<Source>,
    pub is_named: bool,
    pub mode: Mode,
    pub is_on_disk: bool,
}

impl File {
    /// `name` is how it is shown.
    pub fn new(path: &Path, name: String, text: String, is_named: bool) -> Self {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_manifest = path
            .extension()
            .is_none_or(|own| ["yaml", "yml", "json"].iter().any(|known| own.eq_ignore_ascii_case(known)));
        let is_pattern = Format::of(path) == Some(Format::Yaml) && !is_manifest
            || file_name.split(['.', '-', '_']).any(|word| ["template", "tpl", "tmpl"].contains(&word));
        let is_pasted = is_named && !file_name.contains("values");
        let mode = Mode { is_pasted, must_parse: is_named, is_manifest, is_pattern, ..Mode::FOUND };
        Self { path: path.into(), source: Source::new(name, text), is_named, mode, is_on_disk: false }
    }

    /// One that must be text, and within the limit.
    pub fn named(path: &Path, name: String, reader: impl Read) -> io::Result<Self> {
        let text = read_text(reader)?.ok_or_else(|| io::Error::other("it is not text; save it as UTF-8"))?;
        Ok(Self::new(path, name, text, true))
    }
}

pub fn read_bytes(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match reader.take((MAX_FILE_MIB << 20) + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_MIB << 20 {
        true => Err(io::Error::new(io::ErrorKind::FileTooLarge, too_large())),
        false => Ok(bytes),
    }
}

/// `None` if it is not text.
pub fn read_text(reader: impl Read) -> io::Result<Option<String>> {
    Ok(Some(decode(&read_bytes(reader)?).into_owned()).filter(|text| !text.contains('\0')))
}

/// For a file that is too large to be read whole.
pub fn any_part_concerns_karpenter(mut reader: impl Read) -> io::Result<bool> {
    loop {
        let mut part = Vec::new();
        if reader.by_ref().take(MAX_FILE_MIB << 20).read_to_end(&mut part)? == 0 {
            return Ok(false);
        }
        if mentions::concerns_karpenter(&decode(&part)) {
            return Ok(true);
        }
    }
}

/// What a walk does beyond its own rules.
pub trait Selection {
    /// The files below this folder that count although a walk passes over them.
    fn tracked(&self, folder: &Path) -> Vec<PathBuf>;
    fn excludes(&self, folder: &Path, path: &Path) -> bool;
}

#[derive(Default)]
pub struct Files {
    pub files: Vec<File>,
    /// The real paths of all that was given.
    pub roots: Vec<PathBuf>,
    pub problems: Vec<Problem>,
    pub too_large: Vec<File>,
}

/// Whether a walk passes over this file or folder.
pub fn is_skipped(name: &[u8]) -> bool {
    name.starts_with(b".") || [&b"node_modules"[..], b"site-packages"].contains(&name)
}

/// It follows no link, and passes over what Git would ignore and over hidden folders.
pub fn walker(folder: &Path) -> WalkBuilder {
    let is_in_repository =
        folder.canonicalize().is_ok_and(|real| real.ancestors().any(|above| above.join(".git").exists()));
    let mut walk = WalkBuilder::new(folder);
    walk.git_global(false)
        .ignore(false)
        .hidden(false)
        .require_git(is_in_repository)
        .parents(is_in_repository);
    walk.filter_entry(|entry| {
        let name = entry.file_name();
        !is_skipped(name.as_encoded_bytes())
            || [CONFIG_FILE, ".helmignore"].iter().any(|known| name == *known)
    });
    walk
}

/// Whether a walk opens this file.
pub fn is_wanted(path: &Path) -> bool {
    Format::of(path).is_some_and(|format| format != Format::Markdown) || kustomize::is_kustomization(path)
}

/// Every field that we read is ASCII, so a stray byte in a comment changes nothing.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

impl Files {
    pub fn from_paths(paths: &[PathBuf], named: Named, selection: &impl Selection) -> Self {
        let mut files = Self::default();
        for path in paths {
            if path == Path::new("-") {
                match File::named(path, "(stdin)".into(), io::stdin()) {
                    Ok(file) => files.files.push(File {
                        mode: Mode { must_parse: named == Named::MustParse, ..file.mode },
                        ..file
                    }),
                    Err(error) => files.fail(&"(stdin)", error.to_string()),
                }
            } else if path.is_dir() {
                files.add_folder(path, selection);
            } else if !selection.excludes(path, path) {
                files.roots.extend(path.canonicalize());
                files.add(path, Some(named));
            }
        }
        files
    }

    /// A link is followed only if it leads out of all that has been walked, so nothing is read twice.
    fn add_folder(&mut self, folder: &Path, selection: &impl Selection) {
        let (mut paths, mut walked) = (BTreeSet::new(), HashSet::<PathBuf>::new());
        let mut starts = VecDeque::from([folder.to_owned()]);
        while let Some(start) = starts.pop_front() {
            let Ok(real) = start.canonicalize() else { continue };
            let is_above = start != folder && folder.canonicalize().is_ok_and(|own| own.starts_with(&real));
            if is_above || real.ancestors().any(|above| walked.contains(above)) {
                continue;
            }
            for entry in walker(&start).build() {
                match entry {
                    Ok(entry) if entry.depth() > 0 && entry.path_is_symlink() => {
                        starts.push_back(entry.into_path())
                    }
                    Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) || real.is_file() => {
                        paths.insert(entry.into_path());
                    }
                    Err(error) if error.is_io() => self.fail(&folder.display(), error.to_string()),
                    _ => {}
                }
            }
            walked.insert(real);
        }
        self.roots.extend(walked);
        paths.extend(selection.tracked(folder));
        for path in paths.iter().filter(|path| is_wanted(path) && !selection.excludes(folder, path)) {
            self.add(path, None);
        }
    }

    /// `named` is `None` for a file that was found in a folder.
    fn add(&mut self, path: &Path, named: Option<Named>) {
        if let Err(error) = self.read(path, named) {
            self.fail(&path.display(), error.to_string());
        }
    }

    fn read(&mut self, path: &Path, named: Option<Named>) -> io::Result<()> {
        let (reader, must_parse) = (fs::File::open(path)?, named == Some(Named::MustParse));
        let on_disk = |file: File| File { is_on_disk: true, mode: Mode { must_parse, ..file.mode }, ..file };
        let file = |text| on_disk(File::new(path, path.display().to_string(), text, named.is_some()));
        if must_parse {
            self.files.push(on_disk(File::named(path, path.display().to_string(), reader)?));
            return Ok(());
        }
        match read_text(reader) {
            Ok(Some(text)) if mentions::may_concern_karpenter(&text) || kustomize::is_kustomization(path) => {
                self.files.push(file(text))
            }
            Err(error) if error.kind() != io::ErrorKind::FileTooLarge => return Err(error),
            Err(_) if any_part_concerns_karpenter(fs::File::open(path)?)? => {
                self.too_large.push(file(String::new()))
            }
            _ => {}
        }
        Ok(())
    }

    fn fail(&mut self, name: &dyn std::fmt::Display, message: String) {
        self.problems.push(Problem { file: name.to_string(), line: None, message });
    }
}
