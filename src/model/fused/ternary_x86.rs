//! The ternary product on x86-64's byte instructions, which have no portable form.
#![expect(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::ternary::{Product, SIDE, Square};

/// Squares whose products a 16-bit sum can hold: each adds at most 4 times 2 times 2 times 127.
const STRETCH: usize = 16;

/// Says whether this CPU has a kernel for vectors of at most `lanes` numbers.
pub(super) fn multiply(lanes: usize, product: &mut Product) -> bool {
    if lanes >= 16 && is_x86_feature_detected!("avx512vnni") && is_x86_feature_detected!("avx512f") {
        // SAFETY: its features were just detected.
        unsafe { vnni(product) };
    } else if lanes >= 8 && is_x86_feature_detected!("avx2") {
        // SAFETY: its feature was just detected.
        unsafe { avx2(product) };
    } else {
        return false;
    }
    true
}

/// Four inputs, as the one number that is broadcast.
#[inline(always)]
fn quad(x: &[i8; SIDE], index: usize) -> i32 {
    bytemuck::cast(x.as_chunks::<4>().0[index])
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn vnni(product: &mut Product) {
    product.by_tiles(|x: [_; 8], squares: [&[Square]; 2]| {
        let mut sums = [[_mm512_setzero_si512(); 2]; 8];
        let depth = squares[0].len();
        assert!(squares[1].len() == depth && x.iter().all(|row| row.len() == depth));
        for at in 0..depth {
            // SAFETY: both types are 64 bytes, and any bytes are valid.
            let mut packed = unsafe { transmute::<[Square; 2], [__m512i; 2]>([squares[0][at], squares[1][at]]) };
            for index in 0..4 {
                for group in 0..2 {
                    let weights = _mm512_and_si512(packed[group], _mm512_set1_epi8(3));
                    packed[group] = _mm512_srli_epi32::<2>(packed[group]);
                    for row in 0..8 {
                        let inputs = _mm512_set1_epi32(quad(&x[row][at], index));
                        sums[row][group] = _mm512_dpbusd_epi32(sums[row][group], weights, inputs);
                    }
                }
            }
        }
        // SAFETY: a vector is 16 of these numbers.
        unsafe { transmute::<[[__m512i; 2]; 8], [[[i32; SIDE]; 2]; 8]>(sums) }
    });
}

#[target_feature(enable = "avx2")]
fn avx2(product: &mut Product) {
    product.by_tiles(|x: [_; 4], [squares]: [&[Square]; 1]| {
        let mut sums = [[_mm256_setzero_si256(); 2]; 4];
        assert!(x.iter().all(|row| row.len() == squares.len()));
        for start in (0..squares.len()).step_by(STRETCH) {
            let mut short = [[_mm256_setzero_si256(); 2]; 4];
            for at in start..squares.len().min(start + STRETCH) {
                // SAFETY: both types are 64 bytes, and any bytes are valid.
                let mut packed = unsafe { transmute::<Square, [__m256i; 2]>(squares[at]) };
                for index in 0..4 {
                    for half in 0..2 {
                        let weights = _mm256_and_si256(packed[half], _mm256_set1_epi8(3));
                        packed[half] = _mm256_srli_epi32::<2>(packed[half]);
                        for row in 0..4 {
                            let pairs = _mm256_maddubs_epi16(weights, _mm256_set1_epi32(quad(&x[row][at], index)));
                            short[row][half] = _mm256_add_epi16(short[row][half], pairs);
                        }
                    }
                }
            }
            for (sum, &short) in sums.as_flattened_mut().iter_mut().zip(short.as_flattened()) {
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(short, _mm256_set1_epi16(1)));
            }
        }
        // SAFETY: two vectors are 16 of these numbers.
        unsafe { transmute::<[[__m256i; 2]; 4], [[[i32; SIDE]; 1]; 4]>(sums) }
    });
}
