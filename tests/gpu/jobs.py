"""jobs.py NAME: PyTorch and JAX jobs for the checks. Each obeys bench/job_loop.py."""

import atexit
import itertools
import os
import queue
import random
import signal
import sys
import tempfile
import threading
import time

from job_loop import obey


def jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax.numpy as jnp
    from jax import jit

    function = jit(lambda x: (jnp.tanh(x @ x) @ x / 1e3).sum())
    x = jnp.ones((1024, 1024))
    first = float(function(x))
    return lambda: float(function(x)) == first


def ddp():
    """One NCCL rank, with data-loader workers and pinned memory. Each batch has a fixed loss."""
    import torch
    from torch import distributed, nn

    torch.manual_seed(0)
    store = distributed.FileStore(os.path.join(tempfile.mkdtemp(), "store"), 1)
    distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    layers = [
        nn.Conv2d(3, 32, 3),
        nn.ReLU(),
        nn.Conv2d(32, 32, 3),
        nn.Flatten(),
        nn.Linear(32 * 28 * 28, 10),
    ]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)
    data = torch.utils.data.TensorDataset(torch.randn(1024, 3, 32, 32), torch.randint(10, (1024,)))
    loader = torch.utils.data.DataLoader(
        data, 64, num_workers=2, pin_memory=True, persistent_workers=True
    )
    batches = itertools.chain.from_iterable(enumerate(loader) for _ in itertools.count())
    losses = {}

    def step():
        index, (x, y) = next(batches)
        with torch.profiler.record_function("forward"):
            output = model(x.cuda(non_blocking=True))  # forward
            loss = nn.functional.cross_entropy(output, y.cuda())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        total = loss.detach().clone()
        distributed.all_reduce(total)
        return losses.setdefault(index, total.item()) == total.item()

    for _ in range(len(loader)):
        step()
    return step


def rare(kind):
    """About 3 ms a step, and something long in step 700."""
    import torch

    x = torch.randn(2048, 2048, device="cuda")
    count = itertools.count()
    five_seconds = 5000 * torch.cuda.get_device_properties(0).clock_rate
    torch.cuda._sleep(1)

    def step():
        odd = next(count) == 700
        for _ in range(4):
            y = x @ x
        if odd and kind == "sleep":
            time.sleep(0.1)  # planted sleep
        if odd and kind == "spin":
            torch.cuda._sleep(five_seconds)  # planted spin
        for _ in range(4):
            y = x @ x
        return bool(y[0, 0].isfinite())

    step()
    return step


def server():
    """Eager prefills of varying length, three decode graphs, quiet spells, and one stall."""
    import torch

    model = torch.nn.Sequential(*[torch.nn.Linear(4096, 4096) for _ in range(12)]).cuda().half()
    model.requires_grad_(False)
    prompts = {
        size: torch.randn(size, 4096, device="cuda").half() for size in (256, 1024, 4096, 16384)
    }
    graphs = {}
    for size in (1, 8, 64):
        x = torch.randn(size, 4096, device="cuda").half()
        model(x)
        graphs[size] = torch.cuda.CUDAGraph(), x
        with torch.cuda.graph(graphs[size][0]):
            model(x)
    for prompt in prompts.values():
        model(prompt)
    requests = queue.Queue()
    choices = random.Random(1)
    count = itertools.count()

    def step():
        size = choices.choice([*graphs] * 4 + [*prompts])
        if choices.random() < 0.01:
            threading.Timer(choices.uniform(0.05, 0.4), requests.put, [size]).start()
        else:
            requests.put(size)
        size = requests.get()
        if next(count) == 900:
            time.sleep(0.15)  # planted stall
        if size in graphs:
            graphs[size][0].replay()
        else:
            model(prompts[size])
        torch.cuda.synchronize()
        return True

    return step


def phases():
    """Of each step's kernels, two lie inside every kind of marker."""
    import torch

    x = torch.ones(1024, device="cuda")

    def evaluate():
        x.mul_(1.0)
        x.sqrt_()

    def step():
        x.add_(3.0)
        torch.cuda.profiler.start()
        with torch.cuda.nvtx.range("evaluate"):
            evaluate()
        torch.cuda.profiler.stop()
        x.sub_(1.0)
        time.sleep(0.005)
        return x[0].item() == 1

    step()
    return step


