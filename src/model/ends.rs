//! The two ends that every backbone shares: tokens to vectors, and vectors to the odds of the next token.

use tch::{Kind, Tensor};

use super::weights::{Init, Parameter};
use super::{Shape, TokenId};

/// Keeps RMS normalisation finite at zero.
pub(super) const NORM_EPSILON: f32 = 1e-5;

/// As large as a block's first outputs, so that a token is not lost among them when training starts.
const EMBEDDING: Init = Init::Within(0.5);

/// Each `T` is one parameter: its description, a tensor, a kernel's matrix or a gradient.
pub(super) struct Ends<T> {
    /// The input before an episode's first token.
    pub start: T,
    pub field_embedding: T,
    pub value_embedding: T,
    pub norm: T,
    pub field_head: T,
    pub field_bias: T,
    /// A row for each class, so that the classes of one field lie together.
    pub value_head: T,
    pub value_bias: T,
}

impl<T> Ends<T> {
    pub fn new(width: usize, shape: &Shape, make: impl Fn(Parameter) -> T) -> Self {
        let (fields, classes) = (shape.fields(), shape.total_classes());
        let make = |name: &str, dims: &[usize], init| make(Parameter { name: name.into(), dims: dims.into(), init });
        Self {
            start: make("embedding.start", &[width], EMBEDDING),
            field_embedding: make("embedding.field", &[fields, width], EMBEDDING),
            value_embedding: make("embedding.value", &[classes, width], EMBEDDING),
            norm: make("head.norm", &[width], Init::Constant(1.0)),
            field_head: make("head.field", &[width, fields], Init::fan_in(width)),
            field_bias: make("head.field_bias", &[fields], Init::Constant(0.0)),
            value_head: make("head.value", &[classes, width], Init::fan_in(width)),
            value_bias: make("head.value_bias", &[classes], Init::Constant(0.0)),
        }
    }

    pub fn each(&self) -> [&T; 8] {
        let Self { start, field_embedding, value_embedding, norm, field_head, field_bias, value_head, value_bias } =
            self;
        [start, field_embedding, value_embedding, norm, field_head, field_bias, value_head, value_bias]
    }
}

/// What the head makes of `n` tokens.
pub(super) struct Prediction {
    /// Log-probabilities, `[n, fields]`.
    pub fields: Tensor,
    /// Log-probabilities of the classes of each token's own field, padded with -∞, `[n, widest]`.
    pub values: Tensor,
    /// The field's and the value's, `[n, 2]`.
    pub losses: Tensor,
}

impl Ends<Tensor> {
    /// `None` stands for the start of an episode. Returns `[n, width]`.
    pub fn embed(&self, shape: &Shape, inputs: &[Option<TokenId>]) -> Tensor {
        let fields = self.indices(inputs, |input| input.map_or(0, |token| token.field.into()));
        let classes = self.indices(inputs, |input| input.map_or(0, |token| shape.class(token)));
        let is_start = self.indices(inputs, |input| input.is_none().into()).eq(1).unsqueeze(1);
        let tokens = self.field_embedding.index_select(0, &fields) + self.value_embedding.index_select(0, &classes);
        self.start.where_self(&is_start, &tokens)
    }

    /// `hidden` is the backbone's output before each target, `[n, width]`.
    pub fn predict(&self, shape: &Shape, hidden: &Tensor, targets: &[TokenId]) -> Prediction {
        let column = |of: &dyn Fn(TokenId) -> usize| self.indices(targets, of).unsqueeze(1); // [n, 1]
        let hidden = rms_norm(hidden, &self.norm);
        let fields = self.field_bias.addmm(&hidden, &self.field_head).log_softmax(1, None);

        let within = Tensor::arange(shape.widest() as i64, (Kind::Int64, hidden.device()));
        let own = column(&|token| shape.span(token.field).start) + within; // [n, widest]
        let padding = own.ge_tensor(&column(&|token| shape.span(token.field).end));
        let values = hidden.linear(&self.value_head, Some(&self.value_bias)); // [n, classes]
        let values = values.gather(1, &own.masked_fill(&padding, 0), false);
        let values = values.masked_fill(&padding, f64::NEG_INFINITY).log_softmax(1, None);

        let field = fields.gather(1, &column(&|token| token.field.into()), false);
        let value = values.gather(1, &column(&|token| token.value.into()), false);
        Prediction { fields, values, losses: -Tensor::cat(&[field, value], 1) }
    }

    /// An index tensor on the model's device.
    pub fn indices<I: Copy>(&self, items: &[I], of: impl Fn(I) -> usize) -> Tensor {
        let indices: Vec<_> = items.iter().map(|&item| of(item) as i64).collect();
        Tensor::from_slice(&indices).to_device(self.start.device())
    }
}

pub(super) fn rms_norm(x: &Tensor, weight: &Tensor) -> Tensor {
    x * ((x * x).mean_dim(-1, true, None) + f64::from(NORM_EPSILON)).rsqrt() * weight
}
