//! Every way in which `dissect` may differ from tshark 4.0.

use super::tshark::Sides;

/// tshark reports the IP and UDP headers around an encapsulated frame, and the packets that hold no frame.
pub fn leave_out_tunnel(sides: &mut Sides) {
    let protocols = sides.their("frame.protocols").concat();
    let Some((outer, _)) = protocols.split_once("wlan") else { return sides.theirs.clear() };
    for protocol in outer.split(':').filter(|protocol| matches!(*protocol, "ip" | "ipv6" | "udp")) {
        for (_, values) in sides.theirs.iter_mut().filter(|(name, _)| name.split('.').next() == Some(protocol)) {
            values.remove(0);
        }
    }
}

/// The reason why the values of `name` may differ in this frame, if there is one.
pub fn excuse(name: &str, sides: &Sides) -> Option<&'static str> {
    let (ours, theirs) = (sides.our(name), sides.their(name));
    let is = |name, values: &[&str]| sides.our(name).first().is_some_and(|value| values.contains(&value.as_str()));
    let tshark_has = |name| !sides.their(name).is_empty();
    let has_protocol = |protocol| sides.their("frame.protocols").concat().split(':').any(|one| one == protocol);
    let (we_stop_early, they_stop_early) = (theirs.starts_with(ours), ours.starts_with(theirs));
    let only_zeros = |values: &[String]| values.concat().bytes().all(|digit| digit == b'0');
    let is_tls = name.starts_with("tls.");

    let rules = [
        // What airlint does not read.
        (
            "protocol versions other than 0",
            sides.ours.fields.is_empty()
                && sides.their("wlan.fc.version").first().is_some_and(|version| version != "0"),
        ),
        ("extension frames (S1G, DMG), beyond their type", is("wlan.fc.type", &["3"]) && name != "wlan.fc.type"),
        (
            "the body of an action frame of another category",
            !sides.our("wlan.fixed.category_code").is_empty()
                && !is("wlan.fixed.category_code", &["0", "3", "4", "5", "6", "8", "10"])
                && ours.is_empty(),
        ),
        ("multicast DNS", name.starts_with("dns.") && ours.is_empty() && is("udp.dstport", &["5353"])),
        ("TLS over TCP", is_tls && ours.is_empty() && has_protocol("tcp")),
        (
            "TLS after the first record and message",
            is_tls && we_stop_early && !sides.our("tls.record.content_type").is_empty(),
        ),
        (
            "fragments of EAP-TLS, which tshark always reassembles",
            is_tls && (is("eap.tls.flags.more_fragments", &["1"]) || tshark_has("eap.tls.fragment.count")),
        ),
        (
            "tshark skips the TLS in a repeated EAP packet",
            is_tls && theirs.is_empty() && tshark_has("eap.retransmission"),
        ),
        // Garbled frames. As far as both programs get, they must still agree.
        ("tshark gives up on a frame first", they_stop_early && tshark_has("_ws.malformed.expert")),
        (
            "both find a fault, and tshark reads further",
            we_stop_early && !sides.ours.faults.is_empty() && tshark_has("_ws.malformed"),
        ),
        // Where tshark is wrong.
        (
            "tshark reads the number of repetitions in the wrong byte order",
            name == "wlan.rm.repetitions" && ours.concat().parse().map(u16::swap_bytes) == theirs.concat().parse(),
        ),
        (
            "tshark shows 8 bytes of a 16-byte management MIC",
            name == "wlan.mmie.mic" && !theirs.is_empty() && ours.concat().starts_with(&theirs.concat()),
        ),
        (
            "tshark takes an M3 without the install bit for an M1",
            name == "wlan_rsna_eapol.keydes.msgnr"
                && (ours.concat(), theirs.concat()) == ("3".into(), "1".into())
                && is("wlan_rsna_eapol.keydes.key_info.key_mic", &["1"]),
        ),
        // What one frame cannot tell.
        (
            "the length of a zero MIC that only zeros follow",
            name == "wlan_rsna_eapol.keydes.mic"
                && tshark_has("wlan_rsna_eapol.extraneous")
                && only_zeros(ours)
                && only_zeros(theirs),
        ),
    ];
    rules.into_iter().find_map(|(reason, applies)| applies.then_some(reason))
}
