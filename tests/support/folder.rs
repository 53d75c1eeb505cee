//! A folder of files for the binary to work in.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::command::{Ran, run_in};

pub const AT: &str = "2027-01-04T12:00:00Z";

pub struct Folder(pub TempDir);

/// A whole pool with nothing to remark on, and these lines under `budgets:`.
pub fn pool(name: &str, budgets: &str) -> String {
    let budgets: String = budgets.lines().map(|line| format!("      {line}\n")).collect();
    format!(
        "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata:\n  name: {name}\nspec:\n  disruption:\n    \
         consolidationPolicy: WhenEmptyOrUnderutilized\n    consolidateAfter: 1m\n    budgets:\n{budgets}  template:\n    spec:\n      \
         expireAfter: Never\n      nodeClassRef: {{group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}\n      requirements: []\n"
    )
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// At the fixed time `AT`, unless the arguments have their own.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        let at = if arguments.contains(&"--at") { &[][..] } else { &["--at", AT] };
        run_in(self.0.path(), &[arguments, at].concat(), "")
    }
}
