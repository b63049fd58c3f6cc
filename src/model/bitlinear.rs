//! BitLinear (Ma et al., 2024): weights of -1, 0 or 1 times one scale, and inputs of 8 bits with a scale for each row.
//!
//! Training keeps f32 weights and rounds them in each step, and the gradient passes straight through the rounding.

use tch::{Kind, Tensor};

use super::{Array, Weights};

/// How the names of such weights end.
pub(super) const SUFFIX: &str = "_ternary";
/// What a row's largest input becomes.
pub(super) const LEVELS: f32 = 127.0;
/// Keeps the scales finite at zero.
pub(super) const LEAST_SCALE: f32 = 1e-5;

/// The training form. Its sums are of whole numbers, and so exact.
pub(super) fn project(x: &Tensor, weight: &Tensor) -> Tensor {
    let rounded = |x: Tensor, limit: f64| x.detach().round().clamp(-limit, limit) + (&x - x.detach());
    let step = x.detach().abs().amax(-1, true).clamp_min(f64::from(LEAST_SCALE)) / f64::from(LEVELS);
    let scale = weight.detach().abs().mean(Kind::Double).to_kind(Kind::Float).clamp_min(f64::from(LEAST_SCALE));
    rounded(x / &step, LEVELS.into()).matmul(&rounded(weight / &scale, 1.0)) * (step * scale)
}

/// A matrix after rounding.
pub(super) struct Signs {
    pub signs: Vec<i8>,
    pub scale: f32,
}

impl Signs {
    pub fn of(array: &Array) -> Self {
        let sum: f64 = array.values.iter().map(|value| f64::from(value.abs())).sum();
        let scale = ((sum / array.values.len() as f64) as f32).max(LEAST_SCALE);
        let sign = |value: &f32| i8::from(value / scale > 0.5) - i8::from(value / scale < -0.5);
        Self { signs: array.values.iter().map(sign).collect(), scale }
    }

    pub fn times(&self, factor: f32, dims: &[usize]) -> Array {
        Array { dims: dims.into(), values: self.signs.iter().map(|&sign| f32::from(sign) * factor).collect() }
    }
}

impl Weights {
    /// The same model without what only further training needs. Its ternary matrices then hold three values, which a
    /// checkpoint stores in two bits.
    pub fn settled(self) -> Self {
        let settle = |array: Array| {
            let rounded = Signs::of(&array);
            let used = rounded.signs.iter().filter(|&&sign| sign != 0).count().max(1);
            // The mean magnitude is the scale, so it must stay as it is.
            rounded.times((f64::from(rounded.scale) * array.values.len() as f64 / used as f64) as f32, &array.dims)
        };
        let each = |(name, array): (String, Array)| match name.ends_with(SUFFIX) {
            true => (name, settle(array)),
            false => (name, array),
        };
        self.into_arrays().map(each).collect()
    }
}

/// A settled matrix in a file: its one magnitude, and each row's signs plus one, four to a byte.
pub(super) struct Stored {
    pub magnitude: f32,
    pub dims: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Stored {
    /// `None` if that would lose anything.
    pub fn of(name: &str, array: &Array) -> Option<Self> {
        let &[rows, columns] = &array.dims[..] else { return None };
        let magnitude = array.values.iter().find(|&&value| value != 0.0).map_or(0.0, |value| value.abs());
        let is_settled = || array.values.iter().all(|&value| value == 0.0 || value.abs() == magnitude);
        let code = |value: f32| 1 + u8::from(value > 0.0) - u8::from(value < 0.0);
        let byte = |four: &[f32]| four.iter().rev().fold(0, |byte, &value| byte << 2 | code(value));
        (name.ends_with(SUFFIX) && columns.is_multiple_of(4) && is_settled()).then(|| Self {
            magnitude,
            dims: vec![rows, columns / 4],
            bytes: array.values.chunks(4).map(byte).collect(),
        })
    }

    pub fn array(mut self) -> Array {
        let values = |byte: u8| [0, 2, 4, 6].map(|shift| (f32::from(byte >> shift & 3) - 1.0) * self.magnitude);
        let values = self.bytes.iter().copied().flat_map(values).collect();
        self.dims.last_mut().into_iter().for_each(|columns| *columns = columns.saturating_mul(4));
        Array { dims: self.dims, values }
    }
}
