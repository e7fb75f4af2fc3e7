import pytest
from conftest import ROOT
from jobs import by, notices, piece, record_piece
from network_traces import LAYER_KERNELS, Trace, replaying
from sample_traces import rows

SHARES = "gpu_time_with_own_line", "gpu_time_with_inferred_line", "gpu_time_on_replay_call"


def graphs(gputap, trace, *options):
    return gputap.json("report", trace.write(gputap.folder / "t.json"), *options)["graphs"]


def test_replays_gaps_kinds_and_the_layer(gputap, tmp_path):
    path = replaying(layers=6).write(tmp_path / "t.json")
    report = gputap.json("report", path)
    [graph] = report["graphs"]
    figures = "replays", "kernels", "gpu_ns", "gaps_ns", "median_ns", "line"
    assert [graph[key] for key in figures] == [5, 26, 5 * 1_545_000, 5 * 25_000, 1_570_000, 3]
    assert graph["kinds"][:2] == [
        {"kind": "matmul", "gpu_ns": 5 * 1_240_000},
        {"kind": "attention", "gpu_ns": 5 * 300_000},
    ]
    assert graph["layer"]["count"] == 6
    assert [(k["name"], k["mean_ns"] / 1000) for k in graph["layer"]["kernels"]] == LAYER_KERNELS
    assert [report["quality"][key] for key in SHARES] == [0, 0, 1]
    text = " ".join(gputap("report", path).stdout.split())
    assert "repeats a layer 6 times: 4 kernels in 250 µs" in text
    assert "0.0% of GPU time tied to a line, 100.0% only to a graph's replay" in text


def test_lines_are_inferred_from_the_same_kernels_outside_the_graph(gputap, tmp_path):
    path = replaying(warms_up=True).write(tmp_path / "t.json")
    report = gputap.json("report", path)
    [graph] = report["graphs"]
    assert [k["inferred"]["line"] for k in graph["layer"]["kernels"]] == [30, 50, 100, 70]
    largest = graph["inferred_lines"][0]
    assert (largest["line"], largest["gpu_ns"]) == (100, 30 * 100_000)
    assert [report["quality"][key] for key in SHARES] == pytest.approx([1 / 6, 5 / 6, 0], abs=1e-5)
    assert "inferred from the same kernels" in gputap("report", path).stdout


@pytest.mark.parametrize(
    ("eager", "lines"),
    [
        ([("a", 1), ("other", 2), ("b", 3)], []),
        ([("a", 1), ("b", 2), ("a", 1), ("b", 3)], [1]),
    ],
)
def test_no_line_is_inferred_from_chance_or_from_runs_that_disagree(gputap, eager, lines):
    trace = Trace()
    for name, line in eager:
        with trace.frame(f"model.py({line}): f"):
            trace.launch(name, 10)
    trace.replay([("a", 10), ("b", 10)])
    assert [row["line"] for row in graphs(gputap, trace)[0]["inferred_lines"]] == lines


def test_a_first_layer_that_is_compiled_otherwise_still_counts(gputap):
    def layer(index):
        return [(f"triton_red_fused_{'add_' * (index % 2)}mean_{index}", 5), *LAYER_KERNELS]

    first = layer(0)
    first.insert(2, ("make_mask", 3))
    trace = Trace()
    trace.replay(first + [node for index in range(1, 8) for node in layer(index)])
    found = graphs(gputap, trace)[0]["layer"]
    assert (found["count"], len(found["kernels"]), found["gpu_ns"]) == (8, 5, 255_000)


@pytest.mark.parametrize("names", ["a" * 40, "abcdefgh", "ababcdefghij"])
def test_what_has_no_layer(gputap, names):
    trace = Trace()
    trace.replay([(name, 10) for name in names])
    assert graphs(gputap, trace)[0]["layer"] is None


def test_graphs_are_told_apart_by_their_kernels(gputap):
    trace = Trace()
    for graph in 1, 2, None:
        trace.replay(LAYER_KERNELS, graph)
    trace.replay(LAYER_KERNELS[:2], graph=1)  # the capture ends inside it
    trace.replay([("sample", 5)], graph=3)
    assert [(g["replays"], g["kernels"], g["gpu_ns"]) for g in graphs(gputap, trace)] == [
        (4, 4, 830_000),
        (1, 1, 5000),
    ]


