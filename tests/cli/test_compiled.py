"""Code under torch.compile and Triton: captures from an H200, and files that a job controls."""

import os
from pathlib import Path

import pytest
from conftest import ROOT
from jobs import by, piece, record_piece

DATA = ROOT / "tests" / "data" / "compiled"
GENERATED = """\
# Topologically Sorted Source Nodes: [x], Original ATen: [aten.add, aten.{operator}]
#   %x : Tensor "bf16[8, {width}][{width}, 1]cuda:0" = PlaceHolder[target=x]
source = '''
@triton.jit
def triton_poi_fused_0(x):
'''
from fakecuda import launch
def call():
    launch(b"triton_poi_fused_0", {width}, 1)
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_a_compiled_training_step_has_the_users_lines_and_what_was_fused(gputap):
    report = gputap.json("report", DATA / "training.gputap")
    assert {row["file"] for row in report["lines"]} == {"compiled.py"}
    assert report["quality"]["gpu_time_with_line"] == 1
    rows = report["compiled_kernels"]
    fused = [row for row in report["kernels"] if row["name"].startswith("triton_")]
    assert sum(row["gpu_ns"] for row in rows) == sum(row["total_ns"] for row in fused)
    assert {(row["line"], row["library_line"]["line"]) for row in rows} == {(36, 33)}
    gelu = by(rows)["triton_poi_fused_gelu_view_1"]
    assert (gelu["operators"], gelu["inputs"]) == (["aten.view", "aten.gelu"], ["32768x4096 bf16"])


def test_recompiling_comes_first_and_its_trials_are_no_steps(gputap):
    report = gputap.json("report", DATA / "recompiling.gputap")
    first = report["findings"][0]
    assert (first["id"], first["line"]) == ("recompiling", 57) and first["gain_share"] > 0.8
    assert "step-outlier" not in by(report["findings"], "id")
    inputs = by(report["lines"], "line")[56]
    assert abs(report["steps"]["count"] - inputs["count"]) <= 2


def test_graph_breaks_come_first_and_are_no_steps(gputap):
    report = gputap.json("report", DATA / "breaking.gputap")
    assert (report["findings"][0]["id"], report["findings"][0]["line"]) == ("graph-breaks", 70)
    layers = by(report["kernels"], "short_name")["triton_poi_fused_add_tanh_0"]["count"]
    assert layers / report["steps"]["count"] == pytest.approx(12, rel=0.05)


def test_a_name_that_two_generated_files_use(gputap, jobs, tmp_path):
    cache = tmp_path / "torchinductor_me"
    for name, operator, width in [("first", "relu", 4000), ("second", "gelu", 2000)]:
        write(cache / f"{name}.py", GENERATED.format(operator=operator, width=width))
    setup = f"sys.path.append({str(cache)!r}); import first, second"
    job = jobs.python(piece(setup, "first.call()  # one\nsecond.call()  # two"))
    rows = record_piece(gputap, job)["compiled_kernels"]
    assert [(r["line"], r["operators"][1], r["inputs"], r["gpu_ns"]) for r in rows] == [
        (job.line_of("# one"), "aten.relu", ["8x4000 bf16"], 4000),
        (job.line_of("# two"), "aten.gelu", ["8x2000 bf16"], 2000),
    ]
    assert (rows[0]["source_file"], rows[0]["source_line"]) == (str(cache / "first.py"), 5)


@pytest.mark.parametrize("trouble", ["gone", "pipe", "huge", "escapes"])
def test_a_generated_file_that_cannot_be_trusted(gputap, jobs, tmp_path, trouble):
    text = GENERATED.format(operator="relu", width=4000)
    path = write(tmp_path / "torchinductor_me" / "first.py", text)
    job = jobs.python(piece(f"sys.path.append({str(path.parent)!r}); import first", "first.call()"))
    path.unlink()
    if trouble == "pipe":
        os.mkfifo(path)
    elif trouble == "huge":
        path.write_text(text)
        os.truncate(path, 1 << 30)
    elif trouble == "escapes":
        path.write_text(text.replace("aten.relu", "\x1b[2J<b>"))
    report = record_piece(gputap, job)
    assert report["kernels"][0]["name"] == "triton_poi_fused_0"
    assert [row["operators"] for row in report["compiled_kernels"]] == [[]] * (trouble == "escapes")


def test_a_triton_kernel_is_found_in_the_module_that_it_is_imported_from(gputap, jobs, tmp_path):
    packages = tmp_path / "site-packages"
    runner = "from fakecuda import launch\ndef run(name):\n    launch(name, 1000, 1)\n"
    write(packages / "triton" / "runtime" / "jit.py", runner)
    kernels = write(tmp_path / "my" / "kernels.py", "jit = id\n\n@jit\ndef scale(x): pass\n")
    setup = f"""
    sys.path.append({str(packages)!r})
    from triton.runtime.jit import run
    from my.kernels import scale
    """
    job = jobs.python(piece(setup, "run(b'scale')  # here\nlaunch(b'scale', 1000, 1)"))
    row = record_piece(gputap, job)["compiled_kernels"][0]
    assert (Path(row["source_file"]), row["source_line"]) == (kernels, 4)
    assert row["line"] == job.line_of("# here")
