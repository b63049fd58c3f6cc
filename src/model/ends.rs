//! The two ends that every backbone shares: tokens to vectors, and vectors to the odds of the next token.

use tch::{Kind, Tensor};

use super::weights::{Init, Parameter};
use super::{Architecture, Shape, TokenId};

/// Keeps normalisation finite at zero.
pub(super) const NORM_EPSILON: f32 = 1e-5;

/// The range of an embedding's first values. It is as large as a block's first outputs, so that a token is not lost
/// among them; but one that is also the head must start with small logits.
pub(super) fn embedding_bound(width: usize, tied: bool) -> f32 {
    if tied { (width as f32).sqrt().recip() } else { 0.5 }
}

/// Each `T` is one parameter: its description, a tensor, a kernel's matrix or a gradient.
pub(super) struct Ends<T> {
    /// The input before an episode's first token.
    pub start: T,
    pub field_embedding: T,
    pub value_embedding: T,
    pub norm: T,
    /// With it the norm is GPT-2's layer norm, and without it an RMS norm.
    pub norm_bias: Option<T>,
    pub field_head: T,
    pub field_bias: T,
    /// A row for each class, so that the classes of one field lie together. `None` if tied to the embedding.
    pub value_head: Option<T>,
    pub value_bias: T,
}

impl<T> Ends<T> {
    pub fn new(architecture: &Architecture, shape: &Shape, make: impl Fn(Parameter) -> T) -> Self {
        let (width, tied, is_gpt) =
            (architecture.width(), architecture.is_tied(), matches!(architecture, Architecture::Gpt(_)));
        let (fields, classes) = (shape.fields(), shape.total_classes());
        let embedding = Init::Within(embedding_bound(width, tied));
        let make = |name: &str, dims: &[usize], init| make(Parameter { name: name.into(), dims: dims.into(), init });
        Self {
            start: make("embedding.start", &[width], embedding),
            field_embedding: make("embedding.field", &[fields, width], embedding),
            value_embedding: make("embedding.value", &[classes, width], embedding),
            norm: make("head.norm", &[width], Init::Constant(1.0)),
            norm_bias: is_gpt.then(|| make("head.norm_bias", &[width], Init::Constant(0.0))),
            field_head: make("head.field", &[width, fields], Init::fan_in(width)),
            field_bias: make("head.field_bias", &[fields], Init::Constant(0.0)),
            value_head: (!tied).then(|| make("head.value", &[classes, width], Init::fan_in(width))),
            value_bias: make("head.value_bias", &[classes], Init::Constant(0.0)),
        }
    }

    pub fn each(&self) -> impl Iterator<Item = &T> {
        let embedding = [&self.start, &self.field_embedding, &self.value_embedding];
        let norm = [&self.norm].into_iter().chain(&self.norm_bias);
        let head = [&self.field_head, &self.field_bias].into_iter().chain(&self.value_head).chain([&self.value_bias]);
        embedding.into_iter().chain(norm).chain(head)
    }

    #[inline]
    pub fn value_head(&self) -> &T {
        self.value_head.as_ref().unwrap_or(&self.value_embedding)
    }

    #[inline]
    pub fn value_head_mut(&mut self) -> &mut T {
        self.value_head.as_mut().unwrap_or(&mut self.value_embedding)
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
        let hidden = match &self.norm_bias {
            Some(bias) => layer_norm(hidden, &self.norm, bias),
            None => rms_norm(hidden, &self.norm),
        };
        let fields = self.field_bias.addmm(&hidden, &self.field_head).log_softmax(1, None);

        let within = Tensor::arange(shape.widest() as i64, (Kind::Int64, hidden.device()));
        let own = column(&|token| shape.span(token.field).start) + within; // [n, widest]
        let padding = own.ge_tensor(&column(&|token| shape.span(token.field).end));
        let values = project(&hidden, &self.value_head().tr()) + &self.value_bias; // [n, classes]
        let values = values.gather(1, &own.masked_fill(&padding, 0), false);
        let values = values.masked_fill(&padding, f64::NEG_INFINITY).log_softmax(1, None);

        let field = fields.gather(1, &column(&|token| token.field.into()), false);
        let value = values.gather(1, &column(&|token| token.value.into()), false);
        Prediction { fields, values, losses: -Tensor::cat(&[field, value], 1) }
    }

    /// An index tensor on the model's device.
    pub fn indices<I: Copy>(&self, items: &[I], of: impl Fn(I) -> usize) -> Tensor {
        let indices: Vec<_> = items.iter().map(|&item| of(item) as i64).collect();
        // Not blocking, or the copy would wait for all that a GPU has queued.
        Tensor::from_slice(&indices).to_device_(self.start.device(), Kind::Int64, true, false)
    }
}

/// `x` times a matrix, in the matrix's precision. The result is f32.
pub(super) fn project(x: &Tensor, matrix: &Tensor) -> Tensor {
    x.to_kind(matrix.kind()).matmul(matrix).to_kind(Kind::Float)
}

pub(super) fn layer_norm(x: &Tensor, weight: &Tensor, bias: &Tensor) -> Tensor {
    x.layer_norm(weight.size(), Some(weight), Some(bias), NORM_EPSILON.into(), false)
}

pub(super) fn rms_norm(x: &Tensor, weight: &Tensor) -> Tensor {
    x * ((x * x).mean_dim(-1, true, None) + f64::from(NORM_EPSILON)).rsqrt() * weight
}
