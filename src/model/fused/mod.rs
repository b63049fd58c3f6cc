//! The model as fused, vectorised CPU kernels: one generic source, with the instruction set chosen at run time.
//!
//! Every row is summed in the same order wherever it lies in a batch, so a token's loss does not depend on grouping.

mod backward;
mod block;
mod ends;
mod gradient;
mod lanes;
mod matrix;
mod norm;
mod product;
mod sampler;
mod scan;
mod scorer;

use pulp::{Arch, Simd, WithSimd};

pub use gradient::FusedGradient;
pub use product::square_product;
pub use sampler::{Grammar, sample};
pub(super) use scorer::FusedScorer;

use super::ends::Ends;
use super::mamba2::Block;
use super::weights::Parameter;
use super::{Mamba2Config, Shape};
use matrix::Matrix;

/// A model's parameters, or their gradient, laid out for the kernels.
struct Model {
    config: Mamba2Config,
    shape: Shape,
    ends: Ends<Matrix>,
    blocks: Vec<Block<Matrix>>,
}

impl Model {
    fn new(config: &Mamba2Config, shape: &Shape, make: impl Fn(Parameter) -> Matrix) -> Self {
        let blocks = (0..config.layers).map(|layer| Block::new(config, layer, &make)).collect();
        Self { config: *config, shape: shape.clone(), ends: Ends::new(config.width, shape, make), blocks }
    }

    /// In the order of the architecture's layout.
    fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.ends.each().into_iter().chain(self.blocks.iter().flat_map(Block::each))
    }
}

/// The instruction sets of this CPU whose vectors divide the model's sizes, widest first. The last is scalar, which
/// suits every model; so no kernel needs code for a part of a vector.
pub(super) fn instruction_sets(config: &Mamba2Config) -> Vec<Arch> {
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
    let sizes = [config.width, config.head, config.state];
    sets.retain(|set| sizes.iter().all(|size| size.is_multiple_of(set.dispatch(Count))));
    sets
}
