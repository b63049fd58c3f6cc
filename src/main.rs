use std::io::{self, ErrorKind};
use std::process::ExitCode;

use airlint::cli::Cli;
use anstream::eprintln;

fn main() -> ExitCode {
    let Err(error) = Cli::from_arguments().run() else { return ExitCode::SUCCESS };
    // The reader of standard output, such as `head`, has all that it wants. An error of any other pipe names it.
    let is_bare = error.chain().count() == 1;
    if is_bare && error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("airlint: {error:#}");
    ExitCode::FAILURE
}
