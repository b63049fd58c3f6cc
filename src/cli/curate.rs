//! `airlint curate`: a varied corpus from a pile of captures.

use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anstream::eprintln;
use anyhow::{Context, Result, ensure};

use super::progress;
use crate::capture::capture_files;
use crate::train::curate::{Curation, folder};

/// Pick a varied corpus for `train` from a pile of captures
///
/// Clusters the captures by what they would teach, keeps the most typical of each cluster and then those that add
/// most, and thins beacons to under 5% of the frames. The copies have their secrets replaced and their payloads cut.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  airlint curate captures/ --out corpus/ --keep 500\n  \
                        airlint train corpus/ --out own.safetensors")]
pub struct Args {
    /// pcap or pcapng files (gzipped or not), or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A new or empty folder for the corpus
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many captures to keep [default: a third]
    #[arg(long, value_name = "N")]
    keep: Option<NonZeroUsize>,
}

pub fn run(Args { files, out, keep }: Args) -> Result<()> {
    let (captures, failure) = (capture_files(&files)?, || format!("cannot write the corpus {out:?}"));
    // The corpus is written aside and then moved into place, so that a failure leaves no half of one.
    let prepare = || {
        fs::create_dir_all(&out)?;
        ensure!(out.read_dir()?.next().is_none(), "it is not empty; name a new folder");
        Ok(tempfile::tempdir_in(&out)?)
    };
    let draft = prepare().with_context(failure)?;
    let curation = progress::show("reading", Some(captures.len()), |reading| {
        Curation::new(&captures, keep.map(usize::from), || reading.advance())
    })?;
    let publish = || {
        folder::write(&curation, draft.path())?;
        for file in draft.path().read_dir()?.collect::<Result<Vec<_>, _>>()? {
            fs::rename(file.path(), out.join(file.file_name()))?;
        }
        anyhow::Ok(())
    };
    publish().with_context(failure)?;
    std::io::stdout().write_all(folder::text(&curation).as_bytes())?;
    eprintln!("wrote {out:?}; {} there gives the reason for each capture", folder::MANIFEST);
    Ok(())
}
