"""Jobs under torch.compile, Triton and XLA."""

import sys

from checks import HERE, by, check, line_of
from harness import Job, gputap

JOBS = HERE / "compiled.py"


def record(turn, name, duration="150ms"):
    cache = turn.output.with_suffix(".cache")
    env = {"TORCHINDUCTOR_CACHE_DIR": str(cache), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    with Job(sys.executable, JOBS, name, env=env) as job:
        job.hear(180)
        turn.alone()
        with job.running():
            turn.record(job, "-d", duration)
    return turn.report()


@check()
def fused_kernels_are_described(turn):
    report = record(turn, "training")
    assert {row["file"] for row in report["lines"]} == {str(JOBS)}, report["lines"]
    assert report["quality"]["gpu_time_with_line"] > 0.99, report["quality"]
    rows = report["compiled_kernels"]
    fused = {row["name"] for row in report["kernels"] if row["name"].startswith("triton_")}
    assert {row["name"] for row in rows} == fused
    assert {row["line"] for row in rows} == {line_of("# the compiled call", JOBS)}, rows
    gelu = next(row for row in rows if "aten.gelu" in row["operators"])
    assert any(shape.endswith("x4096 bf16") for shape in gelu["inputs"]), gelu
    return f"{len(rows)} kernels"


@check()
def triton_kernel_has_its_file(turn):
    (row,) = record(turn, "by_hand")["compiled_kernels"]
    source = HERE / "triton_kernel.py"
    assert (row["source_file"], row["source_line"]) == (str(source), line_of("expr):", source)), row


@check("recompiling", "breaking")
def finding_is_first(turn, name):
    expected, marker, duration = {
        "recompiling": ("recompiling", "# recompiles", "3s"),
        "breaking": ("graph-breaks", "# breaks the graph", "150ms"),
    }[name]
    first = record(turn, name, duration)["findings"][0]
    assert (first["id"], first["line"]) == (expected, line_of(marker, JOBS)), first
    return first["evidence"]


@check()
def whole_graph_has_neither_finding(turn):
    assert not {"recompiling", "graph-breaks"} & set(by(record(turn, "whole")["findings"], "id"))


@check()
def xla_has_kinds_after_an_attach(turn):
    assert "other" not in by(record(turn, "xla")["kinds"], "kind")


@check()
def xla_has_scopes_when_launched(turn):
    """XLA names nothing inside its command buffers, which are CUDA graphs."""
    env = {"XLA_FLAGS": "--xla_gpu_enable_command_buffer="}
    turn.record_launched([sys.executable, JOBS, "xla"], 20, env)
    query = "SELECT DISTINCT operator FROM kernels WHERE step AND operator LIKE 'jit(forward)%'"
    names = sorted(row["operator"] for row in gputap("query", turn.output, query))
    assert any("/attention/" in name for name in names) and any("/mlp/" in n for n in names), names
    return names
