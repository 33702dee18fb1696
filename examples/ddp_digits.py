"""Trains a small network on scikit-learn's handwritten digits with DistributedDataParallel.

    mpirun -n 2 python examples/ddp_digits.py

It runs unchanged under srun or torchrun, or alone. The ranks share each batch, so any number of
them ends with the same weights, to rounding.
"""

import argparse

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import collshim.torch

TRAINING_IMAGES = 1440
BATCH = 120
EPOCHS = 10


def train(images: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 10))
    model = DistributedDataParallel(network)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            mine = batch[rank::ranks]
            loss = nn.functional.cross_entropy(model(images[mine]), labels[mine], reduction="sum")
            optimizer.zero_grad()
            (loss * ranks / len(batch)).backward()  # DDP averages over ranks, not over images
            optimizer.step()
    return network


def predict(network: nn.Module, images: torch.Tensor) -> torch.Tensor:
    """Each rank classifies an equal share, padded at the end, and all get every answer."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    share = -(-len(images) // ranks)
    mine = torch.arange(rank * share, (rank + 1) * share).clamp(max=len(images) - 1)
    predictions = torch.empty(ranks * share, dtype=torch.int64)
    dist.all_gather_into_tensor(predictions, network(images[mine]).argmax(dim=1))
    return predictions[: len(images)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a digit classifier on all ranks.")
    parser.add_argument("--save", metavar="FILE", help="write the weights and predictions here")
    arguments = parser.parse_args()

    dist.init_process_group("collshim")
    digits = load_digits()
    images = torch.tensor(digits.data / 16, dtype=torch.float32)
    labels = torch.tensor(digits.target)
    network = train(images[:TRAINING_IMAGES], labels[:TRAINING_IMAGES])
    predictions = predict(network, images[TRAINING_IMAGES:])

    if dist.get_rank() == 0:
        right = int((predictions == labels[TRAINING_IMAGES:]).sum())
        print(f"ranks: {dist.get_world_size()}, backend: {collshim.torch.info().backend}")
        print(f"{right} of {len(predictions)} held-out digits are right")
        if arguments.save:
            torch.save(
                {"weights": network.state_dict(), "predictions": predictions}, arguments.save
            )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
