use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome, print};

const EXAMPLES: &str = "\
Examples:
  source <(karpenter-audit completions bash)
  karpenter-audit completions zsh > \"${fpath[1]}/_karpenter-audit\"";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> anyhow::Result<Outcome> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "karpenter-audit", &mut script);
        print(&String::from_utf8(script)?)?;
        Ok(Outcome::Fine)
    }
}