def pinned():
    """A host thread counts in pinned memory that no kernel uses, as a data loader fills a batch."""
    import torch

    x = torch.ones(1 << 24, device="cuda")
    batch = torch.zeros(1 << 16, dtype=torch.int64).pin_memory().numpy()
    undone = []

    def fill():
        for turn in itertools.count():
            if (batch != turn).any():
                undone.append(turn)
                print(f"pinned memory was rolled back in turn {turn}", file=sys.stderr)
            batch[:] = turn + 1
            time.sleep(0.001)

    threading.Thread(target=fill, daemon=True).start()
    count = itertools.count(2)
    return lambda: x.add_(1.0)[0].item() == next(count) and not undone


def sharing():
    """Has pinned a mapping that another process could write to."""
    import torch

    x = torch.ones(1 << 24, device="cuda")
    shared = torch.zeros(1 << 20).share_memory_()
    torch.cuda.cudart().cudaHostRegister(shared.data_ptr(), shared.nbytes, 0)
    return lambda: x.add_(1.0)[0].item() > 0 and shared.is_pinned()


def crowding(spare_mib):
    """Its first step takes all of the GPU's memory but this much."""
    import torch

    x, ballast = torch.ones(1 << 20, device="cuda"), []

    def step():
        fine = x.mul_(1.0)[0].item() == 1
        if not ballast:
            size = torch.cuda.mem_get_info()[0] - (int(spare_mib) << 20)
            ballast.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        return fine

    return step


def two_streams(count):
    """The main stream makes this many products, and then waits for the side stream's 4 ms."""
    import torch
    from triton_kernel import wait

    # Zeros draw little power, so the clock stays the same.
    a = torch.zeros(8192, 8192, device="cuda", dtype=torch.bfloat16)
    x = torch.ones(1 << 29, device="cuda")
    side, main = torch.cuda.Stream(), torch.cuda.current_stream()

    def step():
        side.wait_stream(main)
        with torch.cuda.stream(side):
            wait[(1,)](4_000_000, num_warps=1)
        for _ in range(int(count)):
            a @ a  # main stream
        main.wait_stream(side)
        return bool(x.mul_(1.0)[0] == 1)

    step()
    return step


def products():
    """Keeps the GPU wholly busy with products of about 20 ms."""
    import torch

    x = torch.randn(8192, 8192, device="cuda")

    def step():
        for _ in range(5):
            x @ x
        torch.cuda.synchronize()
        return True

    step()
    return step


def products_ahead():
    """It never waits, so that the launch queue fills with seconds of work."""
    import torch

    x = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    return lambda: (x @ x) is not None


def counting():
    import torch

    x = torch.zeros(1024, dtype=torch.int64, device="cuda")
    count = itertools.count(1)
    return lambda: x.add_(1)[0].item() == next(count)


def abrupt(ending):
    """When its input closes, it goes without running C's exit handlers."""
    step = counting()
    endings = {
        "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
        "_exit": lambda: os._exit(7),
        "exec": lambda: os.execv("/bin/sh", ["sh", "-c", "exit 8"]),
    }
    atexit.register(endings[ending])
    return step


def restless():
    """Each step forks, and a timer's signal comes every 20 ms."""
    count = counting()
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)

    def step():
        if not (child := os.fork()):
            os._exit(0)
        return all(count() for _ in range(100)) and os.waitpid(child, 0)[1] == 0

    return step


def worker():
    """Under torchrun, for 30 s at most. The ranks meet on the CPU, since they share one GPU."""
    import torch

    torch.distributed.init_process_group("gloo")
    x, done = torch.ones(1024, device="cuda"), torch.zeros(1)
    deadline = time.monotonic() + 30
    print('"ready"', flush=True)
    while not done.item():
        x.mul_(1.0).sum().item()
        done += time.monotonic() > deadline or os.path.exists(os.environ["DONE_FILE"])
        torch.distributed.all_reduce(done)
    sys.exit(0)


if __name__ == "__main__":
    obey(globals()[sys.argv[1]](*sys.argv[2:]))
