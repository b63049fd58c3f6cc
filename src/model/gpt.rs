//! The GPT-2 block (Radford et al., 2019) in tensor form.
//!
//! Shapes: `b` streams of `t` tokens; `h` heads of `d` channels.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::ends::{embedding_bound, layer_norm, project};
use super::weights::{Init, Parameter};

/// A block's perceptron works on this many times the model's width.
pub(super) const EXPAND: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GptConfig {
    pub layers: usize,
    pub width: usize,
    pub heads: usize,
    /// The number of positions. A longer episode is read in windows that overlap by half.
    pub context: usize,
    /// Whether the head shares its matrix with the embedding.
    #[serde(default)]
    pub tied: bool,
}

impl GptConfig {
    pub(super) fn validate(&self) -> Result<()> {
        let Self { layers, width, heads, .. } = *self;
        for (name, value, limit) in [("layers", layers, 64), ("width", width, 4096), ("heads", heads, 256)] {
            ensure!((1..=limit).contains(&value), "`{name}` is {value}; it must be from 1 to {limit}");
        }
        ensure!(width.is_multiple_of(heads), "`heads` is {heads}; it must divide `width`, {width}");
        Ok(())
    }

    /// Channels in a head.
    #[inline]
    pub(super) fn head(&self) -> usize {
        self.width / self.heads
    }

    /// They start as sinusoids, in which "so many tokens ago" is one linear map wherever the token lies.
    pub(super) fn positions(&self) -> Parameter {
        let init = Init::Waves(embedding_bound(self.width, self.tied));
        Parameter { name: "embedding.position".into(), dims: vec![self.context, self.width], init }
    }
}

/// The tokens that a cache of this many has room for: 16, 80, 144 and so on. With steps it is seldom copied, and with
/// an odd multiple of 16, rows of that length spread over all sets of the CPU's cache.
pub(super) fn capacity(tokens: usize) -> usize {
    (tokens + 48).next_multiple_of(64) - 48
}

/// Each `T` is one parameter: its description, a tensor, a kernel's matrix or a gradient.
pub(super) struct Block<T> {
    pub attention_norm: Affine<T>,
    /// Queries, then keys, then values.
    pub qkv: Affine<T>,
    pub out: Affine<T>,
    pub perceptron_norm: Affine<T>,
    pub up: Affine<T>,
    pub down: Affine<T>,
}

/// A projection's matrix or a norm's scales, and the bias that follows.
pub(super) struct Affine<T> {
    pub weight: T,
    pub bias: T,
}

impl<T> Block<T> {
    /// As in the paper, what adds to the residual stream starts smaller the more such additions there are.
    pub fn new(config: &GptConfig, layer: usize, make: impl Fn(Parameter) -> T) -> Self {
        let (width, inner, additions) = (config.width, EXPAND * config.width, 2 * config.layers);
        let affine = |name: &str, dims: &[usize], init| {
            let (name, outputs) = (format!("layers.{layer}.{name}"), vec![dims[dims.len() - 1]]);
            let bias = make(Parameter { name: format!("{name}_bias"), dims: outputs, init: Init::Constant(0.0) });
            Affine { weight: make(Parameter { name, dims: dims.into(), init }), bias }
        };
        Self {
            attention_norm: affine("attention_norm", &[width], Init::Constant(1.0)),
            qkv: affine("qkv_proj", &[width, 3 * width], Init::fan_in(width)),
            out: affine("out_proj", &[width, width], Init::fan_in(width * additions)),
            perceptron_norm: affine("perceptron_norm", &[width], Init::Constant(1.0)),
            up: affine("up_proj", &[width, inner], Init::fan_in(width)),
            down: affine("down_proj", &[inner, width], Init::fan_in(inner * additions)),
        }
    }

    pub fn each(&self) -> impl Iterator<Item = &T> {
        let Self { attention_norm, qkv, out, perceptron_norm, up, down } = self;
        [attention_norm, qkv, out, perceptron_norm, up, down].into_iter().flat_map(|part| [&part.weight, &part.bias])
    }
}

/// A stream that goes on from a cache.
pub(super) struct Past {
    /// One layer's keys and values, `[2, h, capacity, d]`, with room for the new tokens.
    pub cache: Tensor,
    /// How many tokens it holds, and how many are new.
    pub held: i64,
    pub new: i64,
}

impl Block<Tensor> {
    /// `x` is `[b, t, width]`. Without `pasts`, one for each stream, the streams begin here and nothing is cached.
    pub fn forward(&self, config: &GptConfig, x: &Tensor, pasts: Option<&[Past]>) -> Tensor {
        let qkv = self.qkv.project(&self.attention_norm.normalise(x)).to_kind(self.qkv.weight.kind());
        let qkv = qkv.unflatten(2, [3, config.heads as i64, -1]).permute([2, 0, 3, 1, 4]); // [3, b, h, t, d]
        let x = x + self.out.project(&attention(&qkv, pasts));
        &x + self.down.project(&self.up.project(&self.perceptron_norm.normalise(&x)).gelu("tanh"))
    }
}

impl Affine<Tensor> {
    fn project(&self, x: &Tensor) -> Tensor {
        project(x, &self.weight) + &self.bias
    }

    fn normalise(&self, x: &Tensor) -> Tensor {
        layer_norm(x, &self.weight, &self.bias)
    }
}

impl Past {
    /// Caches the new keys and values of `qkv` `[3, h, t, d]`, and attends to all. Returns `[1, h, t, d]`.
    fn attend(&self, qkv: &Tensor) -> Tensor {
        let Self { ref cache, held, new } = *self;
        cache.narrow(2, held, new).copy_(&qkv.narrow(0, 1, 2).narrow(2, 0, new));
        let mut parts = vec![qkv.narrow(0, 0, 1)];
        parts.extend(cache.narrow(2, 0, held + new).split(1, 0));
        let visible = || Tensor::ones([qkv.size()[2], held + new], (Kind::Bool, qkv.device())).tril(held);
        attend(&parts, (held > 0).then(visible))
    }
}

/// From `qkv` `[3, b, h, t, d]` to `[b, t, width]`.
pub(super) fn attention(qkv: &Tensor, pasts: Option<&[Past]>) -> Tensor {
    let attended = match pasts {
        None => attend(&qkv.unbind(0), None),
        Some(pasts) => {
            let streams = pasts.iter().zip(qkv.unbind(1));
            Tensor::cat(&Vec::from_iter(streams.map(|(past, qkv)| past.attend(&qkv))), 0)
        }
    }; // [b, h, t, d]
    attended.transpose(1, 2).flatten(2, 3)
}

/// Without a mask, query `i` sees keys 0 to `i`.
fn attend(qkv: &[Tensor], visible: Option<Tensor>) -> Tensor {
    let causal = visible.is_none();
    Tensor::scaled_dot_product_attention(&qkv[0], &qkv[1], &qkv[2], visible, 0.0, causal, None, false)
}
