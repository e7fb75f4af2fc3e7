"""Requests that fail, the allocator's retries, and memory that is mapped."""

import pytest
from conftest import ROOT
from jobs import begin, by, piece, record_piece
from sample_traces import rows

DATA = ROOT / "tests" / "data" / "memory"
MB = 1 << 20
SETUP = """
allocate = bind(load("libc10_cuda.so"), "torch_allocate", c_bool, c_int64)
ask_driver = lambda size: driver.cuMemAlloc_v2(ctypes.byref(c_uint64()), c_size_t(size))
"""


def test_a_real_failure_is_explained(gputap):
    report = gputap.json("report", DATA / "oom.gputap")
    first, (failure,) = report["findings"][0], report["memory"]["out_of_memory"]
    assert (first["id"], first["line"]) == ("out-of-memory", 22)
    assert "set_per_process_memory_fraction" in first["advice"]
    assert failure["requested_bytes"] == 64 * MB and failure["stack"][0]["line"] == 22
    assert sum(row["bytes"] for row in failure["holders"]) == failure["allocated_bytes"]
    assert sum(row["bytes"] for row in failure["holders"] if row["line"] == 22) == 34 * 64 * MB
    assert "2.28 GB at memory.py:22" in first["evidence"]


@pytest.mark.parametrize("name", ["out.json", "out.sqlite", "out.pickle"])
def test_an_export_keeps_the_failure(gputap, name):
    gputap("export", DATA / "oom.gputap", "-o", name)
    first = gputap.json("report", name)["findings"][0]
    assert (first["id"], first["line"]) == ("out-of-memory", 22)
    assert rows(gputap, name, "SELECT DISTINCT bytes FROM failed_allocations") == [(64 * MB,)]


def test_real_retries_are_not_called_churn(gputap):
    findings = gputap.json("report", DATA / "retries.gputap")["findings"]
    assert findings[0]["id"] == "allocator-retries" and "allocator-churn" not in by(findings, "id")
    emptying = gputap.json("report", DATA.parent / "findings" / "allocator-churn.slow.gputap")
    assert "allocator-retries" not in by(emptying["findings"], "id")


@pytest.mark.parametrize("dies", [False, True])
def test_a_dump_has_holders_that_are_older_than_its_window(gputap, jobs, dies):
    source = f"""
    allocate({100 * MB})
    ready(); wait()
    allocate({600 * MB})  # old
    for _ in range(30):
        launch(b"k", 1000, 1); sync(); allocate({MB}); time.sleep(0.05); allocate(-{MB})
    allocate({200 * MB})  # new
    assert not allocate({300 * MB})  # fails
    {"sys.exit(3)" if dies else "wait()"}
    """
    job = jobs.python(SETUP.replace("\n", "\n    ") + source, status=3 * dies)
    options = ["--flight", "100ms", "--dump-on", "oom", "--max-files", 1]
    recorder = begin(gputap, job, *options, phase="Flight")
    job.say()
    assert recorder.wait(30) == 0
    report = gputap.json("report", "out-1-oom.gputap")
    (failure,) = report["memory"]["out_of_memory"]
    assert report["duration_ns"] < 1.4e9
    assert (failure["line"], failure["requested_bytes"]) == (job.line_of("# fails"), 300 * MB)
    assert [(row["line"], row["bytes"]) for row in failure["holders"]] == [
        (job.line_of("# old"), 600 * MB),
        (job.line_of("# new"), 200 * MB),
        (None, 100 * MB),
    ]


def test_a_failure_is_saved_while_an_earlier_one_waits_for_its_file(gputap, jobs):
    source = f"""
    ready(); wait()
    launch(b"k", 1000, 1); allocate({2000 * MB}); time.sleep(0.45); allocate({3000 * MB})
    """
    job = jobs.python(SETUP.replace("\n", "\n    ") + source)
    recorder = begin(gputap, job, "--flight", "5s", "--dump-on", "oom", phase="Flight")
    job.say()
    assert recorder.wait(30) == 0
    last = max(gputap.folder.glob("out-*-oom.gputap"))
    assert rows(gputap, last, "SELECT max(bytes) FROM failed_allocations") == [(3000 * MB,)]


def test_a_failure_is_told_without_the_memory_source(gputap, jobs):
    job = jobs.python(piece(SETUP, f"launch(b'k', 1000, 1); allocate({2000 * MB})  # fails"))
    first = record_piece(gputap, job)["findings"][0]
    assert (first["id"], first["line"]) == ("out-of-memory", job.line_of("# fails"))
    assert "--dump-on oom" in first["advice"]


@pytest.mark.parametrize(("sizes", "failures"), [([1 << 40], 1), ([1 << 40, MB], 0)])
def test_the_drivers_refusal_counts_unless_a_second_try_works(gputap, jobs, sizes, failures):
    job = jobs.python(piece(SETUP, f"for size in {sizes}: ask_driver(size)"))
    memory = record_piece(gputap, job, "--trace", "memory")["memory"]
    assert [row["requested_bytes"] for row in memory["out_of_memory"]] == [1 << 40] * failures


def test_mapped_memory_lives_until_it_is_unmapped(gputap, jobs):
    work = f"""
    for page in (2, 3, 4, 5):
        if page != 5:  # which maps another GPU's memory
            driver.cuMemCreate(ctypes.byref(c_uint64()), c_size_t({MB}), None, c_uint64(0))
        driver.cuMemMap(c_uint64(page * {MB}), c_size_t({MB}), None, c_uint64(1), c_uint64(0))
    driver.cuMemUnmap(c_uint64({MB}), c_size_t({3 * MB}))
    driver.cuMemUnmap(c_uint64({5 * MB}), c_size_t({MB}))
    """
    record_piece(gputap, jobs.python(piece("", work)), "--trace", "memory")
    found = rows(gputap, "out.gputap", f"SELECT address / {MB}, bytes / {MB} FROM allocations")
    assert sorted(found) == [(1, -1), (2, -1), (2, 1), (3, -1), (3, 1), (4, 1)]


def test_holders_by_module(gputap):
    memory = gputap.json("report", DATA.parent / "llama" / "leak.gputap")["memory"]
    modules = by(memory["modules"], "path")
    logits = modules["LlamaForCausalLM > Linear (lm_head)"]
    assert logits["bytes"] == 8 * 1024 * 32000 * 2
    assert sum(row["bytes"] for row in modules.values()) <= memory["peak"]["allocated_bytes"]


def test_oom_cannot_be_seen_from_outside(gputap, jobs):
    words = ["record", "-p", jobs.python().pid, "--outside", "--flight", "1s", "--dump-on", "oom"]
    assert "leave --outside out" in gputap(*words, status=2).stderr
