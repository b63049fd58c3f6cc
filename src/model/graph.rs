//! A network's tensors arranged for computing, and the padded batches that pass through them.

use tch::{Kind, Tensor};

use super::architecture::Backbone;
use super::ends::Ends;
use super::gated::Mixer;
use super::passage::Passage;
use super::weights::Parameter;
use super::{Architecture, Shape, TokenId};

pub(super) struct Graph {
    pub shape: Shape,
    pub ends: Ends<Tensor>,
    pub backbone: Backbone<Tensor>,
}

/// Passages, padded to the longest.
pub(super) struct Pass {
    /// The first layer's input, `[b, t, width]`.
    pub embedded: Tensor,
    /// `[b]`
    pub lengths: Tensor,
    /// The tokens to predict, in order, and where each lies among the `b t` rows.
    pub targets: Vec<TokenId>,
    pub rows: Tensor,
}

impl Graph {
    /// The matrices of the large products are cast to `products`. All else stays f32.
    pub fn new(architecture: &Architecture, shape: &Shape, products: Kind, find: impl Fn(&str) -> Tensor) -> Self {
        let cast = |parameter: Parameter| match parameter.is_projection() {
            true => find(&parameter.name).to_kind(products),
            false => find(&parameter.name),
        };
        let mut ends = Ends::new(architecture, shape, cast);
        ends.value_head = Some(ends.value_head().to_kind(products));
        Self { shape: shape.clone(), ends, backbone: Backbone::new(architecture, cast) }
    }

    /// `starts` gives the position of each passage's first token in its window.
    pub fn pass(&self, passages: &[Passage], starts: impl Iterator<Item = usize>) -> Pass {
        let longest = passages.iter().map(|passage| passage.tokens.len()).max().unwrap_or(0);
        let (mut inputs, mut places, mut targets, mut rows) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (passage, start) in passages.iter().zip(starts) {
            let first = inputs.len();
            inputs.extend(passage.inputs());
            places.extend(start..start + passage.tokens.len());
            let (predicting, predicted) = passage.targets();
            rows.extend(predicting.into_iter().map(|row| first + row));
            targets.extend(predicted);
            inputs.resize(first + longest, None);
            places.resize(first + longest, 0);
        }
        let mut embedded = self.ends.embed(&self.shape, &inputs);
        if let Backbone::Gpt { positions, .. } = &self.backbone {
            embedded += positions.index_select(0, &self.ends.indices(&places, |place| place));
        }
        Pass {
            embedded: embedded.unflatten(0, [-1, longest as i64]),
            lengths: self.ends.indices(passages, |passage| passage.tokens.len()),
            targets,
            rows: self.ends.indices(&rows, |row| row),
        }
    }

    /// One layer, over streams that begin with this pass and of which nothing is kept.
    pub fn layer(&self, layer: usize, x: &Tensor, pass: &Pass) -> Tensor {
        let recur = |memory: usize, block: &dyn Fn(&Tensor) -> [Tensor; 2]| {
            let [output, _] = block(&Tensor::zeros([x.size()[0], memory as i64], (Kind::Float, x.device())));
            output
        };
        match &self.backbone {
            Backbone::Mamba2 { config, blocks } => {
                recur(config.memory().iter().sum(), &|memory| blocks[layer].forward(config, x, &pass.lengths, memory))
            }
            Backbone::Gpt { config, blocks, .. } => blocks[layer].forward(config, x, None),
            Backbone::Gated { design, blocks } => match &design.mixer {
                Mixer::Attention(config) => blocks[layer].attend(design, config, x, None),
                Mixer::Mlgru => recur(design.width, &|state| blocks[layer].recur(design, x, &pass.lengths, state)),
            },
        }
    }
}

impl Pass {
    /// The rows of the last layer's output that precede a target, `[targets, width]`.
    pub fn hidden(&self, x: &Tensor) -> Tensor {
        x.flatten(0, 1).index_select(0, &self.rows)
    }
}
