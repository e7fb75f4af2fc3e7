"""Whatever goes wrong, the job ends as it would have, and what was recorded opens.

The stand-in CUPTI aborts on any unsafe release, and the `jobs` fixture checks each exit status.
"""

import mmap
import random
import resource
import signal
import subprocess
import sys
import time

import pytest
from jobs import LOOP, begin, end, notices, piece, read_line, record, record_piece, until

CAPTURING = "ready(); wait(); capture_begin(); launch(b'k', 1, 1); ready(); wait(); capture_end()"
EVERYTHING = "graphs graphs launch malloc loader fork sleep arithmetic threads".split()


def stop_all(recorder):
    recorder.kill()
    recorder.communicate()


def record_when_free(gputap, job):
    """A killed recorder's helper may hold on for a moment."""
    until(
        lambda: not gputap(
            "record", "-p", job.pid, "-d", "200ms", "-fo", "out.gputap", status=None
        ).returncode
    )
    return gputap.json("report", "out.gputap")


@pytest.mark.parametrize(
    "threads", [EVERYTHING, ["graphs"] * 8, ["launch", "signals"], []], ids=len
)
def test_every_kind_of_thread_is_held(gputap, jobs, threads):
    job = jobs.native(*threads)
    for _ in range(8):
        report = record(gputap, job, duration="100ms")
        assert report["quality"]["release"] == "full", notices(report)


def test_the_injector_dies_after_each_of_its_ptrace_calls(gputap, jobs):
    gputap.env["LD_PRELOAD"] = str(jobs.standin / "libsaboteur.so")
    for call in range(1, 100):
        job = jobs.native("launch", "sleep", "arithmetic")
        gputap.env["SABOTAGE_PTRACE"] = str(call)
        survived = not gputap(
            "record", "-p", job.pid, "-d", "20ms", "-fo", "x", status=None
        ).returncode
        gputap.env["SABOTAGE_PTRACE"] = "0"
        gputap("record", "-p", job.pid, "-d", "20ms", "-fo", "x")
        job.finish()
        if survived:
            break
    assert 10 < call < 99


@pytest.mark.parametrize("seed", range(3))
def test_the_recorder_is_killed_at_random_moments(gputap, jobs, seed):
    job, choices = jobs.native("graphs", "launch", "sleep"), random.Random(seed)
    for _ in range(8):
        recorder = gputap.start("record", "-p", job.pid, "-d", "60ms", "-fo", "x")
        time.sleep(choices.uniform(0, 0.15))
        stop_all(recorder)
    assert record_when_free(gputap, job)["quality"]["release"] == "full"


def test_a_killed_recorders_file_opens(gputap, jobs):
    job = jobs.python()
    recorder = begin(gputap, job)
    until(lambda: gputap.json("report", "out.gputap")["kernels"])
    stop_all(recorder)
    report = gputap.json("report", "out.gputap")
    assert report["lines"] and not report["quality"]["complete"]


def test_a_stopped_recorder_loses_records_and_then_its_lease(gputap, jobs):
    job = jobs.native("flood")
    recorder = begin(gputap, job)
    recorder.send_signal(signal.SIGSTOP)
    try:
        time.sleep(1)
        until(job.recording_has_ended, 100)
    finally:
        recorder.send_signal(signal.SIGCONT)
    report = end(gputap, recorder, interrupt=False)
    assert (
        report["quality"]["dropped"]
        and report["kernels"]
        and "before the recorder asked" in notices(report)
    )


@pytest.mark.parametrize(
    "ending", ["os.kill(os.getpid(), 9)", "os._exit(0)", "os.execv('/bin/cat', ['cat'])"]
)
def test_the_job_goes_without_a_word(gputap, jobs, ending):
    job = jobs.python(LOOP + ending, status=-9 if "kill" in ending else 0)
    recorder = begin(gputap, job)
    until(lambda: gputap.json("report", "out.gputap")["kernels"])
    job.say()
    report = end(gputap, recorder, interrupt=False)
    assert report["kernels"] and not report["quality"]["complete"]


@pytest.mark.parametrize("delay", [0, 0.005, 0.01, 0.02, 0.04, 0.07, 0.1])
def test_the_job_exits_at_any_moment(gputap, jobs, delay):
    job = jobs.native("graphs", "launch", env={"STANDIN_FINALIZE_US": "30000"})
    recorder = gputap.start("record", "-p", job.pid, "-d", "20ms", "-o", "x")
    time.sleep(delay)
    job.finish()
    recorder.communicate(timeout=30)
    assert recorder.returncode == 1 or gputap.json("report", "x")["processes"]


