# Trains in seconds, for trying things out.
architecture: {backbone: mamba2, layers: 2, width: 32, expand: 2, state: 16, head: 16, conv: 4}
recipe: {steps: 1000, learning_rate: 0.01, warmup: 50, weight_decay: 0.1}
tokens_per_step: 1200
calibration_runs: 1
