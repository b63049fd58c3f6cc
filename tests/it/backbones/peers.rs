//! With the same weights, our models give the losses of transformers' GPT-2 and Mamba2.

use std::path::Path;
use std::process::Command;

use airlint::model::{
    Architecture, Array, Checkpoint, GptConfig, Mamba2Config, Network, Shape, Weights, scorer, tensor_scorer,
};
use serde::Deserialize;
use tch::{Device, Tensor};

use super::{losses, mean, random_tokens};
use crate::support::{cached, output_of, skip};

#[derive(Deserialize)]
struct Answer {
    losses: Vec<f32>,
    mean: f32,
    parameters: usize,
}

/// Weights that a peer can hold: it has no fields, no bias in its head, and token 0 in place of our start.
fn shared_weights(architecture: &Architecture, shape: &Shape) -> Weights {
    let initial = Weights::random(architecture, shape, 1).unwrap();
    // Initial norms and biases are all alike, and steps and attention flat, which would hide a mistake in them.
    let shaken = |name: &str| {
        let tensor = initial.iter().find(|&(other, _)| other == name).unwrap().1.to_tensor(Device::Cpu);
        let noise = (Tensor::arange(tensor.numel() as i64, tch::kind::FLOAT_CPU) + name.len() as f64).square().sin();
        noise.view_as(&tensor) * if name.ends_with("dt_bias") { 4.0 } else { 0.2 } + tensor
    };
    let weight = |name| match name {
        "embedding.field" | "head.value_bias" => shaken(name).zeros_like(),
        "embedding.start" => shaken("embedding.value").get(0),
        _ => shaken(name),
    };
    initial.iter().map(|(name, _)| (name.into(), Array::from_tensor(&weight(name)))).collect()
}

#[test]
fn gpt_and_mamba2_give_the_losses_of_transformers() {
    let Some(python) = cached("peers/bin/python") else {
        return skip("transformers is not installed; `deploy/setup.sh peers` installs it");
    };
    let (folder, shape) = (tempfile::tempdir().unwrap(), Shape::flat(300));
    let tokens = random_tokens(&shape, 200);
    let architectures = [false, true].map(|tied| {
        [
            Architecture::Gpt(GptConfig { layers: 4, width: 64, heads: 4, context: 200, tied }),
            Architecture::Mamba2(Mamba2Config { tied, ..Mamba2Config::default() }),
        ]
    });
    let (mut peer, mut models) = (Command::new(python), Vec::new());
    peer.arg("-B").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/peers/losses.py"));
    for (index, architecture) in architectures.into_iter().flatten().enumerate() {
        let (weights, meta) =
            (shared_weights(&architecture, &shape), Vec::from_iter(tokens.iter().map(|token| token.value)));
        let (model, path) =
            (Checkpoint { architecture, shape: shape.clone(), weights, meta }, folder.path().join(index.to_string()));
        model.save(&path).unwrap();
        peer.arg(path);
        models.push(model);
    }
    let answers: Vec<Answer> = serde_json::from_str(&output_of(&mut peer)).unwrap();
    assert_eq!(answers.len(), models.len());

    for (Checkpoint { architecture, weights, .. }, theirs) in models.iter().zip(answers) {
        // The start, the one field's embedding, head and bias, and the bias of the values.
        let only_ours = 3 * architecture.width() + 1 + shape.total_classes();
        assert_eq!(architecture.parameters(&shape).unwrap(), theirs.parameters + only_ours);

        let network = Network::from_weights(architecture, &shape, weights, Device::Cpu).unwrap();
        let fused = scorer(architecture, &shape, weights, Device::Cpu, 1).unwrap();
        for (form, mut scorer) in [("fused", fused), ("tensor", tensor_scorer(&network, 1))] {
            let ours = losses(&mut *scorer, &tokens);
            assert_eq!(ours.len(), theirs.losses.len());
            let differences = ours.iter().zip(&theirs.losses).map(|(ours, theirs)| (ours - theirs).abs());
            let worst = differences.max_by(f32::total_cmp).unwrap();
            println!("{architecture:?}, {form}: {worst:.1e}");
            assert!(worst < 1e-4 && (mean(&ours) - theirs.mean).abs() < 1e-4, "{architecture:?}, {form}: {worst}");
        }
        assert!((network.gradient(&[&tokens]).unwrap().0 - theirs.mean).abs() < 1e-4, "{architecture:?}");
    }
}
