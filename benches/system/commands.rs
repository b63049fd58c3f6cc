//! Each command on a small input, a usual one and one ten times that. None should grow faster than its input.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use airlint::bench::{Air, Figure};
use airlint::capture::capture_files;
use anyhow::{Context, Result, ensure};

use crate::fastest;
use crate::harness::Site;
use crate::support::shared_captures;

/// In tenths of the usual input.
const SIZES: [usize; 3] = [1, 10, 100];
const USUAL_FRAMES: usize = 30_000;
/// Of one station that joins over and over.
const USUAL_JOIN_FRAMES: usize = 2000;
/// For ten times the input, with room for caches and noise. Quadratic work costs a hundred.
const GROWTH: f64 = 15.0;

pub fn growth() -> Result<()> {
    let Some(captures) = shared_captures() else { return Ok(()) };
    let (air, corpus) =
        (Air::read(&[captures.join("air")], 10 * USUAL_FRAMES)?, capture_files(&[captures.join("train")])?);
    let labels = fs::read_to_string(captures.join("lab/labels.tsv"))?;
    let (header, rows) = labels.split_once('\n').context("the labels are empty")?;
    let [recording, station, ..] = rows.split('\t').collect::<Vec<_>>()[..] else {
        anyhow::bail!("no link is labelled")
    };
    let joins = Air::read(&[captures.join("lab").join(recording)], USUAL_JOIN_FRAMES)?;

    let mut sites = Vec::new();
    for tenths in SIZES {
        let site = Site::new();
        air.write(USUAL_FRAMES * tenths / 10, &site.path("air.pcapng"))?;
        joins.write(USUAL_JOIN_FRAMES * tenths / 10, &site.path("joins.pcapng"))?;
        for (copy, file) in copies(&corpus, tenths) {
            place(file, site.path(&format!("corpus/{copy}")).join(file.strip_prefix(&captures)?))?;
        }
        let mut table = format!("{header}\n");
        for (copy, row) in copies(&Vec::from_iter(rows.lines()), tenths) {
            let file = row.split('\t').next().unwrap_or_default();
            place(&captures.join("lab").join(file), site.path(&format!("lab/{copy}/{file}")))?;
            table += &format!("lab/{copy}/{row}\n");
        }
        site.write("labels.tsv", table);
        sites.push(site);
    }

    for (command, usual) in [
        ("dissect air.pcapng --json".to_owned(), format!("{USUAL_FRAMES} frames")),
        (format!("explain joins.pcapng --station {station}"), format!("{USUAL_JOIN_FRAMES} frames")),
        ("eval labels.tsv".into(), format!("{} links", rows.lines().count())),
        ("curate corpus --out out".into(), format!("{} captures", corpus.len())),
        ("train corpus --preset tiny --steps 20 --out model".into(), format!("{} captures", corpus.len())),
    ] {
        let times: Vec<_> = sites.iter().map(|site| fastest(0.5, || run(site, &command))).collect::<Result<_>>()?;
        let case = format!("{command}: {times:.2?} s for a tenth of {usual}, for that, and for ten times that");
        println!("{}", Figure::new(case, times[2] / times[1], "times as long").at_most(GROWTH));
    }
    Ok(())
}

/// Every tenth item, or that many tenths of all of them, each with the number of its copy.
fn copies<T>(items: &[T], tenths: usize) -> impl Iterator<Item = (usize, &T)> {
    (0..tenths.div_ceil(10))
        .flat_map(move |copy| items.iter().step_by(10usize.div_ceil(tenths)).map(move |it| (copy, it)))
}

fn place(from: &Path, to: PathBuf) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file has a folder")?)?;
    Ok(fs::copy(from, to).map(drop)?)
}

fn run(site: &Site, command: &str) -> Result<()> {
    fs::remove_dir_all(site.path("out")).ok();
    let output = site.airlint(command).stdout(Stdio::null()).output()?;
    ensure!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
