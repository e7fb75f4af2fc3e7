"""Modules, memory, steps and graphs of a Llama under Transformers, after a late attach."""

import subprocess
import sys

from checks import HERE, by, check, native
from harness import GPUTAP, Job, gputap


def llama(*arguments, **options):
    return Job(sys.executable, HERE / "llama.py", *arguments, **options)


def record_training(turn, *arguments, **options):
    """The report, and the peak by PyTorch's own count."""
    peak = turn.output.with_suffix(".peak")
    with llama("training", peak, *arguments, **options) as job:
        job.hear(180)
        with job.running():
            turn.record(job, "--steps", 10, "--entry-wait", "10s", "--trace", "memory,no-counters")
    return turn.report(), int(peak.read_text())


@check("False", "True")
def peak_with_expandable_segments(turn, expandable):
    env = {"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"}
    report, expected = record_training(turn, env=env)
    found = report["memory"]["peak"]["allocated_bytes"]
    assert abs(found / expected - 1) < 0.01, (found, expected)
    assert "memory-growth" not in by(report["findings"], "id")
    return f"{found} bytes, and {expected} by PyTorch"


@check()
def leak(turn):
    report, _ = record_training(turn, "leak")
    line = by(report["findings"], "id")["memory-growth"]["line"]
    assert (HERE / "llama.py").read_text().splitlines()[line - 1].endswith("# the leak"), line


@check("dynamic", "static")
def modules(turn, cache):
    """With a static cache, only the prompt's pass runs outside a graph."""
    with llama("generation", cache) as job:
        job.hear(180)
        turn.alone()
        with job.running():
            result = turn.record(job, "-d", "600ms", "--entry-wait", "10s")
    assert result["release"] == "full", result
    command = [GPUTAP, "export", turn.output, "--format", "folded", "-o", "-"]
    folded = subprocess.check_output(command, text=True, timeout=30)
    for module in ("LlamaModel (model)", "LlamaAttention (self_attn)", "Linear (q_proj)"):
        assert f"nn.Module: {module};" in folded, module
    kinds = by(turn.report()["steps"]["kinds"])
    prefill, decode = kinds["prefill"], kinds["decode"]
    assert set(kinds) == {"prefill", "decode"} and decode["batch_size"] == 2, kinds
    assert abs(decode["count"] - 7 * prefill["count"]) <= 7, kinds
    return {name: (row["count"], row["tokens"], row["median_ns"]) for name, row in kinds.items()}


@check("eager", "graphs")
def batches(turn, mode):
    """Each step has the tokens that the scheduler logged for it."""
    log = turn.output.with_suffix(".log")
    with llama("batching", mode, log) as job:
        job.hear(180)
        turn.alone()
        with job.running():
            turn.record(job, "-d", "800ms")
    report = turn.report()
    steps = report["steps"]["list"]
    logged = [line.split() for line in log.read_text().splitlines()]
    found = " ".join(str(step["tokens"]) for step in steps)
    assert f" {found} " in f" {' '.join(tokens for _, _, tokens in logged)} ", found
    assert all((step["kind"] == "decode") == (step["tokens"] <= 3) for step in steps)
    assert "host-stall" not in by(report["findings"], "id")
    return {row["name"]: row["count"] for row in report["steps"]["kinds"]}


def shares_of_kinds(graph):
    return {row["kind"]: row["gpu_ns"] / graph["gpu_ns"] for row in graph["kinds"]}


@check()
def graph_seen_being_captured(turn):
    """Its kinds of work are held against those of a late attach to the same job."""
    late = turn.output.with_name("graph_not_seen.gputap")
    with llama("generation", "static") as job:
        job.hear(180)
        turn.record_launched([sys.executable, HERE / "llama.py", "generation", "static"], 8)
        with job.running():
            gputap("record", "-f", "-p", job.pid, "-d", "300ms", "-o", late)
    exact, guessed = turn.report()["graphs"][0], gputap("report", late)["graphs"][0]
    assert exact["captured_ns"] == exact["gpu_ns"] and not guessed["captured_ns"]
    assert exact["layer"]["count"] == guessed["layer"]["count"] == 6
    ours, theirs = shares_of_kinds(exact), shares_of_kinds(guessed)
    worst = max(abs(ours.get(kind, 0) - theirs.get(kind, 0)) for kind in {*ours, *theirs})
    assert worst < 0.05, (ours, theirs)
    return f"within {worst * 100:.1f} points"


@check()
def eager_graph_has_exact_lines(turn):
    log = turn.output.with_suffix(".log")
    turn.record_launched([sys.executable, HERE / "llama.py", "batching", "graphs", log], 2)
    query = "SELECT avg(module IS NOT NULL) AS share FROM kernels WHERE graph AND kind = 'matmul'"
    assert gputap("query", turn.output, query) == [{"share": 1}]
    return turn.report()["quality"]


@check()
def loop_in_a_graph_is_not_idle(turn):
    with native("waiting", "loop") as job:
        job.hear()
        turn.alone()
        with job.running():
            result = turn.record(job, "-d", "200ms")
    report = turn.report()
    split = report["gpus"][0]["split"]
    counts = {row["short_name"]: row["count"] for row in report["kernels"]}
    assert split["idle_ns"] < 0.2 * split["total_ns"], (split, counts)
    return f"{counts}; {result['release']}"
