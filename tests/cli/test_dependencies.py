"""What a recording knows of waits between streams, and of collectives."""

import pytest
from conftest import ROOT
from jobs import by, piece, record_piece
from sample_traces import rows

DATA = ROOT / "tests" / "data"


def test_a_wait_names_both_streams(gputap, jobs):
    work = """
    use_stream(1); launch(b"first", 1000, 1); record_event(ctypes.byref(event))
    use_stream(2); wait_for_event(event); launch(b"second", 1000, 1)
    """
    job = jobs.python(piece("event = c_void_p()", work))
    assert "cuEventRecord" not in by(record_piece(gputap, job)["calls"])
    gputap("export", "out.gputap", "-o", "out.sqlite")
    gputap("export", "out.gputap", "-o", "out.json")
    for file in ("out.gputap", "out.sqlite", "out.json"):
        streams = dict(rows(gputap, file, "SELECT name, stream FROM kernels"))
        query = "SELECT name, stream, event_stream FROM waits JOIN calls USING (correlation)"
        assert rows(gputap, file, query) == [
            ("cuStreamWaitEvent", streams["second"], streams["first"]),
            ("cuStreamSynchronize", streams["second"], None),
        ]


def test_a_recorded_wait_limits_what_a_faster_kernel_gains(gputap):
    """The side stream's 5.5 ms held nothing up in the capture, and the last kernel takes 1 ms."""
    answer = gputap.json("whatif", DATA / "two-streams.gputap", "--faster", "matmul=100x")
    assert answer["after_ns"] == answer["after_at_most_ns"] == pytest.approx(6.7e6, rel=0.03)
    assert not answer["replay"]["notes"]


@pytest.mark.parametrize("sources", ["default", "ops"])
def test_a_collective_has_its_size_and_group(gputap, jobs, sources):
    setup = """
    all_reduce = bind(load("libtorch_cuda.so"), "torch_all_reduce", None, c_char_p, c_int, c_int64)
    """
    job = jobs.python(piece(setup, "all_reduce(b'data', 8, 1000); all_reduce(b'\"tp', 2, 10)"))
    record_piece(gputap, job, "--trace", sources)
    query = "SELECT kind, bytes, type, group_name, group_size FROM collectives"
    assert rows(gputap, "out.gputap", query) == [
        ("all_reduce", 4000, "fp32", "data", 8),
        ("all_reduce", 40, "fp32", '"tp', 2),
    ]


def test_four_real_ranks_under_fsdp_with_a_late_one(gputap):
    capture = DATA / "ranks" / "fsdp-4-late.gputap"
    report = gputap.json("report", capture)
    layer = (512 * 512 + 512) * 4
    assert {
        (r["kind"], r["bytes"], r["group_size"]) for r in report["collectives"] if r["bytes"]
    } == {
        ("all_gather", layer, 4),
        ("reduce_scatter", layer, 4),
        ("all_reduce", 4, 4),
        ("all_reduce", 2000, 2),
    }
    first = report["findings"][0]
    assert (first["id"], report["gpus"][first["gpus"][0]]["rank"]) == ("straggler", 1)
    query = """SELECT count(DISTINCT kind), count(*) FROM collectives
               WHERE group_size = 4 GROUP BY sequence"""
    numbers = rows(gputap, capture, query)
    assert {kinds for kinds, _ in numbers} == {1} and max(runs for _, runs in numbers) == 4
