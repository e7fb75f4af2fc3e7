"""Getting in, and recording what torch.profiler records."""

import subprocess
import sys
import time

from checks import by, check, native, python
from harness import GPUTAP, ROOT, gputap, recording, workload


@check("tiny", "decode", "train", "graph", "jax", "loop")
def survives(turn, name):
    start = {"jax": python, "loop": native}.get(name, lambda name: workload(name, "--check"))
    with start(name) as job:
        job.hear(180)
        began = time.monotonic()
        with job.running() as times:
            outcomes = [
                turn.record(job, "-d", "400ms" if name == "train" else "100ms") for _ in range(20)
            ]
    seconds = time.monotonic() - began
    assert all(outcome["release"] == "full" and not outcome["dropped"] for outcome in outcomes), (
        turn.report()["quality"]
    )
    assert sum(outcome["kernels"] > 0 for outcome in outcomes) >= 15, outcomes
    report = turn.report()
    assert report["gpus"][0]["sm_count"] and report["kernels"][0]["occupancy"]
    stacks = report["quality"]["kernels_with_stack"]
    return (
        f"20 captures in {seconds:.0f} s, {times['steps']} right results, {stacks:.0%} with a line"
    )


@check("tiny", "decode", "train", "graph")
def agrees_with_torch(turn, name):
    """Also: torch.profiler works after a capture, and a capture after it."""
    steps = 5 if name == "train" else 20
    with turn.workload(name) as job:
        job.hear(180)
        turn.alone()
        job.ask("time", 0.5)
        with recording(job, turn.output):
            job.ask("steps", steps)
        ours = turn.report()["gpus"][0]
        theirs = job.ask("torch", "cuda", steps)
        assert ours["kernel_count"] == theirs["kernels"], (ours["kernel_count"], theirs)
        difference = ours["kernel_ns"] / theirs["kernel_ns"] - 1
        assert abs(difference) < 0.03, difference
        with recording(job, turn.output.with_suffix(".after")) as after:
            job.ask("steps", steps)
        assert after["files"][0]["kernel_count"] == theirs["kernels"], after
        assert job.ask("torch", "cuda", steps)["kernels"] == theirs["kernels"]
    return f"{theirs['kernels']} kernels in both, time {difference:+.2%}"


@check()
def starts_and_stops(turn):
    with native("loop") as job:
        job.hear()
        with job.running():
            gputap("start", "-p", job.pid, "-fo", turn.output)
            time.sleep(1.5)
            assert turn.report()["kernels"], "the file is read while it is written"
            gputap("stop", "-p", job.pid)
    quality = turn.report()["quality"]
    assert quality["complete"] and quality["release"] == "full", quality


@check()
def launches_a_job(turn):
    script = (
        "import sys, torch\n"
        "x = torch.ones(1 << 20).cuda() + torch.ones(1 << 20).pin_memory().cuda()\n"
        "for _ in range(100): x.mul_(1.0)\n"
        "sys.exit(int(x.sum().item() == 2 << 20) + 6)"
    )
    wrapper = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", script]
    done = subprocess.run(
        [GPUTAP, "record", "-f", "-o", turn.output, "--", *wrapper],
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 7, done
    report = turn.report()
    assert report["quality"]["complete"] and report["gpus"][0]["sm_count"], report["quality"]
    assert by(report["lines"], "line")[3]["count"] == 100
    assert {"pageable", "pinned"} <= {copy["source"] for copy in report["copies"]}
    return report["processes"][0]["properties"]


@check()
def exports_as_it_records(turn):
    trace = turn.output.with_suffix(".json")
    with workload("decode") as job:
        job.hear(180)
        with job.running():
            gputap("record", "-p", job.pid, "-d", "300ms", "--format", "chrome", "-fo", trace)
    ours, read_back = gputap("report", f"{trace}.gputap"), gputap("report", trace)
    for key in ("kernel_count", "kernel_ns"):
        assert ours["gpus"][0][key] == read_back["gpus"][0][key] > 0, key
    return f"{ours['gpus'][0]['kernel_count']} kernels in both"


@check()
def demo(turn):
    turn.alone()
    done = subprocess.run(
        [ROOT / "examples" / "demo", turn.output], capture_output=True, text=True, timeout=180
    )
    assert (
        done.returncode == 0 and "fully released" in done.stderr and "demo_job.py" in done.stdout
    ), done
