//! AdamW. tch has one, but cannot save its state, which an exact resumption needs.

use tch::Tensor;

use crate::model::{Array, Network, Weights};

const BETA1: f64 = 0.9;
const BETA2: f64 = 0.95;
const EPSILON: f64 = 1e-8;

/// The running means of the gradient and of its square, under the names of their parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    pub first: Weights,
    pub second: Weights,
}

pub(super) struct AdamW {
    /// In the order of the network's tensors.
    first: Vec<Tensor>,
    second: Vec<Tensor>,
}

/// The settings of one update.
pub(super) struct Update {
    /// Counted from 1.
    pub step: usize,
    pub learning_rate: f64,
    pub weight_decay: f64,
}

impl AdamW {
    pub fn new(network: &Network) -> Self {
        let zeros = || network.tensors().map(|(_, tensor)| tensor.zeros_like()).collect();
        Self { first: zeros(), second: zeros() }
    }

    pub fn restore(network: &Network, moments: &Moments) -> anyhow::Result<Self> {
        let tensors = |moment: &Weights| {
            moment.check(network.architecture(), network.shape())?;
            anyhow::Ok(moment.iter().map(|(_, array)| array.to_tensor(network.device())).collect())
        };
        Ok(Self { first: tensors(&moments.first)?, second: tensors(&moments.second)? })
    }

    pub fn moments(&self, network: &Network) -> Moments {
        let named = |moment: &[Tensor]| {
            network.tensors().zip(moment).map(|((name, _), tensor)| (name.into(), Array::from_tensor(tensor))).collect()
        };
        Moments { first: named(&self.first), second: named(&self.second) }
    }

    pub fn update(&mut self, network: &Network, gradient: &[Tensor], update: &Update) {
        let _no_grad = tch::no_grad_guard();
        let Update { step, learning_rate, weight_decay } = *update;
        let [unbias1, unbias2] = [BETA1, BETA2].map(|beta| 1.0 - beta.powf(step as f64));
        let moments = self.first.iter_mut().zip(&mut self.second);
        for (((_, parameter), gradient), (first, second)) in network.tensors().zip(gradient).zip(moments) {
            let _ = first.lerp_(gradient, 1.0 - BETA1);
            let _ = second.lerp_(&(gradient * gradient), 1.0 - BETA2);
            let mut divisor = second.sqrt();
            divisor += EPSILON * unbias2.sqrt();
            let mut change = &*first / divisor;
            change *= learning_rate * unbias2.sqrt() / unbias1;

            let mut parameter = parameter.shallow_clone();
            // Norms, biases, A and D are the vectors, and do not decay.
            if parameter.dim() > 1 {
                parameter *= 1.0 - learning_rate * weight_decay;
            }
            parameter -= change;
        }
    }
}

#[cfg(test)]
mod tests {
    use tch::Device;
    use tch::nn::{self, OptimizerConfig};

    use super::*;
    use crate::model::{Architecture, Mamba2Config, Shape};

    #[test]
    fn updates_equal_those_of_libtorch() {
        let config = Mamba2Config { layers: 1, width: 4, expand: 1, state: 2, head: 2, conv: 2, ..Default::default() };
        let network = Network::new(&Architecture::Mamba2(config), &Shape::new(vec![2, 3]), Device::Cpu, 1).unwrap();
        let store = nn::VarStore::new(Device::Cpu);
        let copy = |(name, tensor): (&str, &Tensor)| {
            let undecayed = ["norm", "bias", "a_log", ".d", "start"].iter().any(|end| name.ends_with(end));
            store.root().set_group(undecayed.into()).var_copy(&name.replace('.', "_"), tensor)
        };
        let copies: Vec<_> = network.tensors().map(copy).collect();
        let reference = nn::AdamW { beta1: 0.9, beta2: 0.95, wd: 0.3, eps: 1e-8, amsgrad: false };
        let mut reference = reference.build(&store, 0.05).unwrap();
        reference.set_weight_decay_group(1, 0.0);

        let mut optimiser = AdamW::new(&network);
        for step in 1..=6 {
            let gradient: Vec<_> = copies.iter().map(|copy| (copy.detach() * 3.0 + step as f64).sin()).collect();
            optimiser.update(&network, &gradient, &Update { step, learning_rate: 0.05, weight_decay: 0.3 });
            reference.backward_step(&copies.iter().zip(&gradient).map(|(copy, part)| (copy * part).sum(None)).sum());
        }
        for ((name, ours), theirs) in network.tensors().zip(&copies) {
            assert!(ours.allclose(theirs, 1e-5, 1e-6, false), "{name}");
        }
    }
}
