//! The model as fused, vectorised CPU kernels: one generic source, with the instruction set chosen at run time.
//!
//! Every row is summed in the same order wherever it lies in a batch, so a token's loss does not depend on grouping.

mod attention;
mod backward;
mod block;
mod ends;
mod gpt;
mod gradient;
mod lanes;
mod matrix;
mod norm;
mod product;
mod sampler;
mod scan;
mod scorer;

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

pub use gradient::FusedGradient;
pub use product::square_product;
pub use sampler::{Grammar, sample};
pub(super) use scorer::FusedScorer;

use super::architecture::Backbone;
use super::ends::Ends;
use super::weights::Parameter;
use super::{Architecture, Shape, TokenId};
use matrix::Matrix;

/// A model's parameters, or their gradient, laid out for the kernels.
struct Model {
    width: usize,
    shape: Shape,
    ends: Ends<Matrix>,
    backbone: Backbone<Matrix>,
}

impl Model {
    fn new(architecture: &Architecture, shape: &Shape, make: impl Fn(Parameter) -> Matrix) -> Self {
        let (ends, backbone) = (Ends::new(architecture, shape, &make), Backbone::new(architecture, &make));
        Self { width: architecture.width(), shape: shape.clone(), ends, backbone }
    }

    /// In the order of the architecture's layout.
    fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.ends.each().chain(self.backbone.each())
    }

    /// Readies the memory of a stream that has read `held` tokens for `new` more. It has a row for each layer.
    fn prepare(&self, memory: &mut Matrix, held: usize, new: usize) {
        match &self.backbone {
            Backbone::Mamba2 { config, .. } if held == 0 => config.forget(memory),
            Backbone::Mamba2 { .. } => {}
            Backbone::Gpt { config, .. } => attention::reserve(config, memory, held, new),
        }
    }

    /// Takes `inputs` through all layers into `work.x`, and advances the memory of each segment's stream.
    fn advance<S: Simd>(
        &self,
        simd: S,
        inputs: &[Option<TokenId>],
        segments: &[Segment],
        memories: &mut [Matrix],
        work: &mut Work,
    ) {
        let Work { x, mamba2, gpt } = work;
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
        }
    }
}

/// The buffers of a forward pass, which all layers share.
#[derive(Default)]
struct Work {
    x: Matrix,
    mamba2: block::Activations,
    gpt: gpt::Activations,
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
    let sizes = match architecture {
        Architecture::Mamba2(config) => vec![config.width, config.head, config.state],
        Architecture::Gpt(config) => vec![config.head()],
    };
    sets.retain(|set| sizes.iter().all(|size| size.is_multiple_of(set.dispatch(Count))));
    sets
}
