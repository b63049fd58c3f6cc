# The MatMul-free model: `bitnet` with an MLGRU in place of attention.
architecture: {backbone: matmul_free, layers: 2, width: 96, hidden: 192}
recipe: {steps: 3000, learning_rate: 0.003, warmup: 200, weight_decay: 0.1}
tokens_per_step: 1800
calibration_runs: 5