def test_the_job_is_stopped_and_continued_during_releases(gputap, jobs):
    job = jobs.native("graphs", "launch", env={"STANDIN_FINALIZE_US": "100000"})
    recorder = begin(gputap, job)
    recorder.send_signal(signal.SIGINT)
    for _ in range(10):
        job.process.send_signal(signal.SIGSTOP)
        time.sleep(0.03)
        job.process.send_signal(signal.SIGCONT)
        time.sleep(0.02)
    assert end(gputap, recorder, interrupt=False)["quality"]["release"] == "full"


def test_a_forked_child_records_nothing(gputap, jobs):
    work = """
    if not (child := os.fork()):
        push(b"child"); pop(); sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0
    push(b"parent"); launch(b"k", 1000, 1); pop()
    """
    job = jobs.python(piece("import warnings; warnings.simplefilter('ignore')", work))
    recorder = begin(gputap, job)
    job.say(), job.hear()
    report = end(gputap, recorder)
    assert [row["name"] for row in report["ranges"]] == ["parent"] and report["quality"][
        "release"
    ] == "full"


def test_the_disk_fills(gputap, jobs):
    job = jobs.native("launch")
    recorder = begin(gputap, job)
    output = gputap.folder / "out.gputap"
    until(output.exists)
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (output.stat().st_size + 1000,) * 2)
    said = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 1 and "free some space" in said
    assert not gputap.json("report", output)["quality"]["complete"]
    assert job.recording_has_ended()


def test_a_disk_that_is_full_from_the_start_keeps_the_old_file(gputap, jobs):
    job = jobs.native("launch")
    output = gputap.folder / "old.gputap"
    output.write_text("old")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    said = gputap("record", "-fp", job.pid, "-o", output, status=1, preexec_fn=small_disk).stderr
    assert "free some space" in said and output.read_text() == "old"
    assert list(gputap.folder.glob("*.gputap*")) == [output] and job.recording_has_ended()


def test_the_wall_clock_steps(gputap, jobs, tmp_path):
    clock = {
        "LD_PRELOAD": str(jobs.standin / "libsaboteur.so"),
        "SABOTAGE_CLOCK": str(tmp_path / "step"),
    }
    job = jobs.python(env=clock)
    gputap.env.update(clock)
    recorder = begin(gputap, job, "-d", "800ms")
    (tmp_path / "step").touch()
    report = end(gputap, recorder, interrupt=False)
    assert 0.7e9 < report["gpus"][0]["span_ns"] < 60e9 and not report["quality"]["dropped"]


def test_a_long_kernel_is_waited_for_or_left_softly(gputap, jobs):
    job = jobs.python(piece("", "launch(b'long', 2_000_000_000, 1); print('launched', flush=True)"))
    for options, release, unfinished in ([], "full", 0), (["--release-wait", "100ms"], "soft", 1):
        recorder = begin(gputap, job, *options)
        job.say(), job.hear()
        quality = end(gputap, recorder)["quality"]
        assert (quality["release"], quality["unfinished"]) == (release, unfinished)
        assert job.hear() == "done"


@pytest.mark.parametrize("kind", ["streams", "contexts"])
@pytest.mark.parametrize("microseconds_per_hook", ["0", "40000"])
def test_nothing_destroyed_is_polled(gputap, jobs, kind, microseconds_per_hook):
    """A slow start outlasts its hold, so the job runs while only some of its calls are hooked."""
    job = jobs.native(kind, "launch", env={"STANDIN_ENABLE_US": microseconds_per_hook})
    for _ in range(2):
        report = record(gputap, job, duration="100ms")
        assert report["quality"]["release"] == "full" and report["gpus"][0]["kernel_count"]


def test_a_budget_ends_at_its_first_soft_stop(gputap, jobs):
    job = jobs.python(CAPTURING)
    recorder = begin(gputap, job, "--budget", "1%", "--window", "3s", "--release-wait", "200ms")
    job.say(), job.hear()
    assert "the budget cannot be kept" in recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 1
    assert gputap.json("report", "out.gputap")["quality"]["release"] == "soft"


def test_a_stream_capture_is_never_spoiled(gputap, jobs):
    job = jobs.python(CAPTURING)
    recorder = begin(gputap, job, "--release-wait", "200ms")
    job.say(), job.hear()
    assert "stream capture" in notices(end(gputap, recorder))


def test_an_old_cupti_is_not_finalized_after_a_graph(gputap, jobs):
    old = {"STANDIN_CUPTI_VERSION": "18"}
    assert record(gputap, jobs.native("launch", env=old))["quality"]["release"] == "full"
    assert "corrupts graphs" in notices(record(gputap, jobs.native("graphs", env=old)))


@pytest.mark.parametrize("seed", range(3))
def test_the_job_scribbles_on_the_ring(gputap, jobs, seed):
    job, choices = jobs.python(), random.Random(seed)
    recorder = begin(gputap, job)
    with open(job.control_file(), "r+b") as file, mmap.mmap(file.fileno(), 0) as shared:
        with pytest.raises(PermissionError):
            file.truncate(0)
        for _ in range(100):
            for _ in range(300):
                shared[8192 + choices.randrange(768 * 64 + 3 * 32768)] = choices.randrange(256)
            time.sleep(0.005)
    assert end(gputap, recorder)["quality"]["dropped"]


