# The first PLUME: 140M parameters in the paper.
tokenizer: paper
architecture: {backbone: gpt, layers: 12, width: 768, heads: 12, context: 2048, tied: true}
recipe: {steps: 2000, learning_rate: 0.0007, warmup: 100, weight_decay: 0.1}
# 12 full contexts.
tokens_per_step: 24576
calibration_runs: 1
