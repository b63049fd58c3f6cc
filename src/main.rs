use std::io::{self, ErrorKind};
use std::process::ExitCode;

use airlint::cli::Cli;
use anstream::eprintln;
use clap::Parser;

fn main() -> ExitCode {
    let Err(error) = Cli::parse().run() else { return ExitCode::SUCCESS };
    // The reader of a pipe, such as `head`, has all that it wants.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("airlint: {error:#}");
    ExitCode::FAILURE
}
