//! Which files are read. One that is named always is; one that a folder holds, only if it concerns Karpenter.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::WalkBuilder;

use super::formats::{Format, Mode};
use super::{Problem, kustomize, mentions};
use crate::core::source::Source;

const MAX_FILE_MIB: u64 = 32;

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
    /// Below the folder that was given; empty for a file that was named.
    pub relative: String,
    pub source: Rc<Source>,
    pub is_named: bool,
    pub mode: Mode,
    pub is_on_disk: bool,
}

#[derive(Default)]
pub struct Files {
    pub files: Vec<File>,
    /// The real paths of all that was given; `None` if the files are not on disk.
    pub roots: Option<Vec<PathBuf>>,
    pub problems: Vec<Problem>,
    pub too_large: Vec<File>,
}

/// Whether a walk passes over this file or folder.
pub fn is_skipped(name: &[u8]) -> bool {
    name.starts_with(b".") || [&b"node_modules"[..], b"site-packages"].contains(&name)
}

/// Whether a walk opens this file.
pub fn is_wanted(path: &Path) -> bool {
    Format::of(path).is_some_and(|format| format != Format::Markdown) || kustomize::is_kustomization(path)
}

/// Every field that we read is ASCII, so a stray byte in a comment changes nothing.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Where a file is, and how it was found.
pub struct Location<'a> {
    pub path: &'a Path,
    /// As it is shown.
    pub name: &'a dyn std::fmt::Display,
    /// The folder that was given, if it was not itself named.
    pub folder: Option<&'a Path>,
    pub must_parse: bool,
}

impl Files {
    pub fn from_paths(paths: &[PathBuf], named: Named) -> Self {
        let mut files = Self { roots: Some(Vec::new()), ..Self::default() };
        let (mut buffer, must_parse) = (Vec::new(), named == Named::MustParse);
        for path in paths {
            if path == Path::new("-") {
                files.add(
                    Location { path, name: &"(stdin)", folder: None, must_parse },
                    Ok(io::stdin()),
                    &mut buffer,
                );
            } else if path.is_dir() {
                files.add_folder(path, &mut buffer);
            } else {
                files.roots.iter_mut().for_each(|roots| roots.extend(path.canonicalize()));
                files.add(
                    Location { path, name: &path.display(), folder: None, must_parse },
                    fs::File::open(path),
                    &mut buffer,
                );
            }
        }
        files
    }

    /// A link is followed only if it leads out of all that has been walked, so nothing is read twice.
    fn add_folder(&mut self, folder: &Path, buffer: &mut Vec<u8>) {
        let (first, mut walked) = (self.files.len(), HashSet::<PathBuf>::new());
        let mut starts = VecDeque::from([folder.to_owned()]);
        while let Some(start) = starts.pop_front() {
            let Ok(real) = start.canonicalize() else { continue };
            let is_above = start != folder && folder.canonicalize().is_ok_and(|own| own.starts_with(&real));
            if is_above || real.ancestors().any(|above| walked.contains(above)) {
                continue;
            }
            let is_in_repository = real.ancestors().any(|above| above.join(".git").exists());
            let mut walk = WalkBuilder::new(&start);
            walk.git_global(false).ignore(false).require_git(is_in_repository).parents(is_in_repository);
            walk.filter_entry(|entry| !is_skipped(entry.file_name().as_encoded_bytes()));
            for entry in walk.build() {
                match entry {
                    Ok(entry) if entry.depth() > 0 && entry.path_is_symlink() => {
                        starts.push_back(entry.into_path())
                    }
                    Ok(entry)
                        if is_wanted(entry.path())
                            && (entry.file_type().is_some_and(|kind| kind.is_file()) || real.is_file()) =>
                    {
                        let path = entry.path();
                        let location =
                            Location { path, name: &path.display(), folder: Some(folder), must_parse: false };
                        self.add(location, fs::File::open(path), buffer)
                    }
                    Err(error) if error.is_io() => self.fail(&folder.display(), error.to_string()),
                    _ => {}
                }
            }
            walked.insert(real);
        }
        self.roots.iter_mut().for_each(|roots| roots.extend(walked.drain()));
        self.files[first..].sort_by(|one, other| one.path.cmp(&other.path));
    }

    pub fn add(&mut self, location: Location, reader: io::Result<impl Read>, buffer: &mut Vec<u8>) {
        if let Err(error) = reader.and_then(|reader| self.read(&location, reader, buffer)) {
            self.fail(location.name, error.to_string());
        }
    }

    fn read(&mut self, location: &Location, mut reader: impl Read, buffer: &mut Vec<u8>) -> io::Result<()> {
        let limit = MAX_FILE_MIB << 20;
        let mut next = |buffer: &mut Vec<u8>| {
            buffer.clear();
            reader.by_ref().take(limit + 1).read_to_end(buffer).map(|size| size as u64 > limit)
        };
        if next(buffer)? {
            if location.must_parse {
                return Err(io::Error::other(too_large()));
            }
            while !buffer.is_empty() && !mentions::concerns_karpenter(&decode(buffer)) {
                next(buffer)?;
            }
            self.too_large.extend((!buffer.is_empty()).then(|| self.file(location, String::new())));
            return Ok(());
        }
        let text = decode(buffer);
        if location.must_parse
            || mentions::may_concern_karpenter(&text)
            || kustomize::is_kustomization(location.path)
        {
            match text.contains('\0') {
                true if location.must_parse => {
                    return Err(io::Error::other("it is not text; save it as UTF-8"));
                }
                true => {}
                false => self.files.push(self.file(location, text.into_owned())),
            }
        }
        Ok(())
    }

    fn file(&self, location: &Location, text: String) -> File {
        let relative = location.folder.and_then(|folder| location.path.strip_prefix(folder).ok());
        let is_values =
            location.path.file_name().is_some_and(|name| name.to_string_lossy().contains("values"));
        let is_manifest = location
            .path
            .extension()
            .is_none_or(|own| ["yaml", "yml", "json"].iter().any(|known| own.eq_ignore_ascii_case(known)));
        File {
            path: location.path.into(),
            relative: relative.map(|path| path.display().to_string()).unwrap_or_default(),
            source: Source::new(location.name.to_string(), text),
            is_named: location.folder.is_none(),
            mode: Mode {
                is_pasted: location.folder.is_none() && !is_values,
                must_parse: location.must_parse,
                is_manifest,
                ..Mode::FOUND
            },
            is_on_disk: self.roots.is_some() && location.path != Path::new("-"),
        }
    }

    fn fail(&mut self, name: &dyn std::fmt::Display, message: String) {
        self.problems.push(Problem { file: name.to_string(), line: None, message });
    }
}
