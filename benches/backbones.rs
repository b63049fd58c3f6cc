//! The time that one core takes over a window of 900 tokens, for each backbone at width 256.
//!
//! `cargo bench --bench backbones`. The weights are random, which changes no timing.

use std::time::Duration;

use airlint::model::{
    Architecture, Batch, Checkpoint, Mamba2Config, MatmulFreeConfig, Network, Reader, Scores, Shape, Slot, TokenId,
    TransformerConfig, Weights, tensor_scorer,
};
use anyhow::Result;
use cpu_time::ProcessTime;
use tch::Device;

const WINDOW: u16 = 900;
const ROUNDS: usize = 100;
/// The tensor form is slow, and only its median is shown.
const TENSOR_ROUNDS: usize = 5;
const TRANSFORMER: TransformerConfig =
    TransformerConfig { layers: 4, width: 256, heads: 4, hidden: 688, context: 1024 };

fn main() -> Result<()> {
    tch::set_num_threads(1);
    let TransformerConfig { layers, width, hidden, .. } = TRANSFORMER;
    let mamba2 = |layers| Architecture::Mamba2(Mamba2Config { layers, width, head: 64, ..Default::default() });
    let backbones = [
        ("Transformer++", Architecture::TransformerPp(TRANSFORMER)),
        ("BitNet", Architecture::Bitnet(TRANSFORMER)),
        ("MatMul-free", Architecture::MatmulFree(MatmulFreeConfig { layers, width, hidden })),
        ("Mamba-2", mamba2(layers)),
        ("Mamba-2, twice as deep", mamba2(2 * layers)),
    ];
    let shape = Shape::new(vec![16; 16]);
    let window: Vec<_> = (0..WINDOW).map(|at| TokenId { field: at % 16, value: at / 7 % 16 }).collect();
    let mut models = Vec::new();
    for (_, architecture) in &backbones {
        let weights = Weights::random(architecture, &shape, 1)?.settled();
        models.push((Reader::new(architecture, &shape, &weights)?, weights, Vec::new()));
    }
    // In turns, so that a busy neighbour slows them all alike.
    for _ in 0..ROUNDS {
        for (reader, _, times) in &mut models {
            times.push(time(|| reader.answer(&window, 0).map(drop))?);
        }
    }
    models.iter_mut().for_each(|(_, _, times)| times.sort_unstable());
    let baseline = models[0].2[ROUNDS / 2];

    println!("{layers} layers of width {width}, {WINDOW} tokens, {ROUNDS} rounds; milliseconds of one core's time\n");
    println!("{:22} {:>6} {:>6} {:>6}  speed-up  tensor form  linear weights  their bytes", "", "p50", "p90", "p99");
    for ((name, architecture), (_, weights, times)) in backbones.into_iter().zip(models) {
        let [p50, p90, p99] = [50, 90, 99].map(|share| times[(ROUNDS * share).div_ceil(100) - 1].as_secs_f64() * 1e3);
        let speed_up = baseline.div_duration_f64(times[ROUNDS / 2]);
        let tensor = tensor_form(&Network::from_weights(&architecture, &shape, &weights, Device::Cpu)?, &window)?;
        let (linear, tensor) = (architecture.linear_weights(), tensor.as_secs_f64() * 1e3);
        let others = size_of::<f32>() * (architecture.parameters(&shape)? - linear);
        let bytes = Checkpoint { architecture, shape: shape.clone(), weights, meta: () }.to_bytes()?.len() - others;
        println!("{name:22} {p50:6.1} {p90:6.1} {p99:6.1} {speed_up:8.2}x {tensor:12.1} {linear:15} {bytes:12}");
    }
    Ok(())
}

/// The median through libtorch, where ternary layers are simulated in floating point.
fn tensor_form(network: &Network, window: &[TokenId]) -> Result<Duration> {
    let (mut scorer, mut batch, mut scores) = (tensor_scorer(network, 1), Batch::default(), Scores::default());
    batch.push(Slot(0), true, window);
    let round = |_| time(|| scorer.score(&batch, f32::INFINITY, &mut scores));
    let mut times = (0..TENSOR_ROUNDS).map(round).collect::<Result<Vec<_>>>()?;
    Ok(*times.select_nth_unstable(TENSOR_ROUNDS / 2).1)
}

fn time(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = ProcessTime::now();
    work().map(|()| start.elapsed())
}
