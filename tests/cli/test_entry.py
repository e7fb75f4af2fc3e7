"""Entering a job never freezes it. The stand-in CUPTI waits for the GPU as the real one does."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from jobs import LOOP, begin, by, notices, piece, record, record_piece, until

# Each job says how long its longest step took, when it is told to stop.
TIMED = """
longest = 0
ready()
while running():
    began = time.monotonic()
    step()
    longest = max(longest, time.monotonic() - began)
print(longest, flush=True)
"""

RESIDENT = """
renewed = 0
def step():
    global renewed
    if time.monotonic() > renewed + 1:
        use_stream(1); launch(b"resident", 2_000_000_000, 1); use_stream(0)
        renewed = time.monotonic()
    launch(b"work", 100_000, 1); sync()
"""

PAIRED = """
def step():
    use_stream(1); launch(b"await", UNTIL_RELEASED, 1)
    time.sleep(0.02)
    use_stream(0); launch(b"arrive", RELEASES, 1); sync()
    use_stream(1); sync()
"""

CAPTURING = """
def step():
    capture_begin(); launch(b"node", 100_000, 1)
    time.sleep(0.005)
    replay(capture_end()); sync()
"""

RUNNING_AHEAD = """
def step():
    launch(b"product", 5_000_000, 1)
"""

OLD_DRIVER = pytest.param("old-driver", id="before-555")


def timed(jobs, steps, driver="", **env):
    if driver:
        env["LD_PRELOAD"] = str(jobs.standin / driver / "libcuda.so.1")
    return jobs.python(steps + TIMED, env=env)


def longest_step(job):
    job.say()
    return float(job.hear())


@pytest.mark.parametrize("driver", ["", OLD_DRIVER])
def test_a_job_with_a_kernel_that_stays_is_recorded_from_outside(gputap, jobs, driver):
    job = timed(jobs, RESIDENT, driver)
    said = gputap.json("record", "-p", job.pid, "-d", "200ms", "--entry-wait", "1s", "-o", "out")
    assert not said["processes"][0]["entered"]
    assert "GPU work was still running" in said["processes"][0]["why_outside"]
    assert not gputap.json("report", said["files"][0]["path"])["quality"]["entered"]
    assert longest_step(job) < 1


def test_counting_steps_is_refused_where_the_job_cannot_be_entered(gputap, jobs):
    job = timed(jobs, RESIDENT)
    said = gputap("record", "-p", job.pid, "--steps", 2, "--entry-wait", "500ms", status=1).stderr
    assert "might freeze the job" in said and "--outside" in said
    assert longest_step(job) < 1


def test_a_budget_may_end_while_a_window_waits_to_enter(gputap, jobs):
    job = jobs.python(LOOP + RESIDENT + "wait()\nwhile running(): step()")
    every_2_s = ["--budget", "50%", "--window", "100ms", "-d", "4s", "--max-windows", 2]
    recorder = begin(gputap, job, *every_2_s, "--entry-wait", "20s")
    until(job.recording_has_ended)
    job.say()
    said = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 0 and "not recorded" not in said, said
    report = gputap.json("report", "out.gputap")
    assert report["kernels"] and report["quality"]["release"] == "full"


def test_ignoring_queued_work_freezes_the_job_and_says_for_how_long(gputap, jobs):
    job = timed(jobs, RESIDENT)
    report = record(gputap, job, "--ignore-queued-work", "--release-wait", "300ms")
    stated, felt = report["quality"]["longest_pause_ns"] / 1e9, longest_step(job)
    assert report["quality"]["entered"] and felt > 1 and stated > felt - 0.3


@pytest.mark.parametrize("driver", ["", OLD_DRIVER])
def test_kernels_that_wait_for_each_other_are_entered_between_steps(gputap, jobs, driver):
    job = timed(jobs, PAIRED.replace("def step():", "def step():\n    time.sleep(0.01)"), driver)
    for _ in range(4):
        report = record(gputap, job, "--entry-wait", "20s", duration="100ms")
        assert set(by(report["kernels"])) == {"await", "arrive"}
    assert longest_step(job) < 1


def test_kernels_that_nearly_always_wait_for_each_other_never_deadlock(gputap, jobs):
    job = timed(jobs, PAIRED)
    for _ in range(3):
        record(gputap, job, "--entry-wait", "1s", "--release-wait", "1s", duration="100ms")
    assert longest_step(job) < 1


@pytest.mark.parametrize("driver", ["", OLD_DRIVER])
def test_a_job_that_keeps_capturing_graphs_survives(gputap, jobs, driver):
    job = timed(jobs, CAPTURING + "    time.sleep(0.002)\n", driver)
    for _ in range(6):
        assert "node" in by(record(gputap, job, "--entry-wait", "20s", duration="100ms")["kernels"])
    assert longest_step(job) < 1


def test_a_driver_that_hides_captures_is_not_entered(gputap, jobs):
    report = record(gputap, timed(jobs, CAPTURING, STANDIN_HIDES_CAPTURES="1"))
    assert not report["quality"]["entered"] and "stream capture" in notices(report)


@pytest.mark.parametrize("driver", ["", OLD_DRIVER])
def test_a_job_that_keeps_its_queue_full_is_entered(gputap, jobs, driver):
    job = timed(jobs, RUNNING_AHEAD, driver, STANDIN_QUEUE_DEPTH="100")
    report = record(gputap, job)
    assert "product" in by(report["kernels"]) and report["quality"]["release"] == "full"


def test_a_context_that_cannot_be_found_keeps_gputap_out(gputap, jobs):
    source = "job.job_in_new_context(ctypes.CFUNCTYPE(None)(lambda: (ready(), wait()) and None))"
    hidden = jobs.python(source, env={"STANDIN_BARE_CONTEXTS": "1"})
    assert "cannot be seen" in notices(record(gputap, hidden))
    assert record(gputap, jobs.python(source))["quality"]["entered"]


def test_lines_come_from_operators_after_another_profiler(gputap, jobs):
    setup = """
    torch, profiler = load_torch(), load("libneighbour.so")
    profiler.neighbour_start(); profiler.neighbour_stop()
    def operator(name):
        f = torch.torch_begin(0, b"aten::mm", -1, 0); launch(name, 1000, 1); torch.torch_end(f)
    """
    job = jobs.python(piece(setup, "for _ in range(5): operator(b'gemm')"))
    report = record_piece(gputap, job)
    assert by(report["calls"])["cuLaunchKernel"]["count"] == 5
    assert [(row["line"], row["gpu_ns"]) for row in report["lines"]] == [
        (job.line_of("aten::mm"), 5000)
    ]


def test_a_static_python_that_also_loaded_libpython_has_lines(gputap, jobs):
    library = Path(sys.prefix) / "lib" / "libpython{}.{}.so".format(*sys.version_info)
    assert library.name not in Path("/proc/self/maps").read_text(), "this Python is not static"
    job = jobs.python(f"ctypes.CDLL({str(library)!r})" + LOOP)
    assert record(gputap, job)["lines"][0]["line"] == job.line_of("launch(")
    gputap("record", "-p", job.pid, "--outside", "-d", "200ms", "-fo", "out.gputap")
    rows = gputap.json("query", "out.gputap", "SELECT file FROM frames")
    assert str(job.script) in json.dumps(rows)


def test_a_cupti_that_did_not_start_is_replaced_without_a_restart(gputap, jobs):
    job = jobs.python(env={"STANDIN_CUPTI_FAILS": "1"})
    assert "--cupti" in gputap("record", "-p", job.pid, "-d", "100ms", status=1).stderr
    other = gputap.folder / "other"
    shutil.copytree(jobs.standin / "cupti", other, symlinks=True)
    assert record(gputap, job, "--cupti", other)["kernels"]
