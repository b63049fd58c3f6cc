//! The model as fused, vectorised CPU kernels: one generic source, with the instruction set chosen at run time.
//!
//! Every row is summed in the same order wherever it lies in a batch, so a token's loss does not depend on grouping.

mod attention;
mod backward;
mod block;
mod crew;
mod ends;
mod gated;
mod generator;
mod gpt;
mod gradient;
mod lanes;
mod matrix;
mod mixers;
mod norm;
mod product;
mod reader;
mod sampler;
mod scan;
mod scorer;
mod ternary;
#[cfg(target_arch = "x86_64")]
mod ternary_x86;

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

#[cfg(test)]
pub(super) use crew::Crew;
pub use generator::Generator;
pub use gradient::FusedGradient;
pub use product::square_product;
pub use reader::Reader;
pub use sampler::{Grammar, sample};
pub(super) use scorer::FusedScorer;

use super::architecture::{Backbone, Family};
use super::ends::Ends;
use super::gated::{Block, Design, Mixer};
use super::weights::Parameter;
use super::{Architecture, Shape, TokenId, Weights};
use matrix::Matrix;
use ternary::Packed;

/// A model's parameters, or their gradient, laid out for the kernels.
struct Model {
    width: usize,
    shape: Shape,
    ends: Ends<Matrix>,
    backbone: Backbone<Matrix>,
    /// The projections of a ternary model, in place of those in `backbone`.
    packed: Vec<Block<Packed>>,
    /// In a frozen model, the value head of each field that has many classes, as the right factor of a product.
    wide_heads: Vec<Option<Matrix>>,
}

impl Model {
    fn new(architecture: &Architecture, shape: &Shape, make: impl Fn(Parameter) -> Matrix) -> Self {
        let (ends, backbone) = (Ends::new(architecture, shape, &make), Backbone::new(architecture, &make));
        Self {
            width: architecture.width(),
            shape: shape.clone(),
            ends,
            backbone,
            packed: Vec::new(),
            wide_heads: Vec::new(),
        }
    }

    /// `weights` must have passed their check.
    fn load(architecture: &Architecture, shape: &Shape, weights: &Weights) -> Self {
        Self::arranged(architecture, shape, weights, std::convert::identity)
    }

    /// Like [`Self::load`], for weights that are used often enough to repay putting them in panels.
    fn frozen(architecture: &Architecture, shape: &Shape, weights: &Weights) -> Self {
        let model = Self::arranged(architecture, shape, weights, |projection| projection.panels());
        Self { wide_heads: model.wide_heads(), ..model }
    }

    fn arranged(architecture: &Architecture, shape: &Shape, weights: &Weights, arrange: fn(Matrix) -> Matrix) -> Self {
        let ternary = |parameter: &Parameter| parameter.is_ternary().then(|| weights.of(parameter));
        let packed = match Backbone::new(architecture, |it| ternary(&it).map(Packed::new).unwrap_or_default()) {
            Backbone::Gated { design: Design { ternary: true, .. }, blocks } => blocks,
            _ => Vec::new(),
        };
        let model = Self::new(architecture, shape, |it| match (it.is_ternary(), it.is_projection()) {
            (true, _) => Matrix::default(),
            (_, true) => arrange(Matrix::from_array(weights.of(&it))),
            _ => Matrix::from_array(weights.of(&it)),
        });
        Self { packed, ..model }
    }

    /// In the order of the architecture's layout.
    fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.ends.each().chain(self.backbone.each())
    }

    /// Readies the memory of a stream that has read `held` tokens for `new` more. It has a row for each layer.
    fn prepare(&self, memory: &mut Matrix, held: usize, new: usize) {
        match &self.backbone {
            Backbone::Mamba2 { config, .. } if held == 0 => config.forget(memory),
            Backbone::Gpt { config, .. }
            | Backbone::Gated { design: Design { mixer: Mixer::Attention(config), .. }, .. } => {
                attention::reserve(config, memory, held, new)
            }
            Backbone::Gated { design, .. } if held == 0 => memory.resize_zeroed(design.layers, design.width),
            Backbone::Mamba2 { .. } | Backbone::Gated { .. } => {}
        }
    }

    /// Takes `inputs` through all layers into `work.x`, and advances the memory of each segment's stream.
    fn advance<S: Simd>(
        &self,
        simd: S,
        inputs: &[Option<TokenId>],
        segments: &[Segment],
        memories: &mut (impl Memories + ?Sized),
        work: &mut Work,
    ) {
        let Work { x, mamba2, gpt, gated } = work;
        self.embed(simd, inputs, x);
        match self.backbone {
            Backbone::Mamba2 { config, ref blocks } => {
                for (index, block) in blocks.iter().enumerate() {
                    block::Layer { simd, config, index, block }.forward(x, segments, memories, mamba2);
                }
            }
            Backbone::Gpt { config, ref positions, ref blocks } => {
                gpt::add_positions(simd, positions, segments, x);
                for (index, block) in blocks.iter().enumerate() {
                    gpt::Layer { simd, config, index, block }.forward(x, segments, memories, gpt);
                }
            }
            Backbone::Gated { design, ref blocks } => {
                for (index, block) in blocks.iter().enumerate() {
                    let packed = self.packed.get(index);
                    gated::Layer { simd, design, index, block, packed }.forward(x, segments, memories, gated);
                }
            }
        }
    }
}

/// The buffers of a forward pass, which all layers share.
#[derive(Default)]
struct Work {
    x: Matrix,
    mamba2: block::Activations,
    gpt: gpt::Activations,
    gated: gated::Activations,
}

/// Where a layer finds what is kept of each stream.
trait Memories {
    /// A layer calls this once for each segment, with no more work than needs the memory.
    fn with(&mut self, segment: &Segment, work: impl FnOnce(&mut Matrix));
}

impl<T: AsMut<[Matrix]> + ?Sized> Memories for T {
    fn with(&mut self, segment: &Segment, work: impl FnOnce(&mut Matrix)) {
        work(&mut self.as_mut()[segment.stream]);
    }
}

/// Consecutive rows that belong to one stream.
struct Segment {
    rows: Range<usize>,
    /// That stream's index among the memories.
    stream: usize,
    /// How many tokens the stream has read before these.
    position: usize,
}

/// The instruction sets of this CPU whose vectors divide the model's sizes, widest first. The last is scalar, which
/// suits every model; so no kernel needs code for a part of a vector.
pub(super) fn instruction_sets(architecture: &Architecture) -> Vec<Arch> {
    struct Count;
    impl WithSimd for Count {
        type Output = usize;
        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }

    let mut sets = vec![Arch::new(), Arch::Scalar];
    #[cfg(target_arch = "x86_64")]
    sets.splice(1..1, pulp::x86::V3::try_new().map(Arch::V3));
    sets.dedup_by_key(|set| set.dispatch(Count));
    let sizes = match architecture.family() {
        Family::Mamba2(config) => vec![config.width, config.head, config.state],
        Family::Gpt(config) => vec![config.head()],
        Family::Gated(Design { hidden, mixer: Mixer::Attention(config), .. }) => vec![hidden, config.head() / 2],
        Family::Gated(design) => vec![design.hidden, design.width],
    };
    sets.retain(|set| sizes.iter().all(|size| size.is_multiple_of(set.dispatch(Count))));
    sets
}
