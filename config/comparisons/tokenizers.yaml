# Tokenizer by backbone, as in the PLUME paper's Table 1, but with depth, context and size matched.
recipe: {steps: 800, learning_rate: 0.006, warmup: 40, weight_decay: 0.1}
tokens_per_step: 1024
models:
  - name: paper-gpt
    tokenizer: paper
    architecture: &gpt {backbone: gpt, layers: 2, width: 48, heads: 3, context: 512}
  - name: paper-mamba2
    tokenizer: paper
    architecture: &mamba2 {backbone: mamba2, layers: 2, width: 48, expand: 4, state: 16, head: 32, conv: 4, context: 512}
  - {name: bytes-gpt, tokenizer: bytes, architecture: *gpt}
  - {name: bytes-mamba2, tokenizer: bytes, architecture: *mamba2}
  - {name: fields-gpt, tokenizer: fields, architecture: *gpt}
  - {name: fields-mamba2, tokenizer: fields, architecture: *mamba2}
