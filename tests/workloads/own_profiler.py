"""A PyTorch job with its own CUPTI client. It prints how many GPU events that gets."""

import torch
from torch.profiler import ProfilerActivity, profile

matrix = torch.randn(256, 256, device="cuda")
(matrix @ matrix).sum().item()
with profile(activities=[ProfilerActivity.CUDA]) as profiler:
    for _ in range(10):
        (matrix @ matrix).sum().item()
print(sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events()))
