"""Real NCCL ranks that share the GPU, and waits between streams."""

import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager

from checks import HERE, captures, check, line_of, python
from harness import Job, gputap

JOB = HERE / "ranks.py"
LAYER_BYTES = (512 * 512 + 512) * 4


@contextmanager
def ranks(turn, count, *arguments):
    """Their kernels spin while they wait, so they start only once they have the GPU alone."""
    turn.alone()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        env = {"STORE": f"{folder}/store", "WORLD_SIZE": str(count), "NCCL_RAS_ENABLE": "0"}
        jobs = [
            stack.enter_context(
                Job(sys.executable, JOB, *arguments, env={**env, "RANK": str(rank)})
            )
            for rank in range(count)
        ]
        for job in jobs:
            job.hear(120)
        try:
            yield jobs
        finally:
            jobs[0].tell("stop")
            ends = [job.hear(60) for job in jobs]
        assert all(end["results"] == 1 for end in ends), ends


def record(turn, jobs, duration):
    pids = [word for job in jobs for word in ("-p", job.pid)]
    options = ["-d", duration, "--trace", "no-counters", "-o", turn.output]
    return gputap("record", "-f", *pids, *options)["processes"]


def check_collectives(turn, kind, count):
    rows = turn.report()["collectives"]
    found = {(row["kind"], row["bytes"], row["group_size"]) for row in rows if row["bytes"]}
    expected = {("all_reduce", 4, count), ("all_reduce", 2000, 2)}
    if kind == "fsdp":
        expected |= {("all_gather", LAYER_BYTES, count), ("reduce_scatter", LAYER_BYTES, count)}
    else:
        expected |= {("all_reduce", LAYER_BYTES * layers, count) for layers in (1, 3)}
    assert found == expected, found
    query = "SELECT count(*) AS runs, count(sequence) AS numbered FROM collectives"
    (counts,) = gputap("query", turn.output, query)
    assert counts["numbered"] >= 0.95 * counts["runs"], counts
    return counts["runs"]


@check("ddp-2", "ddp-4", "fsdp-2", "fsdp-4")
def collectives(turn, case):
    kind, count = case[:-2], int(case[-1])
    with ranks(turn, count, kind) as jobs:
        releases = Counter(
            process["release"]
            for _ in range(captures(50))
            for process in record(turn, jobs, "20ms")
        )
        record(turn, jobs, "1s")
    return f"{check_collectives(turn, kind, count)} runs; {dict(releases)}"


@check("ddp-2", "ddp-4", "fsdp-2", "fsdp-4")
def late_rank(turn, case):
    with ranks(turn, int(case[-1]), case[:-2], "late") as jobs:
        record(turn, jobs, "2s")
    report = turn.report()
    first = report["findings"][0]
    assert (first["id"], first["line"]) == ("straggler", line_of("# is late", JOB)), first
    assert report["gpus"][first["gpus"][0]]["rank"] == 1, first
    return first["evidence"]


@check()
def waits_between_streams(turn):
    """The side stream's wait holds nothing up, until the other work is faster."""
    with python("two_streams", 8) as job, python("two_streams", 2) as faster:
        job.hear(180)
        faster.hear(180)
        turn.alone()
        with job.running():
            turn.record(job, "-d", "300ms")
        real = faster.ask("time", 0.3)["median"] * 1e9
    answer = gputap("whatif", turn.output, "--faster", f"jobs.py:{line_of('# main stream')}=4x")
    assert not answer["replay"]["notes"], answer["replay"]
    assert answer["after_at_most_ns"] == answer["after_ns"], answer
    assert abs(answer["after_ns"] / real - 1) < 0.1, (answer["after_ns"], real)
    return f"{answer['before_ns']} -> {answer['after_ns']} ns; really {real:.0f}"
