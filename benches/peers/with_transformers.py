"""transformers as a peer of `airlint bench`.

with_transformers.py CHECKPOINT THREADS DEVICE DTYPE
"""

import math
import sys
from collections.abc import Callable

import torch
import transformers

from losses import gpt2, mamba2
from worker import Job, Work, read_checkpoint, serve

# Tokens in one call. On a CPU, more leave its caches and are slower.
CALL_TOKENS = {"cpu": 1500, "cuda": 4096}
# From this width, compiling each block is as fast as compiling the model, and is ready minutes sooner.
WIDE = 512

path, threads, device, dtype = sys.argv[1], int(sys.argv[2]), sys.argv[3], getattr(torch, sys.argv[4])
size, ours = read_checkpoint(path, "pt")


def load(job: Job) -> torch.nn.Module:
    with torch.device("meta"):
        model, weights = {"gpt": gpt2, "mamba2": mamba2}[size["backbone"]](size, ours)
    weights["lm_head.weight"] = ours.get("head.value", ours["embedding.value"])
    copy = job.mode.endswith("training")
    model.load_state_dict(
        {name: w.to(device, dtype, copy=copy).contiguous() for name, w in weights.items()}, assign=True
    )
    for module in model.modules():
        if hasattr(module, "chunk_size"):
            module.chunk_size = cheapest_chunk(job.piece)
    return model.eval()


def cheapest_chunk(tokens: int) -> int:
    """Mamba-2's chunk with the least work within and between chunks. The default would pad 30 tokens to 256."""
    state, head = size["state"], size["head"]
    sizes = (chunk for chunk in range(1, tokens + 1) if tokens % chunk == 0)
    return min(sizes, key=lambda chunk: tokens * chunk * (state + head) + (tokens // chunk + 1) ** 2 * state * head)


def losses_of(model: torch.nn.Module, job: Job) -> Callable[..., torch.Tensor]:
    def losses(inputs: torch.Tensor, targets: torch.Tensor, **cache: object) -> torch.Tensor:
        logits = model(inputs, use_cache=bool(cache), **cache).logits.float()
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")

    if job.mode.startswith("eager"):
        return losses
    if size["width"] < WIDE:
        compiled: Callable[..., torch.Tensor] = torch.compile(losses, dynamic=False)
        return compiled
    for block in model.transformer.h if size["backbone"] == "gpt" else model.backbone.layers:
        block.compile(dynamic=False)
    return losses


def scoring(
    model: torch.nn.Module, job: Job, inputs: torch.Tensor, targets: torch.Tensor
) -> Callable[[], torch.Tensor]:
    streams, tokens = targets.shape
    together = max(count for count in range(1, math.ceil(CALL_TOKENS[device] / job.piece) + 1) if streams % count == 0)
    pieces = [
        [(a.contiguous(), b.contiguous()) for a, b in zip(x.split(job.piece, 1), y.split(job.piece, 1), strict=True)]
        for x, y in zip(inputs.split(together), targets.split(together), strict=True)
    ]
    losses, static = losses_of(model, job), None
    if tokens > job.piece and job.mode == "compiled":
        static = transformers.StaticCache(model.config, max_cache_len=tokens)
        static.early_initialization(together, size["heads"], size["width"] // size["heads"], dtype, device)

    def cache() -> dict[str, object]:
        if static is not None:
            static.reset()
            return {"past_key_values": static}
        return {"past_key_values": transformers.DynamicCache(config=model.config)} if tokens > job.piece else {}

    def group(steps: list[tuple[torch.Tensor, torch.Tensor]]) -> torch.Tensor:
        kept = cache()
        return torch.cat([losses(*step, **kept).view(together, -1) for step in steps], 1)

    def run() -> torch.Tensor:
        with torch.no_grad():
            return torch.cat([group(steps) for steps in pieces]).flatten().cpu()

    return run


def training(
    model: torch.nn.Module, job: Job, inputs: torch.Tensor, targets: torch.Tensor
) -> Callable[[], torch.Tensor]:
    """Each step reports the loss before the first, which is all that two optimisers can be expected to agree on."""
    losses, optimiser = losses_of(model, job), torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    first: list[torch.Tensor] = []

    def step() -> torch.Tensor:
        loss = losses(inputs, targets).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        first[:] = first or [loss.detach().view(1)]
        return first[0]

    return step


def prepare(job: Job) -> Work:
    targets = torch.tensor(job.streams, device=device)
    inputs = torch.nn.functional.pad(targets[:, :-1], (1, 0))
    run = (training if job.mode.endswith("training") else scoring)(load(job), job, inputs, targets)
    if job.mode.startswith("eager"):
        return Work(run, torch.set_num_threads)
    run()
    return Work(run)


torch.set_num_threads(threads)
torch._dynamo.config.recompile_limit = 64
serve(f"transformers {transformers.__version__} on PyTorch {torch.__version__}", threads, prepare)
