//! Runs tshark and `airlint dissect` over a file, and compares every value both ways.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use airlint::wire::Field;
use serde::Deserialize;

use super::exceptions;
use crate::support::{airlint, output_of};

/// What the exceptions and the radio checks ask about a frame.
const CONTEXT: [&str; 7] = [
    "frame.protocols",
    "_ws.malformed",
    "_ws.malformed.expert",
    "eap.tls.fragment.count",
    "eap.retransmission",
    "wlan_rsna_eapol.extraneous",
    "wlan.fcs.status",
];

const SETTINGS: [&str; 8] = [
    "wlan.enable_decryption:FALSE",
    "wlan.defragment:FALSE",
    "wlan.check_checksum:TRUE",
    "ip.defragment:FALSE",
    "ipv6.defragment:FALSE",
    "ppi.reassemble:FALSE",
    "tcp.desegment_tcp_streams:FALSE",
    "tcp.analyze_sequence_numbers:FALSE",
];

/// Protocols that airlint does not read, and in which tshark reuses the names of other fields or gives up.
const DISABLED: [&str; 2] = ["awdl", "wps"];

/// The fields that the installed tshark knows, and whether each is an integer.
static KNOWN: LazyLock<BTreeMap<&str, bool>> = LazyLock::new(|| {
    let table = output_of(Command::new("tshark").args(["-G", "fields"]));
    let rows = table.lines().map(|row| row.split('\t').skip(2));
    let types: HashMap<_, _> = rows.filter_map(|mut row| row.next().zip(row.next())).collect();
    let (known, unknown): (Vec<_>, _) =
        Field::ALL.iter().map(|field| field.name()).partition(|name| types.contains_key(name));
    eprintln!("not compared, because this tshark does not know them: {}", unknown.join(", "));
    assert!(unknown.len() <= 14, "a name is misspelt, or this tshark is not 4.0");
    known.into_iter().map(|name| (name, types[name].contains("INT"))).collect()
});

pub type Values = BTreeMap<String, Vec<String>>;

/// A line of `airlint dissect --json`.
#[derive(Default, Deserialize)]
pub struct Ours {
    pub frame: usize,
    pub fields: Values,
    #[serde(default)]
    pub faults: Vec<String>,
}

/// One frame as both programs see it.
pub struct Sides {
    pub ours: Ours,
    pub theirs: Values,
}

impl Sides {
    pub fn our(&self, name: &str) -> &[String] {
        self.ours.fields.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn their(&self, name: &str) -> &[String] {
        self.theirs.get(name).map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
pub struct Tally {
    frames: usize,
    values: usize,
    pub agreed: BTreeSet<&'static str>,
    /// How many frames needed each exception.
    excused: BTreeMap<&'static str, usize>,
    /// For each field, how often it differed, and the first case.
    differences: BTreeMap<&'static str, (usize, String)>,
}

impl Tally {
    /// Compares the packets of `file`. `more` gets each frame's index and tshark's values, `extra` among them.
    pub fn compare(
        &mut self,
        file: &Path,
        arguments: &[String],
        extra: &[&str],
        mut more: impl FnMut(&mut Tally, usize, &Sides) -> String,
    ) {
        let names: Vec<&str> = KNOWN.keys().chain(&CONTEXT).chain(extra).copied().collect();
        let mut tshark = Command::new("tshark");
        tshark
            .args(["-n", "-T", "fields", "-E", "aggregator=\x1f", "-r"])
            .arg(file)
            .args(arguments)
            .stderr(Stdio::null());
        for (option, values) in [("-o", &SETTINGS[..]), ("--disable-protocol", &DISABLED), ("-e", &names)] {
            tshark.args(values.iter().flat_map(|value| [option, value]));
        }
        let mut children = [&mut tshark, airlint().args(["dissect", "--json"]).arg(file)]
            .map(|command| command.stdout(Stdio::piped()).spawn().unwrap());
        let [theirs, ours] = children.each_mut().map(lines);
        let mut ours = ours.map(|line| serde_json::from_str::<Ours>(&line).unwrap()).peekable();
        for (index, row) in theirs.enumerate() {
            let ours = ours.next_if(|ours| ours.frame == index + 1).unwrap_or_default();
            let mut sides = Sides { ours, theirs: parse(&names, &row) };
            exceptions::leave_out_tunnel(&mut sides);
            let origin = more(self, index, &sides);
            self.frame(&sides, &origin);
        }
        assert!(ours.next().is_none(), "airlint finds more frames than tshark");
        assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
    }

    fn frame(&mut self, sides: &Sides, origin: &str) {
        self.frames += 1;
        let names: BTreeSet<_> = sides.ours.fields.keys().chain(sides.theirs.keys()).collect();
        let mut excuses = BTreeSet::new();
        for (&name, _) in names.into_iter().filter_map(|name| KNOWN.get_key_value(name.as_str())) {
            let (ours, theirs) = (sides.our(name), sides.their(name));
            if ours == theirs {
                self.values += ours.len();
                self.agreed.insert(name);
            } else if let Some(excuse) = exceptions::excuse(name, sides) {
                excuses.insert(excuse);
            } else {
                self.differ(name, format!("{origin}: airlint {ours:?}, tshark {theirs:?}"));
            }
        }
        for excuse in excuses {
            *self.excused.entry(excuse).or_default() += 1;
        }
    }

    pub fn differ(&mut self, name: &'static str, case: String) {
        self.differences.entry(name).or_insert((0, case)).0 += 1;
    }

    /// The fields that tshark knows and on which the two never agreed.
    pub fn untested(&self) -> Vec<&str> {
        KNOWN.keys().filter(|name| !self.agreed.contains(*name)).copied().collect()
    }

    pub fn has_agreed_on(&self, field: Field) -> bool {
        self.agreed.contains(field.name())
    }

    pub fn assert_agreement(&self) {
        eprintln!(
            "{} packets, {} equal values, frames with an exception: {:#?}",
            self.frames, self.values, self.excused
        );
        let report = self.differences.iter().map(|(name, (count, first))| format!("{name}, {count} times: {first}\n"));
        assert!(self.differences.is_empty() && self.values > 0, "\n{}", report.collect::<String>());
    }
}

fn lines(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).split(b'\n');
    lines.map(|line| String::from_utf8_lossy(&line.unwrap()).into_owned())
}

/// Writes tshark's values as `dissect` does: integers in decimal, and no bytes as an empty string.
fn parse(names: &[&str], row: &str) -> Values {
    let cells = names.iter().zip(row.split('\t')).filter(|(_, cell)| !cell.is_empty());
    let value = |name, value: &str| match value.strip_prefix("0x") {
        Some(hex) if KNOWN.get(name) == Some(&true) => u64::from_str_radix(hex, 16).unwrap().to_string(),
        _ => value.replace("<MISSING>", ""),
    };
    cells.map(|(name, cell)| (name.to_string(), cell.split('\x1f').map(|one| value(name, one)).collect())).collect()
}
