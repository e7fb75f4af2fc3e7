"""How much gputap takes without a drop, what that adds to the job, and what always-on costs."""

from __future__ import annotations

import os
import subprocess
import time
from bisect import bisect
from pathlib import Path

from harness import GPUTAP, ROOT, Job, built, gputap, recording, workload


def flood(folder: Path, name: str, seconds: float, kernels: int = 0) -> None:
    """Records for `seconds`, or for as long as `kernels` take."""
    output = folder / f"{name}.gputap"
    with Job(built(ROOT / "bench" / f"{name}.cu")) as job:
        job.hear()
        with job.running():
            time.sleep(0.5)
            before = job.memory()
            if kernels:
                sample = gputap("record", "-f", "-p", job.pid, "-d", "1s", "-o", output)
                seconds = 1.05 * kernels / sample["files"][0]["kernel_count"]
            command = [
                GPUTAP,
                "record",
                "-f",
                "-p",
                str(job.pid),
                "-d",
                f"{seconds}s",
                "-o",
                str(output),
            ]
            recorder = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            memory = []
            while not (ended := os.wait4(recorder.pid, os.WNOHANG))[0]:
                memory.append(job.memory())
                time.sleep(0.05)
            recorder.returncode = ended[1]
            after = job.memory()
    report = gputap("report", output)
    gpu, quality, kernel = report["gpus"][0], report["quality"], report["kernels"][0]
    count, usage = gpu["kernel_count"], ended[2]
    span = gpu["span_ns"] / 1e9
    lengths = " / ".join(str(kernel[key]) for key in ("min_ns", "median_ns", "max_ns"))
    print(
        f"{name}: {count:,} kernels, {count / span:,.0f} a second, "
        f"{quality['dropped']} dropped, {quality['unfinished']} unfinished, "
        f"release {quality['release']}, {output.stat().st_size / count:.2f} bytes each\n"
        f"  job: +{(max(memory) - before) / 1e6:.0f} MB at most, "
        f"+{(after - before) / 1e6:.0f} MB after; recorder: {usage.ru_maxrss / 1e3:.0f} MB, "
        f"{(usage.ru_utime + usage.ru_stime) / seconds:.0%} of a core\n"
        f"  kernel length {lengths} ns (least, median, most); "
        f"they span {span:.3f} s of {seconds:.3f} s",
        flush=True,
    )


def rate(folder: Path) -> None:
    flood(folder, "loop", 3)
    flood(folder, "replay", 3)


def endurance(folder: Path) -> None:
    flood(folder, "replay", 0, kernels=30_000_000)


def window_starts(capture: Path) -> list[float]:
    """In seconds since 1970. A window begins at a kernel that follows a second without any."""
    sql = """SELECT (utcEpochNs + start) / 1e9 AS began FROM TARGET_INFO_SESSION_START_TIME,
             (SELECT start, start - lag(start) OVER (ORDER BY start) AS gap FROM kernels)
             WHERE gap IS NULL OR gap > 1e9 ORDER BY 1"""
    return [row["began"] for row in gputap("query", capture, sql)]


def time_lost(steps: list[float], window: float) -> float:
    """By the steps around a window, its start and release included, against those on both sides."""
    before, first, last, after = (bisect(steps, window + seconds) for seconds in (-3, -1, 1.5, 3.5))
    beside = steps[first] - steps[before] + steps[after] - steps[last]
    usual = beside / (first - before + after - last)
    return steps[last] - steps[first] - usual * (last - first)


def budget(folder: Path, seconds: int = 170) -> None:
    """The job's speed drifts by more than the budget, so each window has a base of its own."""
    output = folder / "budget.gputap"
    with workload("tiny") as job:
        job.hear()
        before = job.ask("time", 10)
        with job.running() as times:
            time.sleep(3)
            with recording(job, output, "--budget", "1%") as result:
                time.sleep(seconds)
        steps = job.ask("starts")["starts"]
        after = job.ask("time", 10)
    windows = window_starts(output)
    lost = [time_lost(steps, window) for window in windows[:-1]]  # the last has no whole rest
    print(
        f"--budget 1% on tiny: {sum(lost) / (windows[-1] - windows[0] - sum(lost)):+.2%} over "
        f"{len(lost)} windows and their rests, release {result['processes'][0]['release']}\n"
        f"  lost to each, in ms: {' '.join(f'{each * 1e3:.0f}' for each in lost)}\n"
        f"  mean step before, during and after, in ms: "
        f"{' '.join(format(part['mean'] * 1e3, '.3f') for part in (before, times, after))}",
        flush=True,
    )
