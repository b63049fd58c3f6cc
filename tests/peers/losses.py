"""Prints, as JSON, the losses that transformers gives with the weights of airlint checkpoints.

    losses.py CHECKPOINT...

Each checkpoint has one field, and holds the tokens to score as its metadata. Token 0 stands before them.
"""

import json
import sys
from typing import Any

import torch
from safetensors import safe_open
from transformers import GPT2Config, GPT2LMHeadModel, Mamba2Config, Mamba2ForCausalLM

Tensors = dict[str, torch.Tensor]

GPT2_PARTS = {
    "ln_1": "attention_norm",
    "attn.c_attn": "qkv_proj",
    "attn.c_proj": "out_proj",
    "ln_2": "perceptron_norm",
    "mlp.c_fc": "up_proj",
    "mlp.c_proj": "down_proj",
}


def gpt2(size: dict[str, Any], ours: Tensors) -> tuple[torch.nn.Module, Tensors]:
    config = GPT2Config(
        vocab_size=len(ours["embedding.value"]),
        n_positions=size["context"],
        n_embd=size["width"],
        n_layer=size["layers"],
        n_head=size["heads"],
        tie_word_embeddings=size["tied"],
        bos_token_id=0,
        eos_token_id=0,
    )
    weights = {
        "wte.weight": ours["embedding.value"],
        "wpe.weight": ours["embedding.position"],
        "ln_f.weight": ours["head.norm"],
        "ln_f.bias": ours["head.norm_bias"],
    }
    for layer in range(size["layers"]):
        for theirs, name in GPT2_PARTS.items():
            weights[f"h.{layer}.{theirs}.weight"] = ours[f"layers.{layer}.{name}"]
            weights[f"h.{layer}.{theirs}.bias"] = ours[f"layers.{layer}.{name}_bias"]
    return GPT2LMHeadModel(config), {f"transformer.{name}": tensor for name, tensor in weights.items()}


def mamba2(size: dict[str, Any], ours: Tensors) -> tuple[torch.nn.Module, Tensors]:
    config = Mamba2Config(
        vocab_size=len(ours["embedding.value"]),
        hidden_size=size["width"],
        num_hidden_layers=size["layers"],
        expand=size["expand"],
        state_size=size["state"],
        head_dim=size["head"],
        num_heads=size["width"] * size["expand"] // size["head"],
        conv_kernel=size["conv"],
        n_groups=1,
        tie_word_embeddings=size.get("tied", False),
    )
    weights = {"embeddings.weight": ours["embedding.value"], "norm_f.weight": ours["head.norm"]}
    for layer in (f"layers.{layer}" for layer in range(size["layers"])):
        weights |= {
            f"{layer}.norm.weight": ours[f"{layer}.norm"],
            f"{layer}.mixer.in_proj.weight": ours[f"{layer}.in_proj"].T,
            f"{layer}.mixer.conv1d.weight": ours[f"{layer}.conv"].T.unsqueeze(1),
            f"{layer}.mixer.conv1d.bias": ours[f"{layer}.conv_bias"],
            f"{layer}.mixer.dt_bias": ours[f"{layer}.dt_bias"],
            f"{layer}.mixer.A_log": ours[f"{layer}.a_log"],
            f"{layer}.mixer.D": ours[f"{layer}.d"],
            f"{layer}.mixer.norm.weight": ours[f"{layer}.gate_norm"],
            f"{layer}.mixer.out_proj.weight": ours[f"{layer}.out_proj"].T,
        }
    return Mamba2ForCausalLM(config), {f"backbone.{name}": tensor for name, tensor in weights.items()}


def answer(path: str) -> dict[str, object]:
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["airlint"])
        names = file.keys()
        ours = {name: file.get_tensor(name) for name in names}
    size = header["architecture"]
    model, weights = {"gpt": gpt2, "mamba2": mamba2}[size["backbone"]](size, ours)
    model.load_state_dict(weights | {"lm_head.weight": ours.get("head.value", ours["embedding.value"])})
    inputs, targets = torch.tensor([0, *header["meta"][:-1]]), torch.tensor(header["meta"])
    with torch.no_grad():
        logits = model.eval()(inputs.unsqueeze(0), use_cache=False).logits[0]
    losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
    parameters = sum(tensor.numel() for tensor in model.parameters())
    return {"losses": losses.tolist(), "mean": losses.mean().item(), "parameters": parameters}


if __name__ == "__main__":
    print(json.dumps([answer(path) for path in sys.argv[1:]]))
