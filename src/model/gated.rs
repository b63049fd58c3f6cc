//! The block that Transformer++, BitNet and the MatMul-free model share: a mixer of tokens, then SwiGLU.
//!
//! Shapes: `b` streams of `t` tokens.

use anyhow::{Result, ensure};
use tch::Tensor;

use super::ends::{project, rms_norm};
use super::gpt::{self, Past};
use super::weights::{Init, Parameter};
use super::{GptConfig, bitlinear, mlgru, transformer};

#[derive(Clone, Copy, Debug)]
pub(super) struct Design {
    pub layers: usize,
    pub width: usize,
    /// The channels of the gated unit.
    pub hidden: usize,
    pub mixer: Mixer,
    /// Whether every projection is a BitLinear layer.
    pub ternary: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Mixer {
    /// GPT's attention, with rotary positions.
    Attention(GptConfig),
    Mlgru,
}

impl Design {
    pub fn validate(&self) -> Result<()> {
        let Self { layers, width, hidden, .. } = *self;
        for (name, value, limit) in [("layers", layers, 64), ("width", width, 4096), ("hidden", hidden, 16_384)] {
            ensure!((1..=limit).contains(&value), "`{name}` is {value}; it must be from 1 to {limit}");
        }
        if let Mixer::Attention(attention) = self.mixer {
            attention.validate()?;
            ensure!(attention.head().is_multiple_of(2), "`width` over `heads` must be even, for rotary positions");
        }
        Ok(())
    }

    /// The numbers that a layer keeps of a stream after this many tokens.
    pub fn memory(&self, tokens: usize) -> usize {
        match self.mixer {
            Mixer::Attention(_) => 2 * self.width * gpt::capacity(tokens),
            Mixer::Mlgru => self.width,
        }
    }
}

/// Each `T` is one parameter: its description, a tensor, a kernel's matrix or a gradient.
pub(super) struct Block<T> {
    /// Queries, keys and values; or the MLGRU's forget gate, candidate and output gate.
    pub mix: Linear<T>,
    pub forget_bias: Option<T>,
    pub out: Linear<T>,
    /// The gate, then what it lets through.
    pub up: Linear<T>,
    pub down: Linear<T>,
}

/// A projection without a bias, and the RMS norm before it.
pub(super) struct Linear<T> {
    pub norm: Option<T>,
    pub weight: T,
}

impl<T> Block<T> {
    pub fn new(design: &Design, layer: usize, make: impl Fn(Parameter) -> T) -> Self {
        let Design { width, hidden, ternary, .. } = *design;
        let make = |name: String, dims: &[usize], init| {
            make(Parameter { name: format!("layers.{layer}.{name}"), dims: dims.into(), init })
        };
        // A BitLinear layer always normalises, so that its input fills the 8 bits.
        let linear = |name: &str, dims: [usize; 2], adds_to_stream: bool| {
            let init = Init::fan_in(dims[0] * if adds_to_stream { 2 * design.layers } else { 1 });
            let norm = || make(format!("{name}_norm"), &dims[..1], Init::Constant(1.0));
            let weight = make(format!("{name}{}", if ternary { bitlinear::SUFFIX } else { "_proj" }), &dims, init);
            Linear { norm: (ternary || !adds_to_stream).then(norm), weight }
        };
        let forget_bias = || make("forget_bias".into(), &[width], mlgru::FORGET_BIAS);
        Self {
            mix: linear("mix", [width, 3 * width], false),
            forget_bias: matches!(design.mixer, Mixer::Mlgru).then(forget_bias),
            out: linear("out", [width, width], true),
            up: linear("up", [width, 2 * hidden], false),
            down: linear("down", [hidden, width], true),
        }
    }

    pub fn linears(&self) -> [&Linear<T>; 4] {
        [&self.mix, &self.out, &self.up, &self.down]
    }

    pub fn each(&self) -> impl Iterator<Item = &T> {
        let linears = self.linears().into_iter();
        linears.flat_map(|linear| linear.norm.iter().chain([&linear.weight])).chain(&self.forget_bias)
    }
}

impl Block<Tensor> {
    /// `x` is `[b, t, width]`. Without `pasts`, one for each stream, the streams begin here and nothing is cached.
    pub fn attend(&self, design: &Design, config: &GptConfig, x: &Tensor, pasts: Option<&[Past]>) -> Tensor {
        let qkv = self.mix.forward(design, x);
        self.finish(design, x, &transformer::attend(config, &qkv, self.mix.weight.kind(), pasts))
    }

    /// `x` is padded past `lengths` `[b]`. Returns the output, and `state` `[b, width]` after each stream's last token.
    pub fn recur(&self, design: &Design, x: &Tensor, lengths: &Tensor, state: &Tensor) -> [Tensor; 2] {
        let bias = self.forget_bias.as_ref().expect("an MLGRU has one");
        let [mixed, state] = mlgru::recur(&self.mix.forward(design, x), bias, lengths, state);
        [self.finish(design, x, &mixed), state]
    }

    fn finish(&self, design: &Design, x: &Tensor, mixed: &Tensor) -> Tensor {
        let x = x + self.out.forward(design, mixed);
        let up = self.up.forward(design, &x).chunk(2, -1); // [b, t, hidden], twice
        &x + self.down.forward(design, &(up[0].silu() * &up[1]))
    }
}

impl Linear<Tensor> {
    fn forward(&self, design: &Design, x: &Tensor) -> Tensor {
        let x = self.norm.as_ref().map_or_else(|| x.shallow_clone(), |norm| rms_norm(x, norm));
        if design.ternary { bitlinear::project(&x, &self.weight) } else { project(&x, &self.weight) }
    }
}