def test_a_decoy_for_the_agents_file_is_not_touched(gputap, jobs):
    decoy = "fd = ctypes.CDLL(None).memfd_create(b'gputap-control', 0); os.write(fd, b'mine')\n"
    job = jobs.python(decoy + LOOP + "assert os.pread(fd, 99, 0) == b'mine'")
    assert record(gputap, job)["kernels"]


def test_the_agent_needs_only_glibc_2_28(jobs):
    agent = jobs.standin.parent / "lib" / "libgputap-agent.so"
    said = subprocess.check_output(["objdump", "-p", agent], text=True).split()
    needed = {said[i + 1].split(".")[0] for i, word in enumerate(said) if word == "NEEDED"}
    assert needed <= {"libc", "libm", "libdl", "libpthread", "librt", "ld-linux-x86-64"}
    assert max(int(word.split(".")[1]) for word in said if word.startswith("GLIBC_2.")) <= 28


def test_a_launched_job_survives_its_limit_on_file_size(gputap, jobs):
    gputap.env.update(jobs.env)
    command = ["sh", "-c", 'ulimit -f 10000; exec "$0" </dev/null', jobs.standin / "native_job"]
    errors = gputap("record", "-o", "out.gputap", "--", *command, status=42).stderr
    assert "cannot make a file" in errors and "file size" in errors


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGUSR2", "SIGQUIT"])
def test_a_launched_job_gets_the_signals_that_it_handles(gputap, jobs, name):
    gputap.env.update(jobs.env)
    handler = f"import signal; signal.signal(signal.{name}, lambda *_: sys.exit(7))\n"
    script = jobs.script(handler + LOOP.replace("running()", "time.process_time() < 20"))
    with gputap.start("record", "-o", "out.gputap", "--", sys.executable, script) as recorder:
        assert read_line(recorder.stdout) == "ready\n"
        recorder.send_signal(getattr(signal, name))
        assert recorder.wait(60) == 7


def test_stop_and_unhandled_signals_stay_with_the_recorder(gputap, jobs):
    gputap.env.update(jobs.env)
    handler = "import signal; signal.signal(signal.SIGUSR2, lambda *_: sys.exit(7))\n"
    command = [sys.executable, jobs.script(handler + LOOP)]
    with gputap.start("record", "-o", "out.gputap", "--", *command, stdin=subprocess.PIPE) as ours:
        assert read_line(ours.stdout) == "ready\n"
        ours.send_signal(signal.SIGUSR1)
        gputap("stop")
        ours.stdin.close()
        assert ours.wait(60) == 0


def test_frequent_holds_do_not_starve_a_timer(gputap, jobs):
    setup = """
    import select
    def work():
        while True: launch(b"a", 1000, 1); sync(); time.sleep(0.05)
    threading.Thread(target=work, daemon=True).start()
    """
    wait = """
    began = time.monotonic()
    assert select.epoll().poll(0.9) == []
    assert time.monotonic() - began > 0.85, "it ended early"
    """
    job = jobs.python(piece(setup, wait))
    recorder = begin(gputap, job, "--budget", "30%", "--window", "100ms", "--max-windows", 10000)
    job.say()
    assert job.hear() == "done"
    end(gputap, recorder)


def test_a_removed_output_is_not_called_written(gputap, jobs):
    recorder = begin(gputap, jobs.python())
    until((gputap.folder / "out.gputap").exists)
    (gputap.folder / "out.gputap").unlink()
    recorder.terminate()
    assert "was removed or renamed" in recorder.communicate()[1] and recorder.returncode == 1


def test_a_threads_tables_do_not_fragment_the_jobs_heap(gputap, jobs, tmp_path):
    setup = f"""
        import ctypes
        class Heap(ctypes.Structure):
            _fields_ = [("counts", ctypes.c_int * 10)]
        mallinfo = ctypes.CDLL(None).mallinfo
        mallinfo.restype = Heap
        def in_use():
            counts = mallinfo().counts
            return counts[4] + counts[7]  # hblkhd and uordblks
        def first_launch():
            before = in_use()
            launch(b"k", 1000, 1)
            with open({str(tmp_path / "taken")!r}, "a") as log:
                print(in_use() - before, file=log)
    """
    work = """
        for _ in range(5):
            thread = threading.Thread(target=first_launch)
            thread.start()
            thread.join()
    """
    record_piece(gputap, jobs.python(piece(setup, work)), "--trace", "all")
    assert sorted(map(int, (tmp_path / "taken").read_text().split()))[2] < 24 << 10
