"""Fits a regression with Lightning's DDP strategy on CPU. It knows nothing of collshim.

usage: lightning_trainer.py RANKS
"""

import json
import sys

import lightning
import regression
import torch
from torch.utils.data import DataLoader, TensorDataset


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = regression.network()
        self.losses = []

    def training_step(self, batch, _):
        loss = torch.nn.functional.mse_loss(self.network(batch[0]), batch[1])
        self.log("loss", loss, sync_dist=True)
        return loss

    def on_train_batch_end(self, *_):
        self.losses.append(self.trainer.callback_metrics["loss"].item())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1, momentum=0.9)


class InOrder(lightning.LightningDataModule):
    """The ranks' batches of a step together are one process's batch."""

    def train_dataloader(self):
        inputs = torch.randn(4 * regression.BATCH, 64, generator=torch.Generator().manual_seed(1))
        share = inputs[self.trainer.global_rank :: self.trainer.world_size]
        batch = regression.BATCH // self.trainer.world_size
        return DataLoader(TensorDataset(share, share.roll(1, 1)), batch_size=batch)


ranks = int(sys.argv[1])
trainer = lightning.Trainer(
    accelerator="cpu",
    devices=ranks,
    strategy="ddp" if ranks > 1 else "auto",
    max_epochs=3,
    use_distributed_sampler=False,
    logger=False,
    enable_progress_bar=False,
)
model = Regression()
trainer.fit(model, datamodule=InOrder())
saved = torch.load(trainer.checkpoint_callback.best_model_path, weights_only=False)
torch.testing.assert_close(saved["state_dict"], model.state_dict(), rtol=0, atol=0)
if trainer.is_global_zero:
    print("result", json.dumps({"ranks": trainer.world_size, "losses": model.losses}))
