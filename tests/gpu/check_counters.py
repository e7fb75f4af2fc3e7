"""PM sampling, replay and PC sampling, against planted faults, ncu and NVML's GPM."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from checks import by, check, native, python
from harness import GPUTAP, ROOT, Job, built, gputap, recording, workload

PLANTED = ROOT / "examples" / "kernels" / "planted.cu"
VERDICTS = {
    "bank_conflicts": "bank-conflicts",
    "uncoalesced": "uncoalesced",
    "divergent": "divergence",
    "low_occupancy": "low-occupancy",
    "half_without_tensor_cores": "fp16-without-tensor-cores",
    "saturated_dram": "dram-bound",
}
BYTES_USED = "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct"
MAIN_METRICS = [
    "gpu__time_duration.sum",
    "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "smsp__thread_inst_executed_per_inst_executed.ratio",
    "smsp__issue_active.avg.pct_of_peak_sustained_active",
]


def planted():
    return built(PLANTED, "-lineinfo")


def kernel(turn, *options):
    return gputap("kernel", "-f", "-o", turn.output, *options)


@check()
def verdicts(turn):
    turn.alone()
    with Job(planted()) as job:
        job.process.stdout.readline()
        result = kernel(turn, "-p", job.pid, "--count", 6)
    found = {row["short_name"]: row["verdicts"][0]["id"] for row in result["kernels"]}
    assert (found, result["release"]) == (VERDICTS, "full"), (found, result["notices"])
    # CUPTI patches the kernel for this one, in a module that it did not see loaded.
    used = by(result["kernels"], "short_name")["uncoalesced"]["metrics"].get(BYTES_USED)
    assert used and abs(used - 12.5) < 1, used
    return f"{result['kernels'][0]['passes']} passes, paused {result['pause_ns'] / 1e9:.2f} s"


@check()
def pinned_memory_is_left_alone(turn):
    """A replay must not restore what a host thread writes meanwhile."""
    with python("pinned") as job:
        job.hear(180)
        turn.alone()
        with job.running():
            result = kernel(turn, "-p", job.pid, "--match", "add", "--count", 4)
    assert len(result["kernels"]) == 4 and result["release"] == "full", result["notices"]


def refused_kernel(turn, job, *options):
    job.hear(180)
    turn.alone()
    with job.running():
        try:
            return kernel(turn, "-p", job.pid, *options)
        except RuntimeError as error:
            return str(error)


@check()
def shared_pinned_memory_is_refused(turn):
    with python("sharing") as job:
        said = refused_kernel(turn, job)
    assert "has pinned the shared memory" in said, said
    return said


@check()
def waiting_kernel_is_refused(turn):
    with native("waiting", "paired") as job:
        said = refused_kernel(turn, job, "--match", "Await")
    assert "waits for other GPU work" in said, said
    return said


@check()
def source(turn):
    turn.alone()
    with Job(planted()) as job:
        job.process.stdout.readline()
        result = kernel(turn, "-p", job.pid, "--source", "--match", "uncoalesced")
    [row] = result["kernels"]
    assert "// planted" in row["lines"][0]["source"], (row["lines"], result["notices"])
    assert next(iter(row["stalls"])) in {"long_scoreboard", "lg_throttle"}, row["stalls"]
    assert result["release"] == "full"
    return f"{row['verdict']} {row['instructions'][0]['sass']}"


@check()
def source_until_the_job_exits(turn):
    turn.alone()
    result = kernel(turn, "--source", "--match", "uncoalesced", "--", planted(), 100)
    assert "// planted" in result["kernels"][0]["lines"][0]["source"], result["notices"]


@check()
def agrees_with_ncu(turn):
    """A share may differ by 5% of itself, or by half a point where it is small."""
    planted()
    turn.alone()
    began = time.monotonic()
    ours = kernel(turn, "--match", ".", "--count", 6, "--", planted(), 1)["kernels"]
    middle = time.monotonic()
    ncu = shutil.which("ncu") or sorted(Path("/opt/nvidia").glob("nsight-compute/*/ncu"))[-1]
    options = "--clock-control none --cache-control none --csv --print-units base --metrics"
    command = [ncu, *options.split(), ",".join(ours[0]["metrics"]), planted(), "1"]
    text = subprocess.check_output(command, text=True, timeout=100)
    ended = time.monotonic()
    table = turn.output.with_suffix(".csv")
    table.write_text(text)
    theirs = by(gputap("report", table)["profiles"], "short_name")
    worst = []
    for row in ours:
        other = theirs[row["short_name"]]
        assert other["verdicts"][0]["id"] == row["verdicts"][0]["id"], other
        for name in MAIN_METRICS:
            a, b = row["metrics"][name], other["metrics"][name]
            worst.append((abs(a - b) / max(b, 10), row["short_name"], name, a, b))
    worst.sort(reverse=True)
    assert worst[0][0] < 0.05, worst[:6]
    return f"within {worst[0][0]:.1%}; gputap {middle - began:.1f} s, ncu {ended - middle:.1f} s"


def step_against(job, twin):
    """A core's speed wanders by a sixth, so the job and an untouched twin take turns on one."""
    cores = os.sched_getaffinity(0)

    def step(of):
        os.sched_setaffinity(of.pid, {max(cores)})
        median = of.ask("time", 0.06)["median"]
        os.sched_setaffinity(of.pid, cores)
        return median

    return statistics.median(step(job) / step(twin) for _ in range(31))


