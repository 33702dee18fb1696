"""A tiny Llama, whole and split by transformers' own plan. It knows nothing of collshim."""

import os

import torch
import torch.distributed as dist
from transformers import AutoModelForCausalLM, LlamaConfig

WORDS = torch.randint(64, (2, 12), generator=torch.Generator().manual_seed(1))


def behaviour(model):
    """Logits, generated words, and the losses of a few steps of training."""
    with torch.no_grad():
        logits = model(WORDS).logits
        generated = model.generate(WORDS, max_new_tokens=8, do_sample=False)
    optimizer = torch.optim.SGD(model.train().parameters(), lr=0.1, foreach=False)
    losses = []
    for _ in range(4):
        optimizer.zero_grad()
        loss = model(WORDS, labels=WORDS).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] - 0.1
    return logits, generated, losses


def local_size(weight):
    return (weight.to_local() if hasattr(weight, "to_local") else weight).numel()


torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=64,
    hidden_size=32,
    intermediate_size=64,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
)
whole = AutoModelForCausalLM.from_config(config).eval()
folder = f"llama-{os.environ['RANK']}"
whole.save_pretrained(folder)
split = AutoModelForCausalLM.from_pretrained(folder, tp_plan="auto")
assert local_size(split.model.layers[0].mlp.up_proj.weight) == 32 * 64 // 2
torch.testing.assert_close(behaviour(split), behaviour(whole), rtol=0, atol=1e-5)
os.write(1, f"rank {dist.get_rank()} of {dist.get_world_size()} agrees\n".encode())
