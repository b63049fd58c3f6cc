# Fits a trained model to a site. It is what `train --from` uses.
recipe: {steps: 500, learning_rate: 0.0006, warmup: 30, weight_decay: 0}
tokens_per_step: 1800
calibration_runs: 5
