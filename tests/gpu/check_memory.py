"""Jobs that run short of GPU memory."""

import subprocess
import sys
import time

from checks import HERE, by, check, line_of
from harness import GPUTAP, Job, gputap

JOBS = HERE / "memory.py"


@check("caught", "fatal")
def failure_is_saved(turn, ending):
    """Most of the leak is older than the window of one second."""
    job = Job(sys.executable, JOBS, "leaking", ending)
    job.hear(180)
    turn.alone()
    options = ["--flight", "1s", "--dump-on", "oom", "--max-files", "1", "-o", turn.output]
    with subprocess.Popen(
        [GPUTAP, "record", "-p", str(job.pid), "-d", "15s", *options]
    ) as recorder:
        time.sleep(1)
        job.tell("steps", 45)
        job.process.stdin.close() if recorder.wait(30) == 0 else job.kill()
    assert job.process.wait(20) == (ending == "fatal")
    report = gputap("report", turn.output.with_name(f"{turn.output.stem}-1-oom.gputap"))
    first, (failure,) = report["findings"][0], report["memory"]["out_of_memory"]
    leak, top = line_of("# the leak", JOBS), failure["holders"][0]
    assert (first["id"], first["line"], top["line"]) == ("out-of-memory", leak, leak), first
    assert failure["requested_bytes"] == 4 * 4096 * 4096, failure
    # Blocks from before the window have no operator, so the line has several rows.
    leaked = sum(holder["bytes"] for holder in failure["holders"] if holder["line"] == leak)
    assert leaked > 0.9 * failure["allocated_bytes"], failure["holders"]
    return f"{first['evidence']} {first['advice']}"


def record(turn, name, expandable, *options):
    env = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    with Job(sys.executable, JOBS, name, env=env) as job:
        job.hear(180)
        turn.alone()
        with job.running():
            turn.record(job, "-d", "400ms", *options)
    return turn.report()


@check("False", "True")
def retries_are_found(turn, expandable):
    first = record(turn, "retrying", expandable)["findings"][0]
    line = JOBS.read_text().splitlines()[first["line"] - 1]
    assert first["id"] == "allocator-retries" and line.endswith("# asks for too much"), first
    return first["evidence"]


@check()
def mapping_is_churn(turn):
    report = record(turn, "emptying", True, "--trace", "memory,no-counters")
    assert report["findings"][0]["id"] == "allocator-churn", report["findings"]
    assert {"cuMemMap", "cuMemUnmap", "cuMemSetAccess"} <= set(by(report["calls"]))
    mapped = sum(row["count"] for row in report["memory"]["lines"] if row["allocator"] == "cuda")
    # The recording may begin between a step's creating and its mapping.
    assert 0.95 < mapped / by(report["calls"])["cuMemMap"]["count"] <= 1, mapped
    pools = by(report["memory"]["pools"], "allocator")
    assert pools["cuda"]["peak_bytes"] < 1.1 * (1 << 30), pools
    return report["findings"][0]["evidence"]
