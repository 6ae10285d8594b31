"""A small training program that knows only CUDA: `uncuda run examples/train.py`."""

import math
import tempfile
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

ARMS = 3


def spirals(count: int) -> TensorDataset:
    """Noisy points on interleaved spiral arms, each labelled with its arm."""
    labels = torch.randint(ARMS, (count,))
    radius = 0.1 + torch.rand(count)
    angle = 4 * radius + labels * (2 * math.pi / ARMS) + 0.15 * torch.randn(count)
    return TensorDataset(torch.stack([radius * angle.cos(), radius * angle.sin()], 1), labels)


def make_model() -> nn.Module:
    layers = [nn.Linear(2, 64), nn.GELU(), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, ARMS)]
    return nn.Sequential(*layers).cuda()


def train(model: nn.Module, loader: DataLoader, epochs: int) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2, fused=True)
    scaler = torch.amp.GradScaler("cuda")
    losses = []
    for epoch in range(epochs):
        total = torch.zeros((), device="cuda")
        for points, labels in loader:
            with torch.autocast("cuda", dtype=torch.float16):
                logits = model(points.cuda(non_blocking=True))
                loss = nn.functional.cross_entropy(logits, labels.to("cuda"))
            assert logits.is_cuda and logits.dtype == torch.float16
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            total += loss.detach()
        losses.append(total.item() / len(loader))
        print(f"epoch {epoch + 1}: loss {losses[-1]:.3f}")
    return losses


def main() -> None:
    assert torch.cuda.is_available(), "this program needs an NVIDIA GPU"
    print("training on", torch.cuda.get_device_name(0))
    torch.manual_seed(0)
    model = make_model()
    loader = DataLoader(spirals(2048), batch_size=128, shuffle=True, pin_memory=True)
    losses = train(model, loader, epochs=8)
    assert losses[-1] < losses[0] / 4, "the loss did not fall"

    restored = make_model()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.pt")
        torch.save(model.state_dict(), path)
        restored.load_state_dict(torch.load(path, map_location="cuda:0"))
    points, labels = (tensor.cuda() for tensor in spirals(512).tensors)
    accuracy = (restored(points).argmax(1) == labels).float().mean().item()
    print(f"accuracy of the reloaded checkpoint: {accuracy:.1%}")
    assert accuracy > 0.95, "the checkpoint did not keep what was learnt"


if __name__ == "__main__":
    main()
