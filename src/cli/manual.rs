//! `airlint manual`: the man pages, made from the same text as `--help`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::Cli;

/// Write a man page for each command into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  airlint manual ~/.local/share/man/man1")]
pub struct Args {
    /// It is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Result<()> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let written = fs::create_dir_all(&folder).and_then(|()| write(&program, &folder));
    written.with_context(|| format!("cannot write man pages in {folder:?}"))
}

fn write(command: &Command, folder: &Path) -> io::Result<()> {
    let page = Man::new(command.clone().after_help(None)).source(concat!("airlint ", env!("CARGO_PKG_VERSION")));
    let mut file = File::create(folder.join(page.get_filename()))?;
    page.render(&mut file)?;
    // Left to the generator, the examples would run together as one paragraph.
    if let Some(help) = command.get_after_help().map(ToString::to_string) {
        let lines = help.lines().filter(|line| !line.starts_with("Example"));
        let lines: String =
            lines.map(|line| format!("\\&{}\n", line.trim().replace('\\', "\\e").replace('-', "\\-"))).collect();
        write!(file, ".SH EXAMPLES\n.EX\n{lines}.EE\n")?;
    }
    command.get_subcommands().try_for_each(|command| write(command, folder))
}
