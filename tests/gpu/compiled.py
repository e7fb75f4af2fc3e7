"""compiled.py training | recompiling | breaking | whole | by_hand | xla: compiled jobs."""

import itertools
import os
import sys

from job_loop import obey


def network(width, layers):
    import torch
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.LayerNorm(width)
            self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

        def forward(self, x):
            return x + self.down(nn.functional.gelu(self.up(self.norm(x))))

    with torch.device("cuda"):
        return nn.Sequential(*(Block() for _ in range(layers))).bfloat16()


def training():
    import torch

    model = network(1024, 3)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.0, fused=True)
    x = torch.randn(32, 1024, 1024, device="cuda", dtype=torch.bfloat16)
    loss_of = torch.compile(lambda x: model(x).float().square().mean())

    def step():
        loss = loss_of(x)  # the compiled call
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return bool(loss.isfinite())

    return step


def recompiling():
    """Every eighth step has a length that was never seen."""
    import torch

    torch._dynamo.config.recompile_limit = 1000
    torch._dynamo.config.accumulated_recompile_limit = 1000
    weight = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
    layer = torch.compile(lambda x: (x @ weight).relu() * 2, dynamic=False)
    count = itertools.count()

    def step():
        x = torch.ones(4096 + next(count) // 8, 4096, device="cuda", dtype=torch.bfloat16)
        return bool(layer(x)[0, 0].isfinite())  # recompiles

    return step


def breaking(breaks=True):
    import torch

    x = torch.randn(64, 512, device="cuda")
    weights = torch.randn(12, 512, 512, device="cuda") / 23

    def layer(x, weight):
        x = (x @ weight).tanh() + x
        if breaks and x.abs().max() > 1e9:  # breaks the graph
            x = x / 2
        return x * 0.9

    @torch.compile
    def forward(x):
        for weight in weights:
            x = layer(x, weight)
        return x

    return lambda: bool(forward(x)[0, 0].isfinite())


def whole():
    return breaking(breaks=False)


def by_hand():
    import torch
    from triton_kernel import scale

    x = torch.ones(1 << 26, device="cuda")

    def step():
        scale[(len(x) // 1024,)](x, 1.0, 1024)
        return bool(x[0] == 1)

    return step


def xla():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.numpy as jnp

    @jax.jit
    def forward(x):
        with jax.named_scope("attention"):
            x = jax.nn.softmax(x @ x.T) @ x
        with jax.named_scope("mlp"):
            return jnp.tanh(x @ x).sum()

    x = jnp.ones((2048, 2048))
    return lambda: bool(jnp.isfinite(forward(x)))


if __name__ == "__main__":
    take_step = globals()[sys.argv[1]]()
    for _ in range(3):
        take_step()
    obey(take_step)
