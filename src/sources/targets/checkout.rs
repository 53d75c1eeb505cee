//! The files of one side, on disk or in a Git revision. Every path counts from the root, and none leads out of it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use itertools::Itertools;

use super::git::{self, Entry, Listing, Objects};
use crate::sources::manifests::files::{self, is_skipped};
use crate::sources::manifests::kustomize::cleaned;
use crate::sources::manifests::{File, shared_depth};

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;
/// Links to folders of links can lead to one folder by very many ways.
pub const MOST_WAYS: usize = 256;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unreachable {
    #[error("does not exist")]
    Missing,
    #[error("leads to {}, which is outside the repository", .0.display())]
    Outside(PathBuf),
    #[error("is in a Git submodule, at its commit {0}")]
    Submodule(String),
    #[error("is reached through more than {MOST_WAYS} links")]
    TooManyWays,
}

enum Node {
    File,
    Folder,
    Link(PathBuf),
    Submodule(String),
}

/// A file as a walk finds it. Through a link, it has another real path.
#[derive(Clone, Debug)]
pub struct Listed {
    pub path: PathBuf,
    pub real: Result<PathBuf, Unreachable>,
}

pub struct Checkout {
    /// The repository's root. Outside Git, the working directory if that holds the scope, and else the scope.
    root: PathBuf,
    /// The file or folder that was given.
    pub scope: PathBuf,
    /// That as it was typed.
    given: PathBuf,
    revision: Option<String>,
    /// `None` outside Git.
    listing: Option<Listing>,
    objects: RefCell<Option<Objects>>,
    digests: RefCell<HashMap<PathBuf, u64>>,
}

