//! The Mamba-2 block (Dao and Gu, 2024) in tensor form, with one group of B and C.
//!
//! Shapes: `b` streams of `t` tokens, in `c` chunks of `q`; `h` heads of `p` channels, each with `n` numbers of state.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::ends::{project, rms_norm};
use super::weights::{Init, Parameter};

pub(super) const CHUNK: i64 = 32;
pub(super) const MAX_TAPS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mamba2Config {
    pub layers: usize,
    pub width: usize,
    /// A block works on `expand * width` channels.
    pub expand: usize,
    /// Numbers of state for each channel.
    pub state: usize,
    /// Channels in a head.
    pub head: usize,
    /// Taps of the convolution.
    pub conv: usize,
    /// With it, a longer episode is read in windows that overlap by half, as a GPT must.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<usize>,
    /// Whether the head shares its matrix with the embedding.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tied: bool,
}

impl Default for Mamba2Config {
    fn default() -> Self {
        Self { layers: 3, width: 96, expand: 2, state: 16, head: 32, conv: 4, context: None, tied: false }
    }
}

impl Mamba2Config {
    pub(super) fn validate(&self) -> Result<()> {
        let Self { layers, width, expand, state, head, conv, .. } = *self;
        for (name, value, limit) in [
            ("layers", layers, 64),
            ("width", width, 4096),
            ("expand", expand, 8),
            ("state", state, 256),
            ("head", head, 256),
            ("conv", conv, MAX_TAPS),
        ] {
            ensure!((1..=limit).contains(&value), "`{name}` is {value}; it must be from 1 to {limit}");
        }
        let inner = self.inner();
        ensure!(inner.is_multiple_of(head), "`head` is {head}; it must divide `width` times `expand`, {inner}");
        Ok(())
    }

    #[inline]
    pub(super) fn inner(&self) -> usize {
        self.expand * self.width
    }

    pub(super) fn heads(&self) -> usize {
        self.inner() / self.head
    }

    /// The channels that pass the convolution: x, B and C.
    pub(super) fn convolved(&self) -> usize {
        self.inner() + 2 * self.state
    }

    /// The outputs of the input projection: z, then x, B and C, then dt.
    pub(super) fn projected(&self) -> usize {
        self.inner() + self.convolved() + self.heads()
    }

    /// What a block remembers of a stream: the convolution's last inputs, and the state of the scan.
    pub(super) fn memory(&self) -> [usize; 2] {
        [(self.conv - 1) * self.convolved(), self.inner() * self.state]
    }
}

/// Each `T` is one parameter: its description, a tensor, a kernel's matrix or a gradient.
pub(super) struct Block<T> {
    pub norm: T,
    pub in_proj: T,
    /// A row for each tap, the oldest first.
    pub conv: T,
    pub conv_bias: T,
    pub dt_bias: T,
    pub a_log: T,
    pub d: T,
    pub gate_norm: T,
    pub out_proj: T,
}

impl<T> Block<T> {
    /// The initial values are those of the paper's reference implementation.
    pub fn new(config: &Mamba2Config, layer: usize, make: impl Fn(Parameter) -> T) -> Self {
        let (width, inner, heads) = (config.width, config.inner(), config.heads());
        let make = |name: &str, dims: &[usize], init| {
            make(Parameter { name: format!("layers.{layer}.{name}"), dims: dims.into(), init })
        };
        // After softplus, log-uniform from 0.001 to 0.1.
        let step = Init::Quantile(|uniform| (0.001 * 100f32.powf(uniform)).exp_m1().ln());
        Self {
            norm: make("norm", &[width], Init::Constant(1.0)),
            in_proj: make("in_proj", &[width, config.projected()], Init::fan_in(width)),
            conv: make("conv", &[config.conv, config.convolved()], Init::fan_in(config.conv)),
            conv_bias: make("conv_bias", &[config.convolved()], Init::fan_in(config.conv)),
            dt_bias: make("dt_bias", &[heads], step),
            a_log: make("a_log", &[heads], Init::Quantile(|uniform| (1.0 + 15.0 * uniform).ln())),
            d: make("d", &[heads], Init::Constant(1.0)),
            gate_norm: make("gate_norm", &[inner], Init::Constant(1.0)),
            out_proj: make("out_proj", &[inner, width], Init::fan_in(inner * config.layers)),
        }
    }

    pub fn each(&self) -> [&T; 9] {
        let Self { norm, in_proj, conv, conv_bias, dt_bias, a_log, d, gate_norm, out_proj } = self;
        [norm, in_proj, conv, conv_bias, dt_bias, a_log, d, gate_norm, out_proj]
    }
}

