# PLUME-Deep: 467M parameters in the paper.
tokenizer: paper
architecture: {backbone: gpt, layers: 24, width: 1152, heads: 18, context: 4096, tied: true}
recipe: {steps: 2000, learning_rate: 0.0007, warmup: 100, weight_decay: 0.1}
# 12 full contexts.
tokens_per_step: 49152
calibration_runs: 1
