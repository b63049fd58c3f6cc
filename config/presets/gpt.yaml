# The 24-layer GPT in models/gpt.safetensors.
architecture: {backbone: gpt, layers: 24, width: 32, heads: 2, context: 384}
recipe: {steps: 5000, learning_rate: 0.003, warmup: 200, weight_decay: 0.03}
tokens_per_step: 1800
calibration_runs: 3
