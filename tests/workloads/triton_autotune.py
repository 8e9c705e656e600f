"""A Triton kernel that is tuned on its first call."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"block": size}) for size in (128, 512, 2048)], key=["count"])
@triton.jit
def doubled(source, target, count, block: tl.constexpr):
    index = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(target + index, 2 * tl.load(source + index, index < count), index < count)


values = torch.rand(1 << 20, device="cuda")
result = torch.empty_like(values)
doubled[lambda meta: (triton.cdiv(len(values), meta["block"]),)](values, result, len(values))
assert torch.equal(result, 2 * values)
