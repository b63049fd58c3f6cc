//! How fast this machine multiplies matrices, which no model can outrun.

use std::thread;

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::race::Turn;
use crate::model::square_product;

/// Sizes at which each product is at its fastest. Ours then stays in a core's own caches.
const OWN_SIZE: usize = 192;
const LIBTORCH_SIZE: usize = 768;
/// Of our product in one run: about a millisecond, so that some run escapes whatever else the machine does.
const REPEATS: usize = 16;

/// Floating-point operations a second of our product, on each of `threads` at once.
pub(super) fn own(threads: usize) -> Result<f64> {
    let work = || {
        let mut product = square_product(OWN_SIZE);
        let Turn { seconds, .. } = Turn::timing(|| {
            (0..REPEATS).for_each(|_| product());
            Ok(())
        })?;
        Ok((REPEATS * 2 * OWN_SIZE.pow(3)) as f64 / seconds)
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        running.into_iter().map(|thread| thread.join().expect("a kernel panicked")).sum()
    })
}

/// The same of libtorch's product.
pub(super) fn libtorch(threads: usize) -> Result<f64> {
    tch::set_num_threads(threads as i32);
    let [a, b, c] = [(); 3].map(|()| Tensor::rand([LIBTORCH_SIZE as i64; 2], (Kind::Float, Device::Cpu)));
    Ok(2.0 * LIBTORCH_SIZE.pow(3) as f64 / Turn::timing(|| Ok(a.f_mm_out(&c, &b).map(drop)?))?.seconds)
}

/// The time that the faster product needs for this many operations.
pub(super) fn turn(operations: usize, threads: usize) -> Result<Turn> {
    Ok(Turn { seconds: operations as f64 / libtorch(threads)?.max(own(threads)?), losses: Vec::new() })
}
