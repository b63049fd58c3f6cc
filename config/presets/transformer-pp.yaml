# Transformer++: RMS norms, rotary positions and SwiGLU, at about the size of the built-in model.
architecture: {backbone: transformer_pp, layers: 2, width: 96, heads: 3, hidden: 192, context: 1024}
recipe: {steps: 3000, learning_rate: 0.003, warmup: 200, weight_decay: 0.1}
tokens_per_step: 1800
calibration_runs: 5
