//! Tokens a second on one core: fused scoring against the tensor form and the matrix-product limit, and training.
//!
//! `cargo bench --bench model [-- MODEL]` uses the shipped model unless it is given another.

use std::time::Instant;

use airlint::model::{
    Batch, Checkpoint, FusedGradient, Network, Scorer, Scores, Slot, TokenId, scorer, square_product, tensor_scorer,
};
use airlint::train::fit::{Recipe, Trainer};
use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use tch::{Device, Kind, Tensor};

const SHIPPED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/models/default.safetensors");
const STREAM_TOKENS: usize = 30;
const EPISODE_TOKENS: usize = 300;

type Model = Checkpoint<serde_json::Value>;

fn main() -> Result<()> {
    tch::set_num_threads(1);
    let path = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or(SHIPPED.into());
    let model = Model::load(path)?;
    println!("{:?}, {} fields, {} classes", model.architecture, model.shape.fields(), model.shape.total_classes());
    println!("Each figure is the median of 5 rounds, by the process's CPU time; in brackets, by the clock.\n");
    scoring(&model, limit(&model)?)?;
    training(&model)
}

/// The tokens a second that the faster of two matrix products would allow, were there no other work.
fn limit(model: &Model) -> Result<f64> {
    let sizes = |name: &str| name.ends_with("_proj") || name == "head.field";
    let dense: usize =
        model.weights.iter().filter(|(name, _)| sizes(name)).map(|(_, array)| array.values().len()).sum();
    let per_token = 2 * (dense + model.architecture.width() * model.shape.total_classes() / model.shape.fields());

    let size = 192;
    let [a, b, c] = [(); 3].map(|()| Tensor::rand([size as i64; 2], (Kind::Float, Device::Cpu)));
    let libtorch = Rate::of(2 * size * size * size, || Ok(a.f_mm_out(&c, &b).map(drop)?))?.cpu;
    let mut product = square_product(size);
    let own = Rate::of(2 * size * size * size, || {
        product();
        Ok(())
    })?
    .cpu;
    let limit = libtorch.max(own) / per_token as f64;
    println!("Matrix products: libtorch {:.0} GFLOP/s, airlint {:.0} GFLOP/s", libtorch / 1e9, own / 1e9);
    println!("Limit at {per_token} operations a token: {limit:.0} tokens/s\n");
    Ok(limit)
}

fn scoring(model: &Model, limit: f64) -> Result<()> {
    let Checkpoint { architecture, shape, weights, .. } = model;
    println!("streams {:>20} {:>20}  speed-up  of limit  largest difference", "fused", "tensor form");
    for streams in [1, 10, 100, 1000] {
        let mut batch = Batch::default();
        for (slot, tokens) in (0..).zip(tokens(model, streams * STREAM_TOKENS).chunks(STREAM_TOKENS)) {
            batch.push(Slot(slot), false, tokens);
        }
        let measure = |scorer: &mut dyn Scorer| {
            let (mut first, mut scores) = (Scores::default(), Scores::default());
            scorer.score(&batch, f32::INFINITY, &mut first)?;
            let rate = Rate::of(batch.tokens().len(), || scorer.score(&batch, f32::INFINITY, &mut scores))?;
            anyhow::Ok((rate, first.losses))
        };
        let (fused, losses) = measure(&mut *scorer(architecture, shape, weights, Device::Cpu, streams)?)?;
        let (tensor, expected) = measure(&mut *tensor_scorer(&network(model)?, streams))?;
        let differences = losses.iter().zip(expected).map(|(a, b)| (a.total() - b.total()).abs());
        let difference = differences.max_by(f32::total_cmp).unwrap_or(0.0);
        let (speed_up, share) = (fused.cpu / tensor.cpu, 100.0 * fused.cpu / limit);
        println!("{streams:>7} {fused} {tensor} {speed_up:>8.1}x {share:>8.0}% {difference:>14.1e} nats");
        ensure!(difference < 1e-2, "the two forms disagree");
    }
    Ok(())
}

fn training(model: &Model) -> Result<()> {
    println!("\n tokens {:>20} {:>20} {:>20} {:>20}", "training step", "on 2 threads", "fused gradient", "autograd");
    for episodes in [2, 4, 8, 16] {
        let tokens = tokens(model, episodes * EPISODE_TOKENS);
        let episodes: Vec<_> = tokens.chunks(EPISODE_TOKENS).collect();
        let step = |threads| {
            let mut trainer = Trainer::new(network(model)?, Recipe { threads, ..Recipe::default() })?;
            Rate::of(tokens.len(), || trainer.step(&episodes).map(drop))
        };
        let (one, two, network) = (step(1)?, step(2)?, network(model)?);
        let mut gradient = FusedGradient::new(&model.architecture, &model.shape, 1);
        let fused = Rate::of(tokens.len(), || gradient.compute(&model.weights, &episodes).map(drop))?;
        let autograd = Rate::of(tokens.len(), || network.gradient(&episodes).map(drop))?;
        println!("{:>7} {one} {two} {fused} {autograd}", tokens.len());
    }
    Ok(())
}

fn network(model: &Model) -> Result<Network> {
    Network::from_weights(&model.architecture, &model.shape, &model.weights, Device::Cpu)
}

fn tokens(model: &Model, count: usize) -> Vec<TokenId> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let token = |_| {
        let field = rng.random_range(0..model.shape.fields());
        TokenId { field: field as u16, value: rng.random_range(0..model.shape.classes()[field]) }
    };
    (0..count).map(token).collect()
}

/// Units of work a second.
struct Rate {
    cpu: f64,
    clock: f64,
}

impl Rate {
    fn of(units: usize, mut work: impl FnMut() -> Result<()>) -> Result<Self> {
        work()?;
        let mut rounds = Vec::new();
        for _ in 0..5 {
            let (cpu, clock, mut done) = (ProcessTime::now(), Instant::now(), 0.0);
            while cpu.elapsed().as_millis() < 50 {
                work()?;
                done += units as f64;
            }
            rounds.push(Self { cpu: done / cpu.elapsed().as_secs_f64(), clock: done / clock.elapsed().as_secs_f64() });
        }
        rounds.sort_by(|a, b| a.cpu.total_cmp(&b.cpu));
        Ok(rounds.swap_remove(2))
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:>20}", format!("{:.0} ({:.0})", self.cpu, self.clock))
    }
}
