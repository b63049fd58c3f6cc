"""llama.cpp as a peer of `airlint bench`. Its library and headers lie in this Python's prefix.

with_llama_cpp.py CHECKPOINT THREADS
"""

import ctypes
import subprocess
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from worker import Job, Work, read_checkpoint, serve

EPSILON = 1e-5
GPT2_PARTS = {
    "attn_norm": "attention_norm",
    "attn_qkv": "qkv_proj",
    "attn_output": "out_proj",
    "ffn_norm": "perceptron_norm",
    "ffn_up": "up_proj",
    "ffn_down": "down_proj",
}

Tensors = dict[str, Any]


def gpt2(writer: gguf.GGUFWriter, size: dict[str, Any], ours: Tensors) -> Tensors:
    writer.add_feed_forward_length(4 * size["width"])
    writer.add_head_count(size["heads"])
    writer.add_layer_norm_eps(EPSILON)
    tensors = {"position_embd.weight": ours["embedding.position"], "output_norm.bias": ours["head.norm_bias"]}
    for layer in range(size["layers"]):
        for theirs, name in GPT2_PARTS.items():
            tensors[f"blk.{layer}.{theirs}.weight"] = ours[f"layers.{layer}.{name}"].T
            tensors[f"blk.{layer}.{theirs}.bias"] = ours[f"layers.{layer}.{name}_bias"]
    return tensors


def mamba2(writer: gguf.GGUFWriter, size: dict[str, Any], ours: Tensors) -> Tensors:
    inner = size["width"] * size["expand"]
    writer.add_feed_forward_length(0)
    writer.add_head_count(inner // size["head"])
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_ssm_conv_kernel(size["conv"])
    writer.add_ssm_inner_size(inner)
    writer.add_ssm_state_size(size["state"])
    writer.add_ssm_time_step_rank(inner // size["head"])
    writer.add_uint32("mamba2.ssm.group_count", 1)
    tensors: Tensors = {}
    for block, layer in ((f"blk.{layer}", f"layers.{layer}") for layer in range(size["layers"])):
        tensors |= {
            f"{block}.attn_norm.weight": ours[f"{layer}.norm"],
            f"{block}.ssm_in.weight": ours[f"{layer}.in_proj"].T,
            f"{block}.ssm_conv1d.weight": ours[f"{layer}.conv"].T,
            f"{block}.ssm_conv1d.bias": ours[f"{layer}.conv_bias"],
            f"{block}.ssm_dt.bias": ours[f"{layer}.dt_bias"],
            f"{block}.ssm_a": -np.exp(ours[f"{layer}.a_log"])[:, None],
            f"{block}.ssm_d": ours[f"{layer}.d"][:, None],
            f"{block}.ssm_norm.weight": ours[f"{layer}.gate_norm"][None, :],
            f"{block}.ssm_out.weight": ours[f"{layer}.out_proj"].T,
        }
    return tensors


def convert(checkpoint: str, out: Path) -> None:
    size, ours = read_checkpoint(checkpoint, "np")
    backbone = {"gpt": gpt2, "mamba2": mamba2}[size["backbone"]]
    writer = gguf.GGUFWriter(out, backbone.__name__)
    writer.add_context_length(size.get("context", 1 << 20))
    writer.add_embedding_length(size["width"])
    writer.add_block_count(size["layers"])
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(len(ours["embedding.value"]))
    tensors = {"token_embd.weight": ours["embedding.value"], "output_norm.weight": ours["head.norm"]}
    tensors |= {"output.weight": ours["head.value"]} if "head.value" in ours else {}
    for name, tensor in (tensors | backbone(writer, size, ours)).items():
        writer.add_tensor(name, np.ascontiguousarray(tensor))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def driver(out: Path) -> ctypes.CDLL:
    source, prefix = Path(__file__).with_name("llama_losses.cpp"), sys.prefix
    objects = out.with_suffix(".o")
    # Fast maths vectorises the loss. It stays out of the link, where it would change the whole process's rounding.
    optimise = ["-O3", "-march=native", "-ffast-math"]
    subprocess.run(["g++", "-c", "-fPIC", *optimise, f"-I{prefix}/include", source, "-o", objects], check=True)
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lllama", "-lm"]
    subprocess.run(["g++", "-shared", objects, "-o", out, *libraries], check=True)
    return ctypes.CDLL(str(out))


def prepare(job: Job) -> Work:
    tokens = np.array(job.streams, np.int32)
    losses = np.empty(tokens.size, np.float32)

    def run() -> object:
        if library.score(tokens.ctypes, *tokens.shape, job.piece, losses.ctypes):
            sys.exit("llama_decode failed")
        return losses

    if library.prepare(*tokens.shape, job.piece, threads):
        sys.exit("llama.cpp made no context")
    return Work(run, library.use_threads)


checkpoint, threads = sys.argv[1], int(sys.argv[2])
model = Path(checkpoint).with_suffix(".gguf")
convert(checkpoint, model)
library = driver(model.with_suffix(".so"))
if library.load(bytes(model)):
    sys.exit("llama.cpp cannot load the model")
library.features.restype = ctypes.c_char_p
package = next((path.stem for path in Path(sys.prefix).glob("conda-meta/llama.cpp-*.json")), "llama.cpp")
serve(f"{package} ({library.features().decode().strip(' |')})", threads, prepare)