impl Block<Tensor> {
    /// Takes `input` `[b, t, width]`, padded past `lengths` `[b]`, and each stream's `memory` `[b, _]`. Returns the
    /// output, and the memory after each stream's last token.
    pub fn forward(&self, config: &Mamba2Config, input: &Tensor, lengths: &Tensor, memory: &Tensor) -> [Tensor; 2] {
        let (b, t) = (input.size()[0], input.size()[1]);
        let [inner, h, p, n] = [config.inner(), config.heads(), config.head, config.state].map(|size| size as i64);
        let [history, state] = split(memory, config.memory().map(|size| size as i64));

        let projected = project(&rms_norm(input, &self.norm), &self.in_proj);
        let [z, xbc, dt] = split(&projected, [inner, inner + 2 * n, h]);
        let [xbc, history] = self.convolve(&xbc, lengths, &history);
        let [x, b_in, c_out] = split(&xbc.silu(), [inner, n, n]);
        let x = x.reshape([b, t, h, p]);

        // A step of zero carries the state unchanged through the padding.
        let real = Tensor::arange(t, (Kind::Int64, input.device())).lt_tensor(&lengths.unsqueeze(1)); // [b, t]
        let dt = (dt + &self.dt_bias).softplus() * real.unsqueeze(2); // [b, t, h]
        let log_decay = &dt * -self.a_log.exp();
        let [y, state] = scan(&(&x * dt.unsqueeze(3)), &log_decay, &b_in, &c_out, state.reshape([b, h, p, n]));
        let y = y.addcmul(&x, &self.d.unsqueeze(1)).reshape([b, t, inner]);

        let output = input + project(&rms_norm(&(y * z.silu()), &self.gate_norm), &self.out_proj);
        [output, Tensor::cat(&[history.flatten(1, 2), state.flatten(1, 3)], 1)]
    }

    /// The causal depthwise convolution, and its new history. Shifted products need no change of layout.
    fn convolve(&self, x: &Tensor, lengths: &Tensor, history: &Tensor) -> [Tensor; 2] {
        let (b, t, channels, taps) = (x.size()[0], x.size()[1], x.size()[2], self.conv.size()[0]);
        let x = Tensor::cat(&[&history.reshape([b, taps - 1, channels]), x], 1);
        let add_tap = |sum: Tensor, tap| sum.addcmul(&x.narrow(1, tap, t), &self.conv.get(tap));
        let last = lengths.unsqueeze(1) + Tensor::arange(taps - 1, (Kind::Int64, x.device())); // [b, taps - 1]
        let history = x.gather(1, &last.unsqueeze(2).expand([-1, -1, channels], false), false);
        [(0..taps).fold(self.conv_bias.shallow_clone(), add_tap), history]
    }
}

/// `state = exp(log_decay) state + x B`, then `y = state C`, for each token: by matrix products within a chunk, and
/// by the recurrence between chunks. Returns `y` `[b, t, h, p]` and the last state `[b, h, p, n]`.
fn scan(x: &Tensor, log_decay: &Tensor, b_in: &Tensor, c_out: &Tensor, mut state: Tensor) -> [Tensor; 2] {
    let t = x.size()[1];
    let c = (t + CHUNK - 1) / CHUNK;
    let q = (t + c - 1) / c;
    let chunked = |x: &Tensor| x.constant_pad_nd([0, 0, 0, 0, 0, c * q - t]).unflatten(1, [c, q]).transpose(2, 3);
    let x = chunked(x).contiguous(); // [b, c, h, q, p]
    let log_decay = chunked(&log_decay.unsqueeze(3)); // [b, c, h, q, 1]
    let (b_in, c_out) = (chunked(&b_in.unsqueeze(2)), chunked(&c_out.unsqueeze(2))); // [b, c, 1, q, n]

    // Masked accumulation, since a difference of prefix sums loses precision.
    let between = log_decay.expand([-1, -1, -1, q, q], false).tril(-1).cumsum(3, None).exp(); // [b, c, h, q, q]
    let within = (c_out.matmul(&b_in.transpose(3, 4)).tril(0) * &between).matmul(&x); // [b, c, h, q, p]

    let added = (x * between.select(3, -1).unsqueeze(4)).transpose(3, 4).matmul(&b_in); // [b, c, h, p, n]
    let since_start = log_decay.cumsum(3, None).exp(); // [b, c, h, q, 1]
    let mut entering = Vec::new();
    for (added, decay) in added.unbind(1).iter().zip(since_start.narrow(3, q - 1, 1).unbind(1)) {
        let next = added.addcmul(&state, &decay);
        entering.push(std::mem::replace(&mut state, next));
    }
    let carried = c_out.matmul(&Tensor::stack(&entering, 1).transpose(3, 4)); // [b, c, h, q, p]
    [within.addcmul(&carried, &since_start).transpose(2, 3).flatten(1, 2).narrow(1, 0, t), state]
}

fn split<const N: usize>(x: &Tensor, sizes: [i64; N]) -> [Tensor; N] {
    x.split_with_sizes(&sizes[..], -1).try_into().expect("one part for each size")
}
