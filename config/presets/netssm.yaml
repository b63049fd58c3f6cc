# NetSSM: 170M parameters in the PLUME paper. It gives no state size or recipe, so these are PLUME-Mamba's.
tokenizer: bytes
architecture:
  {backbone: mamba2, layers: 24, width: 768, expand: 4, state: 128, head: 64, conv: 4, context: 4096, tied: true}
recipe: {steps: 2000, learning_rate: 0.0005, warmup: 100, weight_decay: 0.1}
# 12 full contexts.
tokens_per_step: 49152
calibration_runs: 1
