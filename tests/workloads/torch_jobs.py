"""Ordinary PyTorch jobs. Each checks its own result."""

import sys

import torch
from torch import nn


def fit(model, make_input, steps=8):
    model = model.cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    batch = make_input().cuda()
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        output = model(batch)
        output = output[0] if isinstance(output, tuple) else output
        loss = (output.flatten(1).sort().values.cumsum(1) - 1).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0], losses


def eager():
    layer = nn.TransformerEncoderLayer(128, 4, 256, dropout=0.0, batch_first=True)
    fit(nn.TransformerEncoder(layer, 2), lambda: torch.randn(8, 64, 128))
    convolutions = nn.Sequential(
        nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.MaxPool2d(2)
    )
    fit(convolutions, lambda: torch.randn(16, 3, 48, 48))
    fit(nn.LSTM(64, 64, 2, batch_first=True), lambda: torch.randn(8, 32, 64))
    values = torch.randperm(1 << 22, device="cuda")
    assert values.sort().values.cumsum(0)[-1].item() == (1 << 21) * ((1 << 22) - 1)


def prefetch():
    side = torch.cuda.Stream()
    batches = [torch.full((512, 512), float(i)).pin_memory() for i in range(40)]
    identity = torch.eye(512, device="cuda")
    total = torch.zeros((), device="cuda")

    def upload(batch):
        with torch.cuda.stream(side):
            return batch.cuda(non_blocking=True)

    following = upload(batches[0])
    for i in range(len(batches)):
        torch.cuda.current_stream().wait_stream(side)
        current = following
        current.record_stream(torch.cuda.current_stream())
        following = upload(batches[(i + 1) % len(batches)])
        total += (current @ identity).mean()
    assert total.item() == sum(range(len(batches)))


def data_loader():
    total = torch.zeros((), device="cuda")
    data = torch.utils.data.TensorDataset(torch.ones(256, 64))
    loader = torch.utils.data.DataLoader(
        data, batch_size=16, num_workers=2, pin_memory=True, multiprocessing_context="fork"
    )
    for _ in range(2):
        for (batch,) in loader:
            total += batch.cuda(non_blocking=True).sum()
    assert total.item() == 2 * 256 * 64


def compiled():
    model = nn.Sequential(nn.Linear(256, 256), nn.GELU(), nn.LayerNorm(256)).cuda()
    fast = torch.compile(model, mode="reduce-overhead")
    batch = torch.randn(64, 256, device="cuda")
    with torch.no_grad():
        for _ in range(10):
            torch.testing.assert_close(fast(batch), model(batch), atol=1e-3, rtol=1e-3)


torch.manual_seed(0)
{job.__name__: job for job in (eager, prefetch, data_loader, compiled)}[sys.argv[1]]()
