"""memory.py leaking caught|fatal | retrying | emptying: jobs that run short of GPU memory."""

import sys
import time

import torch
from job_loop import obey


def limit_to(gigabytes):
    torch.cuda.set_per_process_memory_fraction(gigabytes * 1e9 / torch.cuda.mem_get_info()[1])


def leaking(ending):
    """It runs out after 3 s."""
    limit_to(2.5)
    weight, kept = torch.randn(4096, 4096, device="cuda"), []

    def step():
        time.sleep(0.1)
        try:
            kept.append(weight @ weight)  # the leak
        except torch.OutOfMemoryError:
            if ending == "fatal":
                raise
            kept.clear()
        return bool(weight[0, 0].isfinite())

    return step


def retrying():
    """Each stream has a cache of its own, and the limit has room for only one."""
    limit_to(3)

    def step():
        with torch.cuda.stream(first):
            fine = bool(torch.ones(1 << 29, device="cuda")[0] == 1)  # asks for too much
        with torch.cuda.stream(second):
            return fine and bool(torch.ones(1 << 29, device="cuda")[0] == 1)  # asks for too much

    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    return step


def emptying():
    def step():
        fine = bool(torch.ones(1 << 28, device="cuda")[0] == 1)
        torch.cuda.empty_cache()
        return fine

    return step


if __name__ == "__main__":
    take_step = globals()[sys.argv[1]](*sys.argv[2:])
    take_step()
    obey(take_step)
