//! `airlint generate`, and the generator behind it.

use airlint::model::{Architecture, Batch, Generator, GptConfig, Mamba2Config, Scores, Shape, Slot, Weights, scorer};
use serde_json::Value;
use tch::Device;

use super::{SAMPLE, STATION, random_tokens};
use crate::support::{airlint, output_of};
use crate::train::{json_lines, messages};

/// The fields that were predicted, and those that came.
pub fn sides(pair: &Value) -> [Vec<(String, String)>; 2] {
    ["predicted", "came"].map(|side| serde_json::from_value(pair[side].clone()).unwrap())
}

#[test]
fn a_generator_takes_what_a_scorer_finds_likeliest_from_window_to_window() {
    let shape = Shape::new(vec![5, 9, 3]);
    let gpt = Architecture::Gpt(GptConfig { layers: 2, width: 32, heads: 2, context: 16, tied: false });
    for architecture in [gpt, Architecture::Mamba2(Mamba2Config::default())] {
        let (weights, mut episode) = (Weights::random(&architecture, &shape, 1).unwrap(), random_tokens(&shape, 21));
        let mut generator = Generator::new(&architecture, &shape, &weights, &episode).unwrap();
        episode.extend((0..40).map(|_| generator.next_token()));
        let (mut batch, mut scores) = (Batch::default(), Scores::default());
        batch.push(Slot(0), true, &episode);
        scorer(&architecture, &shape, &weights, Device::Cpu, 1).unwrap().score(&batch, 0.0, &mut scores).unwrap();
        let likeliest = scores.expectations[21..].iter().map(|expected| (expected.fields[0].0, expected.values[0].0));
        assert!(likeliest.eq(episode[21..].iter().map(|token| (token.field, token.value))), "{architecture:?}");
    }
}

#[test]
fn the_expected_answer_stands_beside_the_refusal_that_came() {
    let generate = |options: &str| {
        let mut command = airlint();
        command.args(["generate", SAMPLE, "--station", STATION]).args(options.split_whitespace());
        command
    };
    let forecast = json_lines(&mut generate("--frames 2")).remove(0);
    let [predicted, came] = sides(&forecast["frames"][0]);
    let status = |value: &str| ("wlan.fixed.status_code".to_string(), value.to_string());
    assert!(predicted.contains(&status("0")) && came.contains(&status("17")), "{forecast}");
    assert!(forecast["after"] == 17 && forecast["frames"][0]["frame"] == 18, "{forecast}");
    assert_eq!(sides(&forecast["frames"][1])[0][0].1, "assoc_request");
    assert!(forecast["tokens_per_second"].as_f64() > Some(0.0));

    let text = output_of(&mut generate("--after 24 --frames 1"));
    let has_row = text.lines().any(|line| line.split_whitespace().eq(["!", "wlan.fixed.status_code", "0", "17"]));
    assert!(has_row && text.starts_with("frame 25") && text.ends_with("tokens/s\n"), "{text}");
    assert!(messages(&mut generate("--after 3"), false).contains("was scored up to frame 3"));
}
