"""What a late attach records, on the stand-in GPU."""

import os
import shutil
import signal
import sys

import pytest
from conftest import ROOT
from jobs import LOOP, begin, by, end, notices, piece, record, record_piece, until

WORK = """
for _ in range(100):
    launch(b"_Z4bumpPi", 2000, 132)  # eager
for _ in range(3):
    replay(nodes)  # graph
copy(1 << 20, False)
copy(1 << 10, True)
memset(64)
"""
FIXED_PIECE = piece("nodes = graph((b'a', 1000), (b'b', 3000))", WORK)


def test_a_fixed_piece_of_work_is_recorded_exactly(gputap, jobs):
    job = jobs.python(FIXED_PIECE, env={"NCCL_ALGO": "Ring", "CUDA_SECRET": "x", "RANK": "3"})
    for _ in range(2):
        report = record_piece(gputap, job)
        kernels = by(report["kernels"])
        assert {name: (row["count"], row["total_ns"]) for name, row in kernels.items()} == {
            "bump(int*)": (100, 200_000),
            "a": (3, 3000),
            "b": (3, 9000),
        }
        assert report["quality"]["release"] == "full" and report["quality"]["complete"]
    bump = kernels["bump(int*)"]
    assert (bump["grid"], bump["block"], bump["registers"]) == ([132, 1, 1], [256, 1, 1], 64)
    assert (bump["occupancy"], bump["occupancy_limit"]) == (0.5, "registers")
    assert {row["line"]: row["gpu_ns"] for row in report["lines"]}.items() >= {
        job.line_of("# eager"): 200_000,
        job.line_of("# graph"): 12_000,
    }.items()
    assert {(row["source"], row["bytes"]) for row in report["copies"]} >= {
        ("pageable", 1 << 20),
        ("pinned", 1 << 10),
    }
    assert len(report["copies"]) == 3
    assert by(report["calls"])["cuLaunchKernel"]["count"] == 100
    process = report["processes"][0]
    command = f"{os.path.basename(sys.executable)} job0.py"
    assert (process["pid"], process["rank"], process["command"]) == (job.pid, 3, command)
    properties = process["properties"]
    assert [key for key in properties if key.startswith("env.")] == ["env.NCCL_ALGO"]
    assert (properties["driver.version"], properties["cupti.version"]) == ("580.65.06", "13.0")
    assert properties["cpu.affinity"] and report["gpus"][0]["name"] == "Stand-in GPU"


def test_a_second_capture_reuses_the_agent(gputap, jobs):
    job = jobs.native("launch")

    def footprint():
        assert record(gputap, job, duration="100ms")["kernels"]
        return len(os.listdir(f"/proc/{job.pid}/task")), len(os.listdir(f"/proc/{job.pid}/fd"))

    assert footprint() == footprint()


def test_it_names_the_file_and_the_next_command(gputap, jobs):
    said = gputap("record", "-p", jobs.python().pid, "-d", "300ms").stderr
    (path,) = gputap.folder.glob("gputap-*.gputap")
    assert "Recording" in said and said.endswith(f"Next: gputap report {path.name}\n")
    assert "bump" in gputap("report").stdout


def test_an_existing_file_is_kept_without_force(gputap, jobs):
    job = jobs.python()
    (gputap.folder / "old").write_text("precious")
    assert "--force" in gputap("record", "-p", job.pid, "-d", "1s", "-o", "old", status=1).stderr
    gputap("record", "-p", 2**22 + 1, "-o", "old", "--force", status=1)
    assert (gputap.folder / "old").read_text() == "precious" and not job.has_agent()


@pytest.mark.parametrize(
    "options, written",
    [
        (["-o", "t.csv"], "t.csv"),
        (["--format", "tensorboard", "-o", "logs/run1"], "logs/run1/*.json*"),
        (["-o", "new/"], "new/*.gputap"),
    ],
)
def test_the_output_is_named_as_for_export(gputap, jobs, options, written):
    gputap("record", "-p", jobs.python().pid, "-d", "50ms", *options)
    (path,) = gputap.folder.glob(written)
    assert path.suffix != ".csv" or "bump" in path.read_text()


def test_format_exports_and_keeps_the_capture(gputap, jobs):
    gputap("record", "-p", jobs.python().pid, "-d", "200ms", "--format", "chrome", "-o", "t.json")
    counts = [
        gputap.json("report", name)["gpus"][0]["kernel_count"]
        for name in ("t.json", "t.json.gputap")
    ]
    assert counts[0] == counts[1] > 0


def test_trace_picks_sources(gputap, jobs):
    job = jobs.python(piece("", "launch(b'k', 1000, 1); driver.cuEventQuery(None)"))
    assert "cuEventQuery" not in by(record_piece(gputap, job)["calls"])
    assert "cuEventQuery" in by(record_piece(gputap, job, "--trace", "API")["calls"])
    assert not record_piece(gputap, job, "--trace", "no-python")["quality"]["kernels_with_stack"]
    bare = record_piece(gputap, job, "--trace", "kernels")
    assert bare["kernels"][0]["count"] == 1 and not bare["calls"]


