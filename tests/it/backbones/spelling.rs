//! What the paper's tokenizer and the byte tokenizer make of frames.

use std::io::Write;

use airlint::token::{Encoder, Input, Layout, Lexicon, MAX_MOMENT_TOKENS, Recording, Tokenizer, Vocabulary};
use airlint::triage;
use airlint::wire::Mac;
use airlint::wire::build::{self, Draft, Key, Pair, Rsn};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::support::pcapng;

const PAIR: Pair = Pair { station: Mac([2, 0x11, 0, 0, 0, 1]), ap: Mac([2, 0xaa, 0, 0, 0, 1]) };

fn join(m3_nonce: u8) -> Vec<Draft> {
    let (up, down) = (|| PAIR.up(), || PAIR.down());
    vec![
        up().auth(0, 1, 0),
        down().auth(0, 2, 0),
        up().assoc_request().with(build::ssid("office")).with(build::rates()).with(Rsn::psk().element()).sequence(1),
        down().assoc_response(0, 1234).with(build::rates()).sequence(1),
        down().data(Key::m1(1, [7; 32])),
        up().data(Key::m2(1, [8; 32], Rsn::psk().element())),
        down().data(Key::m3(2, [m3_nonce; 32])).sequence(2),
    ]
}

fn recorded(frames: &[Draft]) -> Recording {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&pcapng(build::RADIOTAP, &Vec::from_iter(frames.iter().map(Draft::radiotap)))).unwrap();
    let (mut tokenizer, mut recording) = (Tokenizer::default(), Recording::default());
    triage::read_files(&[file.path().into()], &triage::Settings::default(), |event| {
        tokenizer.read(&event, |moment, tokens| {
            if moment.is_frame() {
                recording.moments.push(moment);
                recording.tokens.push(tokens);
            }
        });
        Ok(())
    })
    .unwrap();
    recording
}

/// With the words of a plain join, in which the AID was another.
fn with_encoder(layout: Layout, test: impl FnOnce(Encoder)) {
    let (mut frames, mut vocabulary) = (join(7), Vocabulary::default());
    frames[3] = PAIR.down().assoc_response(0, 1).with(build::rates()).sequence(1);
    let plain = recorded(&frames);
    vocabulary.learn(plain.tokens.iter().flatten().copied());
    let lexicon = Lexicon::learn(layout, &mut vocabulary, &[plain], 1);
    test(Encoder { vocabulary: &vocabulary, lexicon: lexicon.as_ref() });
}

fn pieces(encoder: Encoder, inputs: &[Input], name: &str) -> Vec<String> {
    inputs.iter().filter(|input| input.token.name.as_str() == name).map(|input| encoder.label(input.id)).collect()
}

#[test]
fn the_papers_layout_has_names_typed_values_layer_marks_and_gaps() {
    with_encoder(Layout::Paper, |encoder| {
        let frames = encoder.episode(&recorded(&join(7)));
        let begins: Vec<_> = frames[1][..5].iter().map(|input| encoder.label(input.id)).collect();
        assert_eq!(begins, ["<frame>", "<gap 1 ms>", "wlan", "wlan.fc.type_subtype", "11"]);
        assert_eq!(pieces(encoder, &frames[3], "wlan.fixed.status_code"), ["wlan.fixed.status_code", "0"]);
        assert_eq!(pieces(encoder, &frames[3], "wlan.fixed.aid"), ["wlan.fixed.aid", "1", "2", "3", "4"]);
        assert_eq!(pieces(encoder, &frames[2], "wlan.ssid")[..3], ["wlan.ssid", "byte 0x6f", "byte 0x66"]);
    });
}

#[test]
fn bytes_are_the_frame_itself_and_each_is_traced_to_its_field() {
    with_encoder(Layout::Bytes, |encoder| {
        let frames = encoder.episode(&recorded(&join(7)));
        let bytes: Vec<_> = frames[2].iter().filter_map(|input| u8::try_from(input.id.class).ok()).collect();
        assert_eq!(bytes, join(7)[2].0);
        assert_eq!(pieces(encoder, &frames[1], "wlan.fixed.auth_seq"), ["byte 0x02", "byte 0x00"]);
        assert_eq!(pieces(encoder, &frames[4], "wlan.flags"), ["byte 0x02"]);
        assert_eq!(pieces(encoder, &frames[6], "wlan.seq"), ["byte 0x20", "byte 0x00"]);
        assert_eq!(pieces(encoder, &frames[4], "wlan_rsna_eapol.keydes.key_info"), ["byte 0x00", "byte 0x8a"]);
    });
}

#[test]
fn either_layout_reads_back_as_fields_and_keeps_only_whether_secrets_are_equal() {
    for layout in [Layout::Paper, Layout::Bytes] {
        with_encoder(layout, |encoder| {
            let value = |m3_nonce, frame: usize, name: &str| {
                let inputs = &encoder.episode(&recorded(&join(m3_nonce)))[frame];
                let fields = encoder.decode(&Vec::from_iter(inputs.iter().map(|input| input.id)));
                fields.into_iter().find(|field| field.0 == name).unwrap().1
            };
            assert_eq!(value(7, 3, "wlan.fixed.aid"), "1234");
            let nonce = |m3_nonce, frame| value(m3_nonce, frame, "wlan_rsna_eapol.keydes.nonce");
            assert!(nonce(7, 4) == nonce(7, 6) && nonce(9, 4) != nonce(9, 6) && nonce(7, 4) != nonce(7, 5));
            assert!(nonce(7, 4).len() == 64 && !nonce(7, 4).contains("070707") && nonce(9, 6) == nonce(10, 6));
        });
    }
}

#[test]
fn damaged_and_stuffed_frames_give_bounded_input_within_the_vocabulary() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for layout in [Layout::Paper, Layout::Bytes] {
        with_encoder(layout, |encoder| {
            let mut longest = 0;
            for round in 0..100 {
                let mut frames = join(7);
                frames[2].0.extend([1, 1, 2].repeat(if round == 0 { 700 } else { 0 }));
                for Draft(bytes) in frames.iter_mut().filter(|_| round > 0) {
                    let at = rng.random_range(24..bytes.len());
                    bytes[at] = rng.random();
                    bytes.truncate(rng.random_range(at..3 * bytes.len()));
                }
                for inputs in encoder.episode(&recorded(&frames)) {
                    longest = longest.max(inputs.len());
                    assert!(
                        inputs.iter().all(|input| input.id.field == 0 && input.id.class < encoder.class_counts()[0])
                    );
                }
            }
            assert_eq!(longest, MAX_MOMENT_TOKENS);
        });
    }
}