def test_a_real_graph_after_a_late_attach(gputap):
    path = ROOT / "tests" / "data" / "graph.gputap"
    report = gputap.json("report", path)
    [graph] = report["graphs"]
    assert (graph["replays"], graph["kernels"], graph["layer"]["count"]) == (3, 240, 24)
    assert graph["gpu_ns"] == report["gpus"][0]["kernel_ns"]
    assert graph["gaps_ns"] == pytest.approx(
        report["gpus"][0]["split"]["idle"]["queued_ns"], rel=0.1
    )
    assert gputap.json("report", path, "--steps", "2")["graphs"][0]["replays"] == 1


def test_a_compiled_llama_folds_into_its_six_layers(gputap):
    [graph] = gputap.json("report", ROOT / "tests/data/llama/generate-static.gputap")["graphs"]
    assert graph["layer"]["count"] == 6
    assert [kernel["kind"] for kernel in graph["layer"]["kernels"]].count("attention") == 1


def test_vllms_graph_for_each_layer(gputap, corpus):
    report = gputap.json("report", corpus / "kineto/vllm-piecewise-graphs-amd/trace.json.gz")
    assert sum(graph["replays"] for graph in report["graphs"]) == 25
    assert report["graphs"][0]["replays"] == 23
    assert report["quality"]["gpu_time_on_replay_call"] > 0.9


def test_layers_that_were_fused_in_two_ways(gputap):
    capture = ROOT / "tests" / "data" / "llama" / "generate-static-uneven.gputap"
    layer = gputap.json("report", capture)["graphs"][0]["layer"]
    assert layer["count"] == 6
    assert [kernel["kind"] for kernel in layer["kernels"]].count("attention") == 1


def test_the_unrecorded_turns_of_a_loop_are_not_idle(gputap):
    report = gputap.json("report", ROOT / "tests" / "data" / "graph-loop.gputap")
    assert report["gpus"][0]["busy_ns"] > 0.9 * report["gpus"][0]["span_ns"]
    assert "seems to hold a loop" in notices(report)
    assert "shared-gpu" not in by(report["findings"], "id")


CAPTURING = """
capture_begin()
launch(b"first", 3000, 1)  # one
launch(b"second", 1000, 1)  # two
built = capture_end()
time.sleep(0.3)
for _ in range(5):
    replay(built); sync()  # replays
"""


def test_a_graph_that_was_seen_being_captured_has_exact_lines(gputap, jobs):
    job = jobs.python(piece("", CAPTURING))
    report = record_piece(gputap, job)
    expected = {job.line_of("# one"): 15000, job.line_of("# two"): 5000}
    assert [report["quality"][share] for share in SHARES] == [1, 0, 0]
    assert report["graphs"][0]["captured_ns"] == 20000
    start = rows(gputap, "out.gputap", "SELECT min(launch_start) - 1000000 FROM kernels")[0][0]
    gputap("export", "out.gputap", "--from", f"{start}ns", "-o", "part.gputap")
    for file in ("out.gputap", "part.gputap"):
        assert {r["line"]: r["gpu_ns"] for r in gputap.json("report", file)["lines"]} == expected
        query = "SELECT line, sum(duration) FROM kernels GROUP BY line"
        assert dict(rows(gputap, file, query)) == expected
    assert not rows(gputap, "part.gputap", "SELECT * FROM calls WHERE name = 'cuLaunchKernel'")


def test_a_real_graph_has_like_kinds_whether_or_not_it_was_seen_being_captured(gputap):
    def graph_of(name):
        report = gputap.json("report", ROOT / "tests" / "data" / "llama" / f"{name}.gputap")
        graph = report["graphs"][0]
        return graph, {row["kind"]: row["gpu_ns"] / graph["gpu_ns"] for row in graph["kinds"]}

    seen, exact = graph_of("generate-static-launched")
    unseen, guessed = graph_of("generate-static-uneven")
    assert seen["captured_ns"] == seen["gpu_ns"] and not unseen["captured_ns"]
    assert guessed == pytest.approx(exact, abs=0.05)
