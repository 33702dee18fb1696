"""A BERT-style classifier under Accelerate. It knows nothing of collshim."""

import socket

import torch
from accelerate import Accelerator
from checks import report
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

SAMPLES, LENGTH, WORDS, WIDTH = 203, 8, 20, 32  # the last batch is uneven


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(WORDS, WIDTH)
        self.positions = nn.Parameter(torch.zeros(LENGTH, WIDTH))
        self.encoder = nn.TransformerEncoderLayer(WIDTH, 2, 64, 0, "gelu", batch_first=True)
        self.head = nn.Linear(WIDTH, 2)

    def forward(self, tokens):
        return self.head(self.encoder(self.words(tokens) + self.positions)[:, 0])


accelerator = Accelerator()
torch.manual_seed(0)
tokens = torch.randint(WORDS, (SAMPLES, LENGTH))
labels = (tokens == 7).any(dim=1).long()
model = Classifier()
model, optimizer, batches = accelerator.prepare(
    model,
    torch.optim.AdamW(model.parameters(), lr=0.01),
    DataLoader(TensorDataset(torch.arange(SAMPLES), tokens, labels), batch_size=8),
)
for _ in range(8):
    for _, text, label in batches:
        optimizer.zero_grad()
        accelerator.backward(nn.functional.cross_entropy(model(text), label))
        optimizer.step()

with torch.no_grad():
    gathered = [accelerator.gather_for_metrics((ids, model(text))) for ids, text, _ in batches]
ids, logits = map(torch.cat, zip(*gathered, strict=True))
assert ids.tolist() == list(range(SAMPLES))
assert (logits.argmax(dim=1) == labels).float().mean() > 0.95
host, state = socket.gethostname(), accelerator.state
report(f"trained on {host}: {state.backend}, {state.num_processes} ranks, debug {state.debug}")
accelerator.end_training()
