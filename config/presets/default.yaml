# The built-in model.
architecture: {backbone: mamba2, layers: 3, width: 96, expand: 2, state: 16, head: 32, conv: 4}
recipe: {steps: 5000, learning_rate: 0.003, warmup: 200, weight_decay: 0.03}
tokens_per_step: 1800
calibration_runs: 5
