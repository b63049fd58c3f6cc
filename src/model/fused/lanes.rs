//! A SIMD vector with arithmetic operators, and the elementary functions on it.

use std::f32::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E, SQRT_2};
use std::iter::StepBy;
use std::ops::{Add, Div, Mul, Range, Sub};

use pulp::Simd;

/// Compiles a block for the instruction set of `simd`. All that it calls must be inlined, or be vectorised itself.
macro_rules! vectorised {
    ($simd:expr, $body:block) => {
        $simd.run(
            #[inline(always)]
            move || $body,
        )
    };
}
pub(super) use vectorised;

/// Asks for a line to be brought near. Any address will do.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub(super) fn prefetch(_address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, and every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lanes<S: Simd>(S, S::f32s);

pub(super) trait Vectors: Simd {
    /// The bound makes the closure `FnOnce`. Any other is called through a shim, which is not always inlined.
    #[inline(always)]
    fn run(self, kernel: impl FnOnce()) {
        self.vectorize(kernel);
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Lanes<Self> {
        Lanes(self, self.splat_f32s(value))
    }

    #[inline(always)]
    fn load(self, values: &[f32], at: usize) -> Lanes<Self> {
        Lanes(self, Self::as_simd_f32s(&values[at..at + Self::F32_LANES]).0[0])
    }

    /// Where each vector of a range begins.
    #[inline(always)]
    fn steps(self, range: Range<usize>) -> StepBy<Range<usize>> {
        range.step_by(Self::F32_LANES)
    }

    #[inline(always)]
    fn dot(self, a: &[f32], b: &[f32], len: usize) -> f32 {
        let mut sum = self.splat(0.0);
        for at in self.steps(0..len) {
            sum = self.load(a, at).mul_add(self.load(b, at), sum);
        }
        sum.sum()
    }

    /// `sum += scale * values`
    #[inline(always)]
    fn add_scaled(self, sum: &mut [f32], scale: f32, values: &[f32], len: usize) {
        for at in self.steps(0..len) {
            self.load(values, at).mul_add(self.splat(scale), self.load(sum, at)).store(sum, at);
        }
    }
}

impl<S: Simd> Vectors for S {}

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $trait for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);
operator!(Div, div, div_f32s);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn store(self, values: &mut [f32], at: usize) {
        S::as_mut_simd_f32s(&mut values[at..at + S::F32_LANES]).0[0] = self.1;
    }

    #[inline(always)]
    pub fn add_to(self, values: &mut [f32], at: usize) {
        (self + self.0.load(values, at)).store(values, at);
    }

    /// `self * factor + addend`
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, addend.1))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f32s(self.1, other.1))
    }

    /// Keeps the first `count` lanes, and sets any others to `rest`.
    #[inline(always)]
    pub fn first(self, count: usize, rest: f32) -> Self {
        const LANES: [f32; 16] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
        let simd = self.0;
        if count >= S::F32_LANES {
            return self;
        }
        let kept = simd.less_than_f32s(simd.load(&LANES, 0).1, simd.splat_f32s(count as f32));
        Self(simd, simd.select_f32s(kept, self.1, simd.splat_f32s(rest)))
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.0.reduce_sum_f32s(self.1)
    }

    #[inline(always)]
    pub fn highest(self) -> f32 {
        self.0.reduce_max_f32s(self.1)
    }

    /// Coefficients from the highest power down.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.0.splat(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(self, self.0.splat(coefficient));
        }
        sum
    }

    /// Saturates at e^±50, far enough from the denormal numbers, which are slow.
    #[inline(always)]
    pub fn exp(self) -> Self {
        // Adding this rounds to a whole number, and leaves it in the lowest bits.
        const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
        // Fitted to 2^x between -1/2 and 1/2, where it is within 1e-7 of it.
        const POWER_OF_2: [f32; 6] = [1.326_472_7e-3, 9.671_513e-3, 5.550_733_6e-2, 0.240_222_42, LN_2 - 1.8e-7, 1.0];

        let simd = self.0;
        let x = Self(simd, simd.min_f32s(self.1, simd.splat_f32s(50.0))).max(simd.splat(-50.0));
        let rounded = x.mul_add(simd.splat(LOG2_E), simd.splat(ROUNDER));
        let fraction = x.mul_add(simd.splat(LOG2_E), simd.splat(ROUNDER) - rounded).polynomial(POWER_OF_2);
        let exponent = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(rounded.1), simd.splat_u32s(23));
        Self(simd, simd.transmute_f32s_u32s(simd.add_u32s(simd.transmute_u32s_f32s(fraction.1), exponent)))
    }

    #[inline(always)]
    pub fn negated(self) -> Self {
        Self(self.0, self.0.neg_f32s(self.1))
    }

    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        self.0.splat(1.0) / (self.0.splat(1.0) + self.negated().exp())
    }

    #[inline(always)]
    pub fn silu(self) -> Self {
        self / (self.0.splat(1.0) + self.negated().exp())
    }

    /// SiLU and its derivative.
    #[inline(always)]
    pub fn silu_with_slope(self) -> (Self, Self) {
        let sigmoid = self.sigmoid();
        let silu = self * sigmoid;
        (silu, silu.mul_add(self.0.splat(1.0) - sigmoid, sigmoid))
    }

    /// GELU in its tanh approximation, which is `x sigmoid(u)` for a cubic `u`, and its derivative.
    #[inline(always)]
    pub fn gelu_with_slope(self) -> (Self, Self) {
        const LINEAR: f32 = FRAC_2_SQRT_PI * SQRT_2;
        const CUBIC: f32 = 0.044715 * LINEAR;

        let square = self * self;
        let sigmoid = (self * square.polynomial([CUBIC, LINEAR])).sigmoid();
        let gelu = self * sigmoid;
        (gelu, (gelu * (self.0.splat(1.0) - sigmoid)).mul_add(square.polynomial([3.0 * CUBIC, LINEAR]), sigmoid))
    }

    /// `max(x, 0) + ln(1 + e)` with `e = exp(-|x|)`, where the logarithm is `2 atanh(e / (2 + e))`.
    #[inline(always)]
    pub fn softplus(self) -> Self {
        let e = self.max(self.negated()).negated().exp();
        let s = e / (self.0.splat(2.0) + e);
        let series = (s * s).polynomial([2.0 / 13.0, 2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
        s.mul_add(series, self.max(self.0.splat(0.0)))
    }
}
