"""ranks.py ddp|fsdp [late]: one of several NCCL ranks, which share the GPU by claiming hosts of
their own. RANK, WORLD_SIZE and STORE come from the environment. All stop when one reads a line.
"""

import json
import os
import select
import sys
import time

import torch
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard

RANK, WORLD = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def parallel_model(kind):
    torch.manual_seed(0)
    model = nn.Sequential(*(nn.Linear(512, 512) for _ in range(4))).cuda()
    if kind == "ddp":
        return nn.parallel.DistributedDataParallel(model)
    for layer in model:
        fully_shard(layer)
    return fully_shard(model)


def main(kind, late=None):
    os.environ.update(NCCL_HOSTID=f"host-{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    store = distributed.FileStore(os.environ["STORE"], WORLD)
    device = torch.device("cuda:0")
    distributed.init_process_group(
        "nccl", store=store, rank=RANK, world_size=WORLD, device_id=device
    )
    pair, _ = distributed.new_subgroups(2, group_desc="pair")
    model = parallel_model(kind)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    x, stop = torch.randn(4096, 512, device="cuda"), torch.zeros(1, device="cuda")
    results = []
    while not stop.item():
        if late and RANK == 1:
            time.sleep(0.1)  # is late
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        shared = loss.detach().bfloat16().repeat(1000)
        distributed.all_reduce(shared, group=pair)
        results.append(shared[0].item())
        if len(results) == 5:
            print('"ready"', flush=True)
        distributed.all_reduce(stop.fill_(len(select.select([sys.stdin], [], [], 0)[0])))
    print(json.dumps({"steps": len(results), "results": len(set(results))}), flush=True)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