@check("train", "decode", "tiny")
def goes_on(turn, name):
    """The same losses during and after both kinds of inspection, and then the old speed."""
    turn.alone()
    with workload(name, "--check") as job, workload(name, "--check") as twin:
        job.hear(180)
        twin.hear(180)
        before = step_against(job, twin)
        with job.running():
            replayed = kernel(turn, "-p", job.pid)
            sampled = gputap("kernel", "-p", job.pid, "--source", "-fo", f"{turn.output}.source")
        change = step_against(job, twin) / before - 1
        assert not job.ask("steps", 3)["wrong"]
    assert change < (0.01 if name == "train" else 0.03), (before, change)
    assert replayed["kernels"] and sampled["kernels"], (replayed, sampled)
    assert replayed["release"] == sampled["release"] == "full"
    return f"paused {replayed['pause_ns'] / 1e9:.2f} s; afterwards {change:+.1%}"


@check()
def walkthrough(turn):
    """Step 3 of docs/walkthrough.md."""
    example = ROOT / "examples" / "findings" / "tensor_cores_unused.py"
    with Job(sys.executable, example, "--obey") as job:
        job.process.stdout.readline()
        turn.alone()
        job.process.stdin.write(b"run slow\n")
        job.process.stdin.flush()
        job.process.stdout.readline()
        [row] = kernel(turn, "-p", job.pid, "--match", "gemm")["kernels"]
    pipes = by(row["sections"], "id")
    assert pipes["tensor"]["value"] < 0.01 and pipes["fp32"]["value"] > 0.5, row["sections"]
    return row["verdict"]


@check()
def graphs_are_refused(turn):
    with workload("graph", "--check") as job:
        job.hear(180)
        turn.alone()
        with job.running():
            for options in ([], ["--source"], ["--survey", "0", "--match", ".", "-d", "300ms"]):
                command = [GPUTAP, "kernel", "-p", str(job.pid), "-fo", turn.output, *options]
                done = subprocess.run(command, capture_output=True, text=True, timeout=60)
                assert done.returncode == 0 or "CUDA graph" in done.stderr, done.stderr
            assert turn.record(job, "-d", "100ms")["release"] == "full"


@check("train", "graph")
def sampling(turn, name):
    """PM sampling costs nothing, and agrees with NVML's GPM."""
    turn.alone()
    ratios = []
    with workload(name) as job:
        job.hear(180)
        before = [job.ask("time", 0.7)["median"] for _ in range(2)][1]
        for _ in range(3):
            with recording(job, turn.output, "--trace", "counters"):
                during = job.ask("time", 0.7)["median"]
            after = job.ask("time", 0.7)["median"]
            ratios.append(2 * during / (before + after) - 1)
            before = after
        assert "gputap" not in Path(f"/proc/{job.pid}/maps").read_text()
        with job.running():
            with recording(job, turn.output, "--trace", "counters"):
                gpm = [gputap("top", "--once")["gpus"][0] for _ in range(3)]
            report = turn.report()
            turn.record(job, "--trace", "default,counters", "-d", "1s")
    cost, counters = sorted(ratios)[1], report["gpus"][0]["counters"]
    apart = {
        key: round(counters[key]["mean"] - sum(reading[key] for reading in gpm) / len(gpm), 4)
        for key in ("sm_active", "sm_occupancy", "tensor_active", "dram_active")
    }
    assert cost < 0.005 and max(map(abs, apart.values())) < 0.02, (ratios, apart)
    assert not report["quality"]["notices"], report["quality"]
    return f"{cost:+.2%}; against GPM {apart}; {turn.report()['kernels'][0]['counters']}"


@check()
def one_thread(turn):
    turn.alone()
    with native("spin") as job:
        job.hear()
        with job.running():
            turn.record(job, "--trace", "counters", "-d", "500ms")
    gpu = turn.report()["gpus"][0]
    assert abs(gpu["counters"]["sm_active"]["max"] * gpu["sm_count"] - 1) < 0.05, gpu["counters"]
    assert gpu["counters"]["power"]["mean"] > 20


@check()
def sampling_too_fast(turn):
    """gputap cannot keep up with 100 kHz. It must say so, and leave the counters usable."""
    turn.alone()
    with Job(planted()) as job:
        job.process.stdout.readline()
        turn.record(job, "--trace", "counters", "--counter-rate", "100kHz", "-d", "2s")
        notices = turn.report()["quality"]["notices"]
        assert len(notices) == 1 and "were lost" in notices[0], notices
        turn.record(job, "--trace", "counters", "-d", "300ms")
    assert turn.report()["gpus"][0]["counters"]["sm_active"]["mean"] > 0.5


@check()
def joined(turn):
    turn.alone()
    with Job(planted()) as job:
        job.process.stdout.readline()
        turn.record(job, "--trace", "default,counters", "-d", "1s")
    found = {
        name: row["counters"] for name, row in by(turn.report()["kernels"], "short_name").items()
    }
    assert found["uncoalesced"]["dram_active"] > 0.3 > found["bank_conflicts"]["dram_active"], found
    return found["uncoalesced"]
