"""Lightning starts a process for each of two GPUs, and they fit a line together."""

import lightning as L
import torch
from torch.utils.data import DataLoader, TensorDataset


class Line(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1, bias=False)

    def training_step(self, batch, _index):
        assert batch[0].device == torch.device("cuda", self.local_rank)
        assert torch.distributed.get_backend() == "nccl" and self.trainer.world_size == 2
        loss = torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])
        self.log("loss", loss, sync_dist=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


L.seed_everything(0)
model, x, truth = Line(), torch.randn(64, 2), torch.tensor([[2.0, -1.0]])
trainer = L.Trainer(
    accelerator="gpu", devices=2, precision="bf16-mixed", max_epochs=12, logger=False
)
trainer.fit(model, DataLoader(TensorDataset(x, x @ truth.T), batch_size=8))
torch.testing.assert_close(model.layer.weight.cpu(), truth, atol=3e-2, rtol=0)
