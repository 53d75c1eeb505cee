//! The ledger in its folder: whether it is sound, who may write it, and who may read it.

use std::fmt;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, ffi};

use super::entry::Entry;
use super::store::{Result, Store, StoreError};
use super::{Health, schema};

/// The system takes it back when the process ends, however that happens.
pub struct Lock {
    _held: File,
}

pub struct LedgerFile {
    pub path: PathBuf,
    pub health: Health,
    /// All of it has been checked once.
    is_sound: bool,
}

impl fmt::Display for LedgerFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.path.display().fmt(formatter)
    }
}

impl LedgerFile {
    pub fn new(path: PathBuf, health: Health) -> Self {
        Self { path, health, is_sound: false }
    }

    /// An error unless it is a sound ledger, or there is none yet.
    pub fn check(&mut self) -> Result<()> {
        if !self.path.try_exists()? {
            return Ok(());
        }
        let mut store = self.open(OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        if let Err(rusqlite::Error::SqliteFailure(error, _)) = store.0.execute_batch("PRAGMA schema_version")
            && error.extended_code.get() == ffi::SQLITE_READONLY_ROLLBACK
        {
            // A kill left a transaction half-written. Nobody can read the file until SQLite has undone that.
            store = self.open(OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        }
        if schema::version(&store.0, "main")? > 0 && !self.is_sound {
            let result: String = store.0.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            if result != "ok" {
                return Err(StoreError::Corrupt(result));
            }
            self.is_sound = true;
        }
        Ok(())
    }

    /// What the file would hold with these entries. `is_ours` says that this run has taken it over.
    pub fn view(&self, is_ours: bool, entries: &[&Entry]) -> Result<Store> {
        let mut view = Store::in_memory()?;
        view.report_progress(&self.health, None)?;
        if self.path.try_exists()? {
            view.lay_over(&self.path, is_ours, entries)?;
        } else if is_ours {
            return Err(StoreError::Moved);
        } else {
            view.write(entries.iter().copied())?;
        }
        Ok(view)
    }

    /// Makes the folder if there is none, and otherwise leaves no trace.
    pub fn check_writable(&self) -> Result<()> {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(self.folder())?;
        // The journal needs the folder. The error would name another temporary file each time.
        tempfile::tempfile_in(self.folder()).map_err(|error| io::Error::from(error.kind()))?;
        match OpenOptions::new().write(true).open(&self.path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub fn check_unlocked(&self) -> Result<()> {
        match File::open(self.lock_path()).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => Err(StoreError::InUse),
            _ => Ok(()),
        }
    }

    pub fn lock(&self) -> Result<Lock> {
        let file = create_private(&self.lock_path())?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(StoreError::InUse),
            Err(TryLockError::Error(error)) => tracing::warn!(
                "cannot lock the ledger {self}: {error}. Make sure that no other exporter uses its folder"
            ),
        }
        // Kubernetes' `fsGroup` lets the group in again at each mount. A new journal gets the ledger's mode.
        for path in [self.path.clone(), self.path.with_extension("sqlite-journal"), self.lock_path()] {
            if let Err(error) = make_private(&path)
                && error.kind() != ErrorKind::NotFound
            {
                tracing::warn!("cannot make {} readable by its owner alone: {error}", path.display());
            }
        }
        Ok(Lock { _held: file })
    }

    /// SQLite's default journal needs no shared memory, so this works on a network volume too.
    pub fn open_to_write(&self) -> Result<Store> {
        create_private(&self.path)?;
        self.open(OpenFlags::SQLITE_OPEN_READ_WRITE)
    }

    fn open(&self, flags: OpenFlags) -> Result<Store> {
        let mut store = Store::new(Connection::open_with_flags(&self.path, flags)?)?;
        store.report_progress(&self.health, None)?;
        Ok(store)
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// On some systems, a lock on the ledger itself would be in the way of SQLite's own.
    fn lock_path(&self) -> PathBuf {
        self.path.with_extension("lock")
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

#[cfg(unix)]
fn make_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    if fs::metadata(path)?.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
    }
    Ok(())
}

/// Elsewhere, a file has the access rules of its folder.
#[cfg(not(unix))]
fn make_private(path: &Path) -> io::Result<()> {
    fs::metadata(path).map(drop)
}
