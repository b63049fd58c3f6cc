//! The MatMul-free model's mixer (Zhu et al., 2024): a gated recurrent unit whose gates do not read its state.
//!
//! Shapes: `b` streams of `t` tokens.

use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::gated::{Design, Mixer};
use super::weights::Init;

/// The channels start out remembering from 2 to 200 tokens.
pub(super) const FORGET_BIAS: Init = Init::Quantile(|uniform| uniform * 200f32.ln());

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MatmulFreeConfig {
    pub layers: usize,
    pub width: usize,
    /// The channels of the gated unit.
    pub hidden: usize,
}

impl MatmulFreeConfig {
    pub(super) fn design(self) -> Design {
        let Self { layers, width, hidden } = self;
        Design { layers, width, hidden, mixer: Mixer::Mlgru, ternary: true }
    }
}

/// `state = f state + (1 - f) silu(c)`, then `out = sigmoid(g) state`, for each token. `gates` is `[b, t, 3 width]`,
/// padded past `lengths` `[b]`. Returns `out` `[b, t, width]` and the last state `[b, width]`.
pub(super) fn recur(gates: &Tensor, forget_bias: &Tensor, lengths: &Tensor, state: &Tensor) -> [Tensor; 2] {
    let (t, parts) = (gates.size()[1], gates.chunk(3, 2));
    let padding = Tensor::arange(t, (Kind::Int64, gates.device())).ge_tensor(&lengths.unsqueeze(1)); // [b, t]
    let mut kept = (&parts[0] + forget_bias).sigmoid().masked_fill(&padding.unsqueeze(2), 1);
    let mut added = (kept.neg() + 1) * parts[1].silu();

    // Each round joins a token's stretch of the recurrence to the equally long one before it.
    for span in (0..).map(|round| 1 << round).take_while(|&span| span < t) {
        let earlier = |x: &Tensor, neutral: f64| x.narrow(1, 0, t - span).pad([0, 0, span, 0], "constant", neutral);
        added = added.addcmul(&kept, &earlier(&added, 0.0));
        kept = &kept * earlier(&kept, 1.0);
    }
    let states = added.addcmul(&kept, &state.unsqueeze(1));
    [parts[2].sigmoid() * &states, states.select(1, -1)]
}