@pytest.mark.parametrize(
    "options, words",
    [
        ("-d 1s", "nothing to record"),
        ("-p 1 --all", "exclude each other"),
        ("-p x", "not a pid"),
        ("-p 1 -d 5x", "not a duration"),
        ("-p 1 -d 0", "zero"),
        ("-p 1 --trace kernal", "not a source"),
        ("-p 1 --start-on sometime", "not an event"),
        ("-p 1 --flight 1s --dump-on step<3", "not a rule"),
        ("-p 1 --steps 3 --budget 1%", "exclude each other"),
    ],
)
def test_bad_usage(gputap, options, words):
    assert words in gputap("record", *options.split(), status=2).stderr


def test_the_jobs_exit_ends_the_capture(gputap, jobs):
    job = jobs.python()
    recorder = begin(gputap, job)
    job.finish()
    report = end(gputap, recorder, interrupt=False)
    assert report["quality"]["complete"] and report["quality"]["job_exited"] and report["kernels"]


def test_a_soft_stop_says_so_and_a_later_capture_releases(gputap, jobs):
    job = jobs.native("graphs")
    report = record(gputap, job, "--soft-stop")
    assert report["quality"]["release"] == "soft" and "stopped softly" in notices(report)
    assert record(gputap, job)["quality"]["release"] == "full"


@pytest.mark.parametrize("compute_major, chosen", [(9, "cu13"), (7, "cuda_cupti")])
def test_cupti_is_found_in_a_wheel_and_must_fit_driver_and_chip(
    gputap, jobs, tmp_path, compute_major, chosen
):
    real = jobs.standin / "cupti" / "libcupti.so.13"
    packages = tmp_path / "venv [x]" / "lib" / "python3.12" / "site-packages"
    for name in (
        "cuda_cupti/lib/libcupti.so.12",
        "cu14/lib/libcupti.so.14",
        "cu13/lib/libcupti.so.13",
    ):
        (packages / "nvidia" / name).parent.mkdir(parents=True)
        shutil.copy(real, packages / "nvidia" / name)
    job = jobs.python(env={"LD_LIBRARY_PATH": "", "VIRTUAL_ENV": str(tmp_path / "venv [x]")})
    gputap.env |= {
        "LD_LIBRARY_PATH": str(jobs.standin / "nvml"),
        "STANDIN_PID": str(job.pid),
        "STANDIN_COMPUTE_MAJOR": str(compute_major),
    }
    assert record(gputap, job)["kernels"]
    with open(f"/proc/{job.pid}/maps") as maps:
        assert f"nvidia/{chosen}/lib/libcupti.so" in maps.read()


def test_a_launched_job_and_its_children_are_recorded_from_their_first_kernel(gputap, jobs):
    child = jobs.script("launch(b'child', 1000, 1); sync()", "child.py")
    parent = jobs.script(
        f"""
        import subprocess
        launch(b'parent', 1000, 1); sync()
        subprocess.run([sys.executable, {str(child)!r}], check=True)
        print(sys.argv[1])
        sys.exit(7)
        """
    )
    gputap.env.update(jobs.env)
    done = gputap("record", "-o", "out.gputap", "--", sys.executable, parent, "--all", status=7)
    report = gputap.json("report", "out.gputap")
    assert (
        done.stdout == "--all\n" and len(report["processes"]) == 2 and report["quality"]["complete"]
    )
    assert {(row["name"], row["count"]) for row in report["kernels"]} == {
        ("parent", 1),
        ("child", 1),
    }


def test_a_launched_job_outlives_the_duration_and_gets_our_signal(gputap, jobs):
    gputap.env.update(jobs.env)
    script = jobs.script(LOOP.replace("running()", "True"))
    with gputap.start(
        "record", "-d", "200ms", "-o", "out.gputap", "--", sys.executable, script
    ) as recorder:
        try:
            until(lambda: recorder.stderr.readline().startswith("Next:"))
            assert gputap.json("report", "out.gputap")["quality"]["release"] == "full"
            assert recorder.poll() is None
        finally:
            recorder.terminate()
        assert recorder.wait(30) == 128 + signal.SIGTERM


def test_a_launched_command_without_cuda(gputap):
    assert "did not use CUDA" in gputap("record", "--", "sh", "-c", "exit 3", status=3).stderr
    assert "cannot run" in gputap("record", "--", "/no/such/program", status=1).stderr


def test_the_kept_real_capture_opens_whole(gputap):
    report = gputap.json("report", ROOT / "examples" / "demo.gputap")
    assert report["quality"]["complete"] and report["quality"]["release"] == "full"
    assert report["gpus"][0]["sm_count"] == 132 and report["lines"][0]["file"].endswith(
        "demo_job.py"
    )
