# "Shallow @ 4K" of the PLUME paper's Table 3: 450M parameters there.
tokenizer: paper
architecture: {backbone: gpt, layers: 12, width: 1536, heads: 24, context: 4096, tied: true}
recipe: {steps: 2000, learning_rate: 0.0007, warmup: 100, weight_decay: 0.1}
# 12 full contexts.
tokens_per_step: 49152
calibration_runs: 1
