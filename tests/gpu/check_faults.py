"""Whatever befalls the job or the recorder, the job ends as it would have, and the file opens.

A job that ends abruptly does so between steps, with no work on the GPU.
"""

import itertools
import mmap
import os
import random
import signal
import subprocess
import time
from pathlib import Path

from checks import check, control_file, native, python
from harness import GPUTAP, ROOT, built, recorder_of, recording

ENDINGS = {"kill": -signal.SIGKILL, "_exit": 7, "exec": 8}
CHUNK_HEADERS_AND_FIRST_CHUNKS = range(8192, 8192 + 768 * 64 + 3 * 32768)  # in wire::Shared


def assert_cut_short(turn):
    report = turn.report()
    assert not report["quality"]["complete"] and report["gpus"][0]["kernel_count"]


def short_recorder(turn, job):
    command = [GPUTAP, "record", "-fp", str(job.pid), "-d", "100ms", "-o", turn.output]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


def saboteur():
    source = ROOT / "tests" / "standin" / "saboteur.cc"
    return str(built(source, "--shared", "-Xcompiler=-fPIC", "-std=c++20"))


@check()
def injector_dies_after_each_of_its_ptrace_calls(turn):
    for call in itertools.count(1):
        with native("loop") as job:
            job.hear()
            with job.running():
                command = [GPUTAP, "record", "-fp", str(job.pid), "-d", "20ms", "-o", turn.output]
                env = {**os.environ, "LD_PRELOAD": saboteur(), "SABOTAGE_PTRACE": str(call)}
                done = subprocess.run(command, env=env, capture_output=True, timeout=60)
                assert turn.record(job, "-d", "20ms")["release"] == "full"
        if not done.returncode:
            break
        assert call < 99, done
    assert call > 10
    return f"{call - 1} deaths"


@check()
def recorder_dies(turn):
    with native("replay", 3) as job:
        job.hear()
        with job.running():
            for delay in (0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 1.5):
                with subprocess.Popen(
                    [GPUTAP, "record", "-f", "-p", str(job.pid), "-o", turn.output],
                    stderr=subprocess.DEVNULL,
                ) as recorder:
                    time.sleep(delay)
                    recorder.kill()
                time.sleep(0.3)
            assert_cut_short(turn)
            assert turn.record(job, "-d", "100ms")["release"] == "full"


@check()
def recorder_is_stopped(turn):
    """The ring overflows, and the agent lets go by itself: after 10 s, or later when it is busy."""
    with native("replay", 1) as job:
        job.hear()
        turn.alone()
        with job.running():
            with recorder_of(job, turn.output) as (recorder, _):
                recorder.send_signal(signal.SIGSTOP)
                time.sleep(45)
                recorder.send_signal(signal.SIGCONT)
                recorder.wait(30)
            quality = turn.report()["quality"]
            assert quality["dropped"] and "before the recorder asked" in str(quality), quality
            assert turn.record(job, "-d", "100ms")["release"] == "full"
    return f"{quality['dropped']} records dropped"


@check()
def recorder_is_stopped_at_any_moment(turn):
    """The job takes steps meanwhile. Each is new, so that each recorder must inject."""
    for delay in (0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3):
        with native("replay", 3) as job:
            job.hear()
            with job.running():
                recorder = short_recorder(turn, job)
                time.sleep(delay)
                recorder.send_signal(signal.SIGSTOP)
            try:
                with job.running():
                    time.sleep(0.5)
            finally:
                recorder.send_signal(signal.SIGCONT)
            assert recorder.wait(30) == 0 and turn.report()["processes"]


@check()
def ring_is_scribbled_on(turn):
    choices = random.Random(0)
    with native("loop") as job:
        job.hear()
        with job.running(), recording(job, turn.output):
            with control_file(job) as file, mmap.mmap(file.fileno(), 0) as shared:
                for _ in range(100):
                    for place in choices.choices(CHUNK_HEADERS_AND_FIRST_CHUNKS, k=300):
                        shared[place] = choices.randrange(256)
                    time.sleep(0.005)
    assert turn.report()["quality"]["dropped"]


@check()
def disk_fills(turn):
    with native("loop") as job:
        job.hear()
        with job.running():
            limit = ["prlimit", "--fsize=300000"]
            command = [*limit, GPUTAP, "record", "-fp", str(job.pid), "-o", turn.output]
            done = subprocess.run(command, capture_output=True, text=True, timeout=60)
            assert done.returncode == 1 and "free some space" in done.stderr, done
            assert not turn.report()["quality"]["complete"]
            assert turn.record(job, "-d", "100ms")["release"] == "full"


@check()
def job_exits_at_any_moment(turn):
    opened = 0
    for delay in (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.6):
        with native("replay", 3) as job:
            job.hear()
            with job.running():
                recorder = short_recorder(turn, job)
                time.sleep(delay)
        assert recorder.wait(30) in (0, 1)
        if not recorder.returncode:
            assert turn.report()["processes"]
            opened += 1
    assert opened
    return f"{opened} of 10 left a capture"


@check(*ENDINGS)
def job_goes_without_a_word(turn, ending):
    job = python("abrupt", ending)
    try:
        job.hear(180)
        with recorder_of(job, turn.output) as (recorder, _):
            assert not job.ask("time", 1.5)["wrong"]
            job.process.stdin.close()
            recorder.wait(30)
        assert job.process.wait(20) == ENDINGS[ending]
    finally:
        job.process.kill()
    assert_cut_short(turn)


@check(*ENDINGS)
def job_goes_during_the_attach(turn, ending):
    for delay in (0, 0.01, 0.02, 0.04, 0.08, 0.15):
        job = python("abrupt", ending)
        try:
            job.hear(180)
            recorder = short_recorder(turn, job)
            time.sleep(delay)
            job.process.stdin.close()
            assert job.process.wait(20) == ENDINGS[ending]
        finally:
            job.process.kill()
        status = recorder.wait(30)
        assert status == 1 or (status == 0 and turn.report()["processes"]), status


@check()
def job_forks_and_takes_signals(turn):
    with python("restless") as job:
        job.hear(180)
        with job.running():
            outcomes = [turn.record(job, "-d", "200ms") for _ in range(10)]
    assert all(o["kernels"] and o["release"] == "full" for o in outcomes), outcomes


@check()
def job_is_stopped_and_continued(turn):
    with native("replay", 3) as job:
        job.hear()
        with job.running(), recording(job, turn.output, "-d", "300ms") as result:
            for _ in range(20):
                job.process.send_signal(signal.SIGSTOP)
                time.sleep(0.03)
                job.process.send_signal(signal.SIGCONT)
                time.sleep(0.02)
    assert result["files"][0]["kernel_count"], result
    return f"release {result['processes'][0]['release']}"


@check()
def wall_clock_steps(turn):
    """Only for the job and the recorder, through a preloaded clock_gettime."""
    step = turn.output.with_suffix(".step")
    clock = {"LD_PRELOAD": saboteur(), "SABOTAGE_CLOCK": str(step)}
    step.unlink(missing_ok=True)
    with native("loop", env=clock) as job:
        job.hear()
        assert saboteur() in Path(f"/proc/{job.pid}/maps").read_text()
        with job.running(), recorder_of(job, turn.output, env=clock):
            time.sleep(1)
            step.touch()
            time.sleep(1)
    report = turn.report()
    assert 1.8e9 < report["gpus"][0]["span_ns"] < 60e9, report["gpus"]
    assert not report["quality"]["dropped"], report["quality"]
