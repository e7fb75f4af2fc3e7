"""What gputap tells without entering a job: why it hangs, and which line leaves the GPU idle."""

import signal
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import findings
from checks import HERE, check, line_of, python
from harness import Job, gputap, recording

STUCK = HERE / "stuck.py"
FAULTS = ["absent", "mismatch", "gone"]


def has_agent(pid):
    return "gputap" in Path(f"/proc/{pid}/maps").read_text()


def check_verdict(turn, jobs, kind, marker):
    """The GPU's use is part of the evidence, so the jobs get stuck with no other beside them."""
    for job in jobs:
        job.hear(180)
    turn.alone()
    for job in jobs:
        job.tell("go")
    time.sleep(0.5)
    began = time.monotonic()
    pids = [word for job in jobs for word in ("-p", job.pid)]
    report = gputap("why", "-f", "-o", turn.output, *pids)
    seconds = time.monotonic() - began
    (finding,) = report["findings"]
    assert report["standstill"]["kind"] == kind, report["standstill"]
    assert finding["id"] == ("idle" if kind == "idle" else "hang"), finding
    assert finding["line"] == line_of(marker, STUCK), finding
    assert seconds < 10 and not any(has_agent(job.pid) for job in jobs), seconds
    return f"{seconds:.1f} s: {finding['title']}"


@contextmanager
def two_ranks(fault):
    with tempfile.TemporaryDirectory() as folder:
        envs = [{"STORE": f"{folder}/store", "WORLD_SIZE": "2", "RANK": rank} for rank in "01"]
        # Each pair has a status service of its own, and so has a rank that stands for another host.
        for rank, env in enumerate(envs):
            env["NCCL_RAS_ADDR"] = (
                f"127.0.0.1:{28028 + FAULTS.index(fault) + rank * (fault == 'gone')}"
            )
        with (
            Job(sys.executable, STUCK, fault, env=envs[0]) as first,
            Job(sys.executable, STUCK, fault, env=envs[1]) as second,
        ):
            yield [first, second]
            first.process.stdin.close()


@check("absent", "mismatch")
def stuck_rank_is_named(turn, fault):
    kind, marker = {
        "absent": ("absent_rank", "# never arrives"),
        "mismatch": ("mismatched_collectives", "# mismatched"),
    }[fault]
    with two_ranks(fault) as ranks:
        return check_verdict(turn, ranks, kind, marker)


@check()
def dead_rank_is_named(turn):
    """To the others, a stopped process is like one whose host has died: no socket closes."""
    with two_ranks("gone") as (survivor, other):
        for job in (survivor, other):
            job.hear(180)
        turn.alone()
        for job in (survivor, other):
            job.tell("go")
        time.sleep(7)  # NCCL waits 5 s for a rank before it answers without it
        try:
            report = gputap("why", "-f", "-o", turn.output, "-p", survivor.pid)
        finally:
            other.process.send_signal(signal.SIGCONT)
    assert report["standstill"]["kind"] == "dead_rank", report["standstill"]
    return report["findings"][0]["title"]


@check()
def flight_recorder_saves_a_hang(turn):
    with Job(sys.executable, STUCK, "spin") as job:
        job.hear(180)
        turn.alone()
        options = ["--outside", "--flight", "5s", "--dump-on", "hang > 2s"]
        with recording(job, turn.output, *options) as result:
            job.tell("go")
            time.sleep(5)
        assert not has_agent(job.pid)
    (file,) = result["files"]
    first = gputap("report", file["path"])["findings"][0]
    assert (first["id"], first["line"]) == ("hang", line_of("# spins", STUCK)), first
    return first["title"]


@check()
def budget_goes_outside(turn):
    """With 150 MiB free, the leak of five windows is too much."""
    with python("crowding", 150) as job:
        job.hear(180)
        turn.alone()
        job.ask("steps", 1)
        with job.running():
            turn.record(job, "--budget", "50%", "--window", "50ms", "-d", "5s")
    quality = turn.report()["quality"]
    (notice,) = [text for text in quality["notices"] if "would leak" in str(text)]
    assert quality["entered"], quality
    return notice


@check("spin", "server", "locks", "gil")
def standstill_is_explained(turn, fault):
    kind, marker = {
        "spin": ("endless_kernel", "# spins"),
        "server": ("idle", "# idles"),
        "locks": ("lock", "# deadlocks"),
        "gil": ("gil", "# keeps the GIL"),
    }[fault]
    with Job(sys.executable, STUCK, fault) as job:
        return check_verdict(turn, [job], kind, marker)


@check("input-bound", "host-stall")
def line_is_named_from_outside(turn, name):
    example = findings.EXAMPLES[name]
    job = findings.Job(example, {})
    try:
        job.answer(180)
        turn.alone()
        job.ask("run slow")
        gputap("record", "--outside", "-f", "-p", job.process.pid, "-d", "2s", "-o", turn.output)
        assert not has_agent(job.process.pid)
    finally:
        job.end()
    first = turn.report()["findings"][0]
    assert (first["id"], first["line"]) == (name, line_of("# the cause", example)), first
    return first["title"]
