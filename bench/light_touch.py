"""What gputap's lightest ways of looking cost a job, and whether a released job stays slower."""

import statistics
import time
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from harness import ROOT, Job, built, gputap, recording, workload


def middle_half(values: list[float]) -> str:
    low, median, high = statistics.quantiles(values, n=4)
    return f"{median - 1:+.2%} (quartiles {low - 1:+.1%} and {high - 1:+.1%})"


def outside(folder: Path, rounds: int = 17, seconds: float = 0.4) -> None:
    """The mean step, since a sample delays only a few steps. The control records nothing."""
    with workload("tiny") as tiny, workload("decode") as decode:
        for name, job in {"tiny": tiny, "decode": decode}.items():
            job.hear(180)
            job.ask("busy")
            plain, watched = [job.ask("time", seconds)["mean"]], []
            for _ in range(rounds):
                with recording(job, folder / "outside.gputap", "--outside"):
                    watched.append(job.ask("time", seconds)["mean"])
                plain.append(job.ask("time", seconds)["mean"])
            job.ask("idle")
            slowdowns = [2 * w / (a + b) for a, w, b in zip(plain, watched, plain[1:])]
            control = [2 * m / (a + b) for a, m, b in zip(plain, plain[1:], plain[2:])]
            print(
                f"--outside on {name}: {middle_half(slowdowns)}; control {middle_half(control)}",
                flush=True,
            )


def steps_within(job: Job, seconds: float) -> list[float]:
    """The nanoseconds of each step that the job takes in that time."""
    with job.running():
        time.sleep(seconds)
    starts = job.ask("starts")["starts"]
    return [(end - start) * 1e9 for start, end in zip(starts, starts[1:])]


def predict_untraced(job: Job, output: Path, rounds: int, seconds: float) -> str:
    """A shared host makes some steps slower by half, so the fastest tenth are compared too."""
    plain = steps_within(job, seconds)
    traced: list[float] = []
    predicted: list[float] = []
    for _ in range(rounds):
        gputap("record", "-f", "-p", job.pid, "-d", f"{seconds}s", "-o", output)
        plain += steps_within(job, seconds)
        steps = gputap("report", output)["steps"]
        lengths = [step["duration_ns"] for step in steps["list"]]
        traced += lengths
        predicted += [length * steps["untraced_ns"] / steps["median_ns"] for length in lengths]
    real = statistics.quantiles(plain, n=10)
    answer = f"real {real[4] / 1e6:.2f} ms (fastest tenth {real[0] / 1e6:.2f} ms)"
    for name, lengths in {"traced": traced, "predicted": predicted}.items():
        tenths = statistics.quantiles(lengths, n=10)
        answer += f"; {name} {tenths[4] / real[4] - 1:+.1%} ({tenths[0] / real[0] - 1:+.1%})"
    return answer


def untraced(folder: Path) -> None:
    """The step that a report predicts without gputap's cost, against the steps in between."""
    rounds = {"tiny": 21, "decode": 21, "train": 5, "graph": 3}
    with ExitStack() as stack:
        jobs = {name: stack.enter_context(workload(name)) for name in rounds}
        for job in jobs.values():
            job.hear(180)
        for name, job in jobs.items():
            job.ask("busy")
            answer = predict_untraced(job, folder / "untraced.gputap", rounds[name], seconds=0.75)
            job.ask("idle")
            print(f"{name}: {answer}", flush=True)


def cost_of_why(job: Job, output: Path) -> tuple[float, float]:
    """The seconds until the answer, and those that the job lost, against a second on each side."""
    with job.running():
        time.sleep(1.2)
        began = time.time()
        report = gputap("why", "-f", "-p", job.pid, "-o", output)
        ended = time.time()
        time.sleep(1.3)
    assert report["quality"]["entered"] and report["steps"], report["quality"]
    steps = job.ask("starts")["starts"]
    before, first = bisect(steps, began - 1), bisect(steps, began) - 1
    last, after = bisect(steps, ended), bisect(steps, ended + 1)
    beside = steps[first] - steps[before] + steps[after] - steps[last]
    usual = beside / (first - before + after - last)
    return ended - began, steps[last] - steps[first] - usual * (last - first)


def why(folder: Path) -> None:
    """The first of each job's three tries also loads the agent and CUPTI."""
    output = folder / "why.gputap"
    with ExitStack() as stack:
        names = ["tiny", "decode", "train", "graph"]
        jobs = {name: stack.enter_context(workload(name)) for name in names}
        slow = stack.enter_context(Job(built(ROOT / "bench" / "spin.cu"), 2))
        for job in [*jobs.values(), slow]:
            job.hear(180)
        for name, job in jobs.items():
            tries = [cost_of_why(job, output) for _ in range(3)]
            print(
                f"why on {name}: answers in {' '.join(f'{took:.1f}' for took, _ in tries)} s; "
                f"the job loses {' '.join(f'{lost * 1e3:.0f}' for _, lost in tries)} ms",
                flush=True,
            )
        with slow.running():
            time.sleep(0.3)
            began = time.time()
            report = gputap("why", "-f", "-p", slow.pid, "-o", output)
            took = time.time() - began
        print(
            f"why on steps of 2 s: answers in {took:.1f} s, "
            f"entered: {report['quality']['entered']}",
            flush=True,
        )


def aftermath(folder: Path, copies: int = 4, captures: int = 110) -> None:
    """Copies of `decode` that are traced again and again, beside copies that never are.

    A process's speed drifts by several percent on its own, so one pair proves nothing.
    """

    def median_steps() -> list[float]:
        rounds = [[job.ask("time", 0.15)["median"] for job in jobs] for _ in range(7)]
        return [statistics.median(steps) for steps in zip(*rounds)]

    def trace(job: Job) -> None:
        for _ in range(captures):
            result = gputap(
                "record",
                "-f",
                "-p",
                job.pid,
                "-d",
                "20ms",
                "-o",
                folder / f"{job.pid}",
                "--trace",
                "no-counters",
            )
            assert result["processes"][0]["release"] == "full", result

    with ExitStack() as stack:
        jobs = [stack.enter_context(workload("decode")) for _ in range(2 * copies)]
        for job in jobs:
            job.hear(180)
        before = median_steps()
        with ExitStack() as running, ThreadPoolExecutor(copies) as pool:
            for job in jobs:
                running.enter_context(job.running())
            list(pool.map(trace, jobs[::2]))
        changes = [f"{after / first - 1:+.1%}" for first, after in zip(before, median_steps())]
    print(
        f"decode's step after {captures} captures: {' '.join(changes[::2])}; "
        f"never traced: {' '.join(changes[1::2])}",
        flush=True,
    )