pub fn digest_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The way from one folder to a path, where neither has `..` in it.
pub fn relative(path: &Path, from: &Path) -> PathBuf {
    let shared = shared_depth(path, from);
    from.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

impl Checkout {
    fn new(root: &Path, real: &Path, given: &Path) -> Self {
        let (scope, (objects, digests)) = (relative(real, root), Default::default());
        Self {
            root: root.into(),
            scope,
            given: given.into(),
            revision: None,
            listing: None,
            objects,
            digests,
        }
    }

    /// Without asking Git which files count.
    pub fn unlisted(given: &Path) -> io::Result<Self> {
        let (real, here) = (given.canonicalize()?, env::current_dir()?);
        let own = if real.is_dir() { &real } else { parent(&real) };
        let root = git::root_of(&real).unwrap_or(if real.starts_with(&here) { &here } else { own });
        Ok(Self::new(root, &real, given))
    }

    /// In Git it has the tracked files, and the others that are neither ignored nor in a hidden folder.
    pub fn on_disk(given: &Path) -> io::Result<Self> {
        let mut checkout = Self::unlisted(given)?;
        let (root, scope) = (&checkout.root, &checkout.scope);
        if git::root_of(root).is_some()
            && let (Ok(mut listing), Ok(untracked)) = (git::tracked(root), git::untracked(root))
        {
            let counts = |path: &PathBuf| {
                let mut folders = parent(path).iter().skip(shared_depth(path, scope));
                !folders.any(|name| is_skipped(name.as_encoded_bytes()))
            };
            listing.extend(untracked.into_iter().filter(counts).map(|path| (path, Entry::OnDisk)));
            // Someone who names an ignored folder means its files.
            let has_any = below(&listing, scope).next().is_some();
            checkout.listing = has_any.then_some(listing);
        }
        Ok(checkout)
    }

    pub fn in_revision(name: &str, given: &Path) -> anyhow::Result<Self> {
        let here = env::current_dir()?;
        let root = git::root_of(&here).context("the working directory is not in a Git repository")?;
        let real = cleaned(&here.join(given));
        anyhow::ensure!(real.starts_with(root), "{} is outside the repository", given.display());
        let listing = Some(git::of_revision(root, name)?);
        let mut checkout =
            Self { revision: Some(name.into()), listing, ..Self::new(root, &real, &relative(&real, &here)) };
        checkout.scope = checkout.resolve(&checkout.scope).unwrap_or(checkout.scope.clone());
        Ok(checkout)
    }

    /// Whether a path on disk is in the repository of the working directory.
    pub fn is_in_own_repository(given: &Path) -> bool {
        let root = |path: &Path| Some(git::root_of(&path.canonicalize().ok()?)?.to_owned());
        root(given).is_some_and(|own| Some(own) == root(Path::new(".")))
    }

    /// The path as the person would type it.
    pub fn typed(&self, path: &Path) -> PathBuf {
        match relative(path, &self.scope) {
            below if below.as_os_str().is_empty() => self.given.clone(),
            beside if beside.starts_with("..") => cleaned(&self.given.join(beside)),
            below => self.given.join(below),
        }
    }

    pub fn shown(&self, path: &Path) -> String {
        let revision = self.revision.as_ref().map(|name| format!("git:{name}:")).unwrap_or_default();
        format!("{revision}{}", self.typed(path).display())
    }

    /// The path from the scope, which is the same on both sides.
    pub fn name(&self, path: &Path) -> String {
        Some(relative(path, &self.scope).display().to_string())
            .filter(|name| !name.is_empty())
            .unwrap_or(".".into())
    }

    fn node(&self, path: &Path) -> Option<Node> {
        let on_disk = || {
            let (path, kind) =
                (self.root.join(path), self.root.join(path).symlink_metadata().ok()?.file_type());
            match kind.is_symlink() {
                true => path.read_link().ok().map(Node::Link),
                false if kind.is_dir() => Some(Node::Folder),
                false => kind.is_file().then_some(Node::File),
            }
        };
        let Some(listing) = &self.listing else { return on_disk() };
        match listing.get(path) {
            None => below(listing, path).next().map(|_| Node::Folder),
            Some(Entry::OnDisk) => on_disk(),
            Some(Entry::File { .. }) => Some(Node::File),
            Some(Entry::Link(_)) => Some(Node::Link(self.text(path).ok()??.into())),
            Some(Entry::Submodule(commit)) => Some(Node::Submodule(commit.clone())),
        }
    }

    /// The real path, with every link followed.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, Unreachable> {
        let (mut real, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
        loop {
            if rest.is_absolute() {
                let inside = rest.strip_prefix(&self.root).map_err(|_| Unreachable::Outside(rest.clone()))?;
                (real, rest) = (PathBuf::new(), inside.into());
            }
            let mut parts = rest.components();
            let (first, after) = (parts.next(), parts.as_path().to_owned());
            rest = match first {
                None => return Ok(real),
                Some(Component::ParentDir) if !real.pop() => cleaned(&parent(&self.root).join(after)),
                Some(Component::Normal(name)) => match self.node(&real.join(name)) {
                    None => return Err(Unreachable::Missing),
                    Some(Node::Submodule(commit)) => return Err(Unreachable::Submodule(commit)),
                    Some(Node::Link(_)) if links == MOST_LINKS => return Err(Unreachable::Missing),
                    Some(Node::Link(target)) => {
                        links += 1;
                        target.join(after)
                    }
                    Some(Node::File | Node::Folder) => {
                        real.push(name);
                        after
                    }
                },
                Some(_) => after,
            };
        }
    }

    pub fn is_folder(&self, real: &Path) -> bool {
        real.as_os_str().is_empty() || matches!(self.node(real), Some(Node::Folder))
    }

    /// The real path of a file that is there.
    pub fn file(&self, path: &Path) -> Option<PathBuf> {
        self.resolve(path).ok().filter(|real| !self.is_folder(real))
    }

    /// Every file below a real folder, in order. A link counts for the folder that holds it.
    pub fn walk(&self, folder: &Path) -> Vec<Listed> {
        let (mut found, mut ways) = (Vec::new(), HashMap::<PathBuf, usize>::new());
        // Each has its path, its real path, and the links that led to it.
        let mut folders = vec![(folder.to_owned(), folder.to_owned(), Vec::new())];
        while let Some((path, real, links)) = folders.pop() {
            for (entry, is_plain) in self.entries(&real) {
                let path = path.join(relative(&entry, &real));
                match if is_plain { Ok(entry.clone()) } else { self.resolve(&entry) } {
                    Err(Unreachable::Missing) => {}
                    Ok(target) if !is_plain && self.is_folder(&target) => {
                        let (links, ways) =
                            ([&links[..], &[entry]].concat(), ways.entry(target.clone()).or_default());
                        *ways += 1;
                        match *ways {
                            _ if links.iter().any(|link| link.starts_with(&target)) => {}
                            ..=MOST_WAYS => folders.push((path, target, links)),
                            _ => found.push(Listed { path, real: Err(Unreachable::TooManyWays) }),
                        }
                    }
                    real => found.push(Listed { path, real }),
                }
            }
        }
        found.sort_by(|one, other| one.path.cmp(&other.path));
        found
    }

    /// All but the folders below a real folder, and whether each is a plain file.
    fn entries(&self, folder: &Path) -> Vec<(PathBuf, bool)> {
        match &self.listing {
            Some(listing) => below(listing, folder)
                .map(|path| (path.clone(), matches!(self.node(path), Some(Node::File))))
                .collect(),
            None => {
                let entries = files::walker(&self.root.join(folder)).build().flatten();
                let kinds = entries
                    .filter_map(|entry| Some((relative(entry.path(), &self.root), entry.file_type()?)));
                kinds.filter(|(_, kind)| !kind.is_dir()).map(|(path, kind)| (path, kind.is_file())).collect()
            }
        }
    }

    /// The files below the scope that Git has, as the person would type them.
    pub fn listed_on_disk(&self) -> Vec<PathBuf> {
        let all = self.listing.iter().flat_map(|listing| below(listing, &self.scope));
        all.map(|path| self.typed(path))
            .filter(|path| path.symlink_metadata().is_ok_and(|own| own.is_file()))
            .collect()
    }

    pub fn read<T>(&self, real: &Path, take: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        match self.listing.as_ref().and_then(|listing| listing.get(real)) {
            Some(Entry::File { id, .. } | Entry::Link(id)) => match &mut *self.objects.borrow_mut() {
                Some(objects) => objects.read(id, take),
                closed => closed.insert(Objects::open(&self.root)?).read(id, take),
            },
            _ => take(&mut fs::File::open(self.root.join(real))?),
        }
    }

    pub fn bytes(&self, real: &Path) -> io::Result<Vec<u8>> {
        let bytes = self.read(real, |reader| files::read_bytes(reader))?;
        self.digests.borrow_mut().insert(real.into(), digest_of(&bytes));
        Ok(bytes)
    }

    /// `None` if it is not text.
    pub fn text(&self, real: &Path) -> io::Result<Option<String>> {
        files::read_text(&self.bytes(real)?[..])
    }

    /// Empty if it cannot be read as text.
    pub fn any_text(&self, real: &Path) -> String {
        self.text(real).ok().flatten().unwrap_or_default()
    }

    /// `path` is where a walk found it.
    pub fn manifest_file(&self, path: &Path, text: String) -> File {
        File::new(&self.typed(path), self.shown(path), text, false)
    }

    /// Equal for equal bytes.
    pub fn digest(&self, real: &Path) -> u64 {
        if let Some(known) = self.digests.borrow().get(real) {
            return *known;
        }
        let in_parts = |reader: &mut dyn Read| {
            let mut digests = Vec::new();
            loop {
                let mut part = Vec::new();
                if reader.take(1 << 20).read_to_end(&mut part)? == 0 {
                    return Ok(digest_of(digests));
                }
                digests.push(digest_of(part));
            }
        };
        let digest =
            self.bytes(real).map(digest_of).or_else(|_| self.read(real, in_parts)).unwrap_or_default();
        self.digests.borrow_mut().insert(real.into(), digest);
        digest
    }

    /// Where something is in the working tree, tracked or not, unless a link leads there.
    pub fn in_working_tree(&self, path: &Path) -> Option<PathBuf> {
        Some(self.root.join(path)).filter(|path| path.canonicalize().is_ok_and(|real| real == *path))
    }

    /// The folder in which a command finds this side's files. A revision is written out into `spare` first.
    pub fn as_folder(&self, spare: &Path) -> io::Result<PathBuf> {
        let (Some(_), Some(listing)) = (&self.revision, &self.listing) else {
            return Ok(self.root.join(&self.scope));
        };
        // Links come last, so that nothing is written through one.
        for (path, entry) in listing.iter().sorted_by_key(|(_, entry)| matches!(entry, Entry::Link(_))) {
            let copy = spare.join(path);
            if copy.ancestors().take_while(|above| *above != spare).any(Path::is_symlink) {
                continue;
            }
            fs::create_dir_all(parent(&copy))?;
            match (entry, self.node(path)) {
                (Entry::File { is_executable, .. }, _) => {
                    self.read(path, |reader| io::copy(reader, &mut fs::File::create(&copy)?))?;
                    #[cfg(unix)]
                    if *is_executable {
                        fs::set_permissions(&copy, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
                    }
                }
                #[cfg(unix)]
                (_, Some(Node::Link(target))) => std::os::unix::fs::symlink(target, &copy)?,
                _ => {}
            }
        }
        Ok(spare.join(&self.scope))
    }
}

/// Paths sort by their names, so those below a folder follow it without a break.
fn below<'a>(listing: &'a Listing, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
    listing.range(folder.to_owned()..).map(|(path, _)| path).take_while(move |path| path.starts_with(folder))
}
