//! Sources of packets.

mod formats;
mod live;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use airlint::capture::{self, FileSource, Next, Packet, Record, Source, Timestamp};
use airlint::wire::build::RADIOTAP;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::dissect::samples::PAIR;
use crate::support::wrappers;
use crate::support::{airlint, has_tool, output_of, pcapng, shared_captures};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owned {
    pub number: u64,
    pub time: Timestamp,
    pub link_type: u32,
    pub data: Vec<u8>,
    pub wire_len: usize,
}

pub fn read_all(mut source: FileSource) -> anyhow::Result<Vec<Owned>> {
    drain(&mut source)
}

fn drain(source: &mut impl Source) -> anyhow::Result<Vec<Owned>> {
    let mut packets = Vec::new();
    while let Next::Packet(Packet { number, time, link_type, data, wire_len }) = source.next()? {
        packets.push(Owned { number, time, link_type, data: data.to_vec(), wire_len });
    }
    Ok(packets)
}

fn open(bytes: &[u8]) -> anyhow::Result<FileSource> {
    capture::open_reader("test", io::Cursor::new(bytes.to_vec()))
}

fn read(bytes: &[u8]) -> anyhow::Result<Vec<Owned>> {
    read_all(open(bytes)?)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn join() -> Vec<Vec<u8>> {
    [PAIR.up().auth(0, 1, 0), PAIR.up().null(), PAIR.down().auth(0, 2, 17)].map(|frame| frame.radiotap()).into()
}

#[test]
fn reads_every_public_capture_as_capinfos_does() {
    let Some(folder) = shared_captures().filter(|_| has_tool("capinfos")) else { return };
    let files = capture::capture_files(&[folder]).unwrap();
    // capinfos fails on a file that is cut off, but still describes it.
    let output =
        Command::new("capinfos").args(["-T", "-r", "-M", "-c", "-d", "-a", "-e", "-S"]).args(&files).output().unwrap();
    let table = String::from_utf8(output.stdout).unwrap();
    assert_eq!(table.lines().count(), files.len());
    for (file, row) in files.iter().zip(table.lines()) {
        let packets = read_all(capture::open_file(file).unwrap()).unwrap();
        let times = || packets.iter().map(|packet| packet.time.0);
        let bytes = packets.iter().map(|packet| packet.wire_len as i64).sum();
        let ours = [packets.len() as i64, bytes, times().min().unwrap_or(0), times().max().unwrap_or(0)];
        let number = |cell: &str| match cell.split_once('.') {
            Some((seconds, fraction)) => format!("{seconds}{fraction:0<9}").parse().unwrap(),
            None => cell.parse().unwrap_or(0),
        };
        assert_eq!(ours[..], row.split('\t').skip(1).map(number).collect::<Vec<i64>>(), "{row}");
    }
}

#[test]
fn wireshark_reads_what_is_written() {
    let packet = &join()[0];
    let record =
        Record { time: Timestamp(1_800_000_000_123_456_789), data: packet, wire_len: 99, comment: Some("here") };
    let file = tempfile::NamedTempFile::new().unwrap();
    capture::write_pcapng(&file, RADIOTAP, [record]).unwrap();
    let expected = Owned { number: 1, time: record.time, link_type: RADIOTAP, data: packet.clone(), wire_len: 99 };
    assert_eq!(read_all(capture::open_file(file.path()).unwrap()).unwrap(), [expected]);
    if has_tool("tshark") {
        let fields = ["-T", "fields", "-e", "frame.time_epoch", "-e", "frame.len", "-e", "frame.comment", "-r"];
        assert_eq!(output_of(Command::new("tshark").args(fields).arg(file.path())), "1800000000.123456789\t99\there\n");
    }
}

#[test]
fn a_packet_leaves_a_pipe_as_soon_as_it_has_arrived() {
    for compressed in [false, true] {
        let (reader, writer) = io::pipe().unwrap();
        let mut writer: Box<dyn Write> =
            if compressed { Box::new(GzEncoder::new(writer, Compression::fast())) } else { Box::new(writer) };
        let mut send = |bytes: &[u8]| writer.write_all(bytes).and_then(|()| writer.flush()).unwrap();
        let packets = join();
        let file_of = |count| pcapng(RADIOTAP, &packets[..count]);
        send(&file_of(0));
        let mut source = capture::open_reader("pipe", reader).unwrap();
        for (index, sent) in packets.iter().enumerate() {
            send(&file_of(index + 1)[file_of(index).len()..]);
            assert!(matches!(source.next().unwrap(), Next::Packet(packet) if packet.data == sent));
        }
        drop(writer);
        assert_eq!(source.next().unwrap(), Next::End);
    }
}

#[test]
fn reading_allocates_nothing_for_a_packet() {
    let mut source = open(&pcapng(RADIOTAP, &vec![join().remove(0); 5000])).unwrap();
    source.next().unwrap();
    let allocations = allocation_counter::measure(|| while source.next().unwrap() != Next::End {});
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn a_filter_keeps_the_numbers_of_the_packets() {
    let file = pcapng(RADIOTAP, &join());
    let packets = read_all(open(&file).unwrap().with_filter("type mgt")).unwrap();
    assert_eq!(packets.iter().map(|packet| packet.number).collect::<Vec<_>>(), [1, 3]);
    let error = read_all(open(&file).unwrap().with_filter("type nonsense")).unwrap_err().to_string();
    assert!(error.contains("\"type nonsense\" does not compile"), "{error}");
}

#[test]
fn a_filter_sees_the_length_on_the_wire() {
    let (packet, mut file) = (&join()[0], Vec::new());
    let records = [0, 900].map(|wire_len| Record { wire_len, ..Record::new(Timestamp(0), packet) });
    capture::write_pcapng(&mut file, RADIOTAP, records).unwrap();
    for (filter, number) in [("greater 500", 2), ("less 500", 1), ("type mgt and len==900", 2)] {
        let packets = read_all(open(&file).unwrap().with_filter(filter)).unwrap();
        assert_eq!(Vec::from_iter(packets.iter().map(|packet| packet.number)), [number], "{filter}");
    }
}

#[test]
fn a_filter_for_frames_passes_over_a_wired_interface_unless_that_carries_frames() {
    let beside = |packet| open(&[pcapng(1, &[packet]), pcapng(RADIOTAP, &join())].concat()).unwrap();
    assert_eq!(read_all(beside(wrappers::udp(53, &[0; 30])).with_filter("type mgt")).unwrap().len(), 2);
    let exported = wrappers::udp(37008, &[&[1, 0, 0, 18, 1], &PAIR.up().auth(0, 1, 0).0[..]].concat());
    assert!(read_all(beside(exported).with_filter("type mgt")).unwrap_err().to_string().contains("does not compile"));
}

#[test]
fn what_is_no_capture_of_wifi_gets_an_error_with_advice() {
    let wired = pcapng(1, &[wrappers::udp(53, &[0; 30])]);
    let cases: [(&[u8], &str); 10] = [
        (b"", "is empty"),
        (&gzip(b""), "is empty"),
        (b"No. Time Source\n1 0.0 a\n", "is text, not a pcap or pcapng capture. Save"),
        (b"PK\x03\x04\x14\0", "`unzip`"),
        (b"\x28\xb5\x2f\xfd\0", "`zstdcat"),
        (b"\x7fver\0\0\0\0", "Omnipeek file, not a pcap or pcapng capture. Convert it with `editcap"),
        (b"\x01\x02\x03\x04\x05", "unknown format"),
        (&wired[..20], "ends inside its file header"),
        (&wired, "holds no 802.11 frames (its link type is Ethernet). Capture on a Wi-Fi interface in monitor mode"),
        (&pcapng(201, &[vec![0; 9]]), "holds no 802.11 frames (its link type is Bluetooth"),
    ];
    for (bytes, advice) in cases {
        let error = read(bytes).unwrap_err().to_string();
        assert!(error.starts_with("test: ") && error.contains(advice), "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    let paths = [(folder.path().into(), "is a folder"), (folder.path().join("a\x1b"), r"a\u{1b}: No such file")];
    for (path, advice) in paths.into_iter().chain([(PathBuf::from("-"), "standard input: this is empty")]) {
        let output = airlint().arg("dissect").arg(path).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && error.contains(advice), "{error}");
    }
}

#[test]
fn a_folder_gives_its_captures_in_order_whatever_their_names() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir(path("b")).unwrap();
    let error = capture::capture_files(&[path("b")]).unwrap_err().to_string();
    assert!(error.contains("holds no pcap or pcapng capture"), "{error}");

    let file = pcapng(RADIOTAP, &join());
    let contents: [(_, &[u8]); 6] = [
        ("c", &file),
        ("b/x.txt", &gzip(&file)),
        ("a.1", &file),
        ("d.pcap", b"text"),
        ("e", b""),
        ("f", b"\x1f\x8bno"),
    ];
    contents.into_iter().for_each(|(name, bytes)| fs::write(path(name), bytes).unwrap());
    std::os::unix::fs::symlink(folder.path(), path("b/circle")).unwrap();
    std::os::unix::fs::symlink(path("gone"), path("dangling")).unwrap();
    let files = capture::capture_files(&[folder.path().into(), path("d.pcap"), "-".into()]).unwrap();
    assert_eq!(files, [path("a.1"), path("b/x.txt"), path("c"), path("d.pcap"), "-".into()]);
}
