# PLUME-Mamba: 447M parameters in the paper.
tokenizer: paper
architecture:
  {backbone: mamba2, layers: 12, width: 1536, expand: 4, state: 128, head: 64, conv: 4, context: 8192, tied: true}
recipe: {steps: 2000, learning_rate: 0.0005, warmup: 100, weight_decay: 0.1}
# 12 full contexts.
tokens_per_step: 98304
calibration_runs: 1
