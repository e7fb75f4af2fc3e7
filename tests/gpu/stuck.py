"""stuck.py KIND: jobs that stand still, each for a bounded time. They end when their input does.

RANK and STORE in the environment make it one of two NCCL ranks, which share the GPU by claiming
hosts of their own.
"""

import ctypes
import os
import signal
import socket
import sys
import threading
import time

import torch
from torch import distributed

LONGEST = 60


def ready():
    print('"ready"', flush=True)


def load_shard():
    time.sleep(LONGEST)  # never arrives


def ranks(fault):
    rank = int(os.environ["RANK"])
    os.environ.update(NCCL_HOSTID=f"host-{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    store = distributed.FileStore(os.environ["STORE"], 2)
    device = torch.device("cuda:0")
    distributed.init_process_group("nccl", store=store, rank=rank, world_size=2, device_id=device)
    layers = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(4)))
    model = torch.nn.parallel.DistributedDataParallel(layers.cuda())
    x = torch.randn(4096, 512, device="cuda")
    for step in range(10**9):
        if step == 20:
            ready()
            sys.stdin.readline()
        if step == 22 and rank == 1 and fault == "absent":
            load_shard()
        if step == 22 and rank == 1 and fault == "gone":
            torch.cuda.synchronize()
            signal.raise_signal(signal.SIGSTOP)
        if step == 22 and rank == 1 and fault == "mismatch":
            distributed.broadcast(torch.ones(1 << 20, device="cuda"), 0)
            torch.cuda.synchronize()  # mismatched
        if step == 21:
            threading.Thread(target=leave_ranks, daemon=True).start()
        loss = model(x).square().mean()
        loss.backward()
        loss.item()  # waits


def leave_ranks():
    """The abort ends NCCL's waiting kernels."""
    timer = threading.Thread(target=sys.stdin.read, daemon=True)
    timer.start()
    timer.join(LONGEST)
    distributed.distributed_c10d._abort_process_group()
    os._exit(0)


def spin():
    torch.cuda._sleep(8000 * torch.cuda.get_device_properties(0).clock_rate)
    torch.cuda.synchronize()  # spins


def server():
    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(LONGEST)
    listener.accept()  # idles


def locks():
    first, second = threading.Lock(), threading.Lock()

    def save():
        with second:
            time.sleep(0.1)
            first.acquire()

    threading.Thread(target=save, daemon=True).start()
    with first:
        time.sleep(0.1)
        second.acquire()  # deadlocks


def gil():
    def compress():
        ctypes.PyDLL(None).sleep(8)  # keeps the GIL

    threading.Thread(target=compress, daemon=True).start()
    while True:
        torch.ones(8, device="cuda").sum().item()


def leave():
    sys.stdin.read()
    torch.cuda.synchronize()
    os._exit(0)


if __name__ == "__main__":
    if "STORE" in os.environ:
        ranks(sys.argv[1])
    torch.ones(8, device="cuda").sum().item()
    torch.cuda._sleep(1)
    ready()
    sys.stdin.readline()
    threading.Thread(target=leave, daemon=True).start()
    globals()[sys.argv[1]]()
    time.sleep(LONGEST)
