# Depth against width at equal parameters, as in the PLUME paper's Table 3.
recipe: {steps: 800, learning_rate: 0.006, warmup: 40, weight_decay: 0.1}
tokens_per_step: 1024
models:
  - {name: wide, tokenizer: paper, architecture: {backbone: gpt, layers: 2, width: 48, heads: 3, context: 512}}
  - {name: deep, tokenizer: paper, architecture: {backbone: gpt, layers: 7, width: 32, heads: 2, context: 512}}
