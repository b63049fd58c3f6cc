//! Transformer++ (Touvron et al., 2023) and BitNet b1.58 (Ma et al., 2024): attention with rotary positions.
//!
//! Shapes: `b` streams of `t` tokens; `h` heads of `d` channels.

use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::GptConfig;
use super::gated::{Design, Mixer};
use super::gpt::{Past, attention};

const ROTARY_BASE: f64 = 10_000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TransformerConfig {
    pub layers: usize,
    pub width: usize,
    pub heads: usize,
    /// The channels of the gated unit.
    pub hidden: usize,
    /// A longer episode is read in windows that overlap by half.
    pub context: usize,
}

impl TransformerConfig {
    pub(super) fn design(self, ternary: bool) -> Design {
        let Self { layers, width, heads, hidden, context } = self;
        let mixer = Mixer::Attention(GptConfig { layers, width, heads, context, tied: false });
        Design { layers, width, hidden, mixer, ternary }
    }
}

/// The radians a token by which each channel of a head's first half turns towards its partner in the second.
pub(super) fn frequencies(head: usize) -> Vec<f64> {
    (0..head / 2).map(|pair| ROTARY_BASE.powf(-2.0 * pair as f64 / head as f64)).collect()
}

/// From `qkv` `[b, t, 3 width]` to `[b, t, width]`, attending in the precision `kind`.
pub(super) fn attend(config: &GptConfig, qkv: &Tensor, kind: Kind, pasts: Option<&[Past]>) -> Tensor {
    let (t, device) = (qkv.size()[1], qkv.device());
    let starts = pasts.map_or(vec![0], |pasts| pasts.iter().map(|past| past.held).collect());
    let places = Tensor::from_slice(&starts).to_device(device).unsqueeze(1) + Tensor::arange(t, (Kind::Double, device));
    let angles = places.view([-1, t, 1, 1]) * Tensor::from_slice(&frequencies(config.head())).to_device(device);
    let [cos, sin] = [angles.cos(), angles.sin()].map(|part| part.to_kind(Kind::Float)); // [b, t, 1, d / 2]

    let parts = qkv.unflatten(2, [3, config.heads as i64, -1]).unbind(2); // [b, t, h, d], three times
    let rotate = |x: &Tensor| {
        let halves = x.chunk(2, 3);
        Tensor::cat(&[&halves[0] * &cos - &halves[1] * &sin, &halves[0] * &sin + &halves[1] * &cos], 3)
    };
    let qkv = Tensor::stack(&[&rotate(&parts[0]), &rotate(&parts[1]), &parts[2]], 0).transpose(2, 3);
    attention(&qkv.to_kind(kind), pasts)
}
