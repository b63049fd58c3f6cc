//! A checkpoint's size, shape and vocabulary, and what its weights can do to a score.

use std::collections::BTreeMap;

use airlint::detect::loss_of;
use airlint::model::{Architecture, Loss, Mamba2Config};
use airlint::token::{Class, Id, Input, Layout, Own, Token};
use safetensors::SafeTensors;
use serde_json::{Value, json};

use super::{assert_refused, untrained};
use crate::daemon::harness::Site;

/// With another value in its metadata, and a checksum that is right.
fn edited(pointer: &str, value: Value) -> Vec<u8> {
    let bytes = untrained(Layout::Bytes);
    let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
    let mut metadata: Value = header.metadata().as_ref().unwrap()["airlint"].parse().unwrap();
    metadata.as_object_mut().unwrap().remove("checksum");
    *metadata.pointer_mut(pointer).unwrap() = value;
    let tensors = BTreeMap::from_iter(SafeTensors::deserialize(&bytes).unwrap().tensors());
    let rest = format!("\",{}", &metadata.to_string()[1..]);
    let sealed = Vec::from_iter([rest.as_bytes()].into_iter().chain(tensors.values().map(|view| view.data())));
    let text = format!(r#"{{"checksum":"{:08x}{rest}"#, crc32fast::hash(&sealed.concat()));
    safetensors::serialize(tensors, Some([("airlint".into(), text)].into())).unwrap()
}

#[test]
fn a_checkpoint_of_a_shape_past_a_limit_is_refused() {
    let mamba2 = |width, state| {
        let config = Mamba2Config { layers: 64, width, expand: 8, state, head: 2, ..Default::default() };
        json!(Architecture::Mamba2(config))
    };
    let site = Site::new();
    for (pointer, value, reason) in [
        ("/architecture/layers", json!(u32::MAX), "from 1 to 64"),
        ("/architecture", mamba2(4096, 2), "parameters; the limit is 1000000000"),
        ("/architecture", mamba2(16, 256), "without a `context` the limit is 2097152"),
        ("/shape", json!(vec![1; (1 << 16) + 1]), "it needs 1 to 65536"),
        ("/shape", json!(vec![u16::MAX; 17]), "classes; the limit is 1048576"),
        ("/meta/vocabulary", json!(vec![json!({"name": "", "classes": []}); 4097]), "the limit is 4096 fields"),
        ("/meta/vocabulary/0/classes", json!(vec![0; 257]), "of 256 values"),
        ("/meta/vocabulary/0/classes/0", json!("x".repeat(257)), "each of 256 bytes"),
        ("/meta/lexicon/words/0", json!("x".repeat(257)), "its lexicon is damaged"),
        ("/meta/provenance", (0..200).fold(json!(0), |inner, _| json!([inner])), "recursion limit"),
    ] {
        site.write("input", edited(pointer, value));
        assert_refused(&site, "model show input", reason);
    }
}

#[test]
fn a_checkpoint_of_a_size_past_a_limit_is_refused_before_it_is_read() {
    let site = Site::new();
    for (header, size, reason) in [
        (8u64, 5 << 30, "5368709120 bytes; the limit is"),
        ((16 << 20) + 1, 3 << 30, "its header has 16777217 bytes; the limit is"),
        (8, 3 << 30, "do not fit in memory"),
    ] {
        site.write("input", [&header.to_le_bytes()[..], b"{"].concat());
        std::fs::File::options().write(true).open(site.path("input")).unwrap().set_len(size).unwrap();
        assert_refused(&site, "model show input", reason);
    }
}

/// JSON has no such number, so an alert with one could be neither stored nor read.
#[test]
fn a_loss_that_overflows_counts_as_a_large_one() {
    let (token, id) =
        (Token { name: Own::Step.into(), class: Class::Number(0), compared: None }, Id { field: 0, class: 2 });
    for (overflown, is_mark) in [(f32::NAN, false), (f32::INFINITY, false), (f32::MAX, true)] {
        let input = Input { token, id, calibrated: id, is_mark, continues: false };
        let loss = loss_of(&input, Loss { field: overflown, value: overflown }).total();
        assert!((100.0..1e6).contains(&loss), "{loss}");
    }
}
