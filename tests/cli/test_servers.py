import pytest
from conftest import ROOT
from network_traces import Trace, decode, prefill, serving
from sample_traces import rows

LONG_PAUSE = 500_000
LLAMA = ROOT / "tests" / "data" / "llama"


def requests(count, prompt=1000, answer=10, pause=0, slower=1):
    return [prefill(prompt), *[decode(1, slower)] * answer, pause] * count


@pytest.fixture
def write(tmp_path):
    def written(script, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        return serving(script, **options).write(path)

    return written


def kinds(report):
    return {row["name"]: row for row in report["steps"]["kinds"]}


@pytest.mark.parametrize(
    ("name", "batch"),
    [
        ("execute_context_9(8155)_generation_37(37)", ("mixed", 46, 8192)),
        ("execute_context_0(0)_generation_8(24)", ("decode", 8, 24)),
        ("execute_context_0(0)_generation_0(0)", ("idle", 0, 0)),
        (
            "execute_9_context_2(sq9sk20sqsq4sqsk7)_generation_0(sq0sk0sqsq0sqsk0)",
            ("prefill", 2, 9),
        ),
        ("step[EXTEND bs=15 toks=15360]", ("prefill", 15, 15360)),
        ("step[EXTEND bs=1 c_sq=4 c_sqsq=16 c_sk=97]", ("prefill", 1, 4)),
        ("step[DECODE bs=8]", ("decode", 8, 8)),
        ("step[DECODE bs=64 g_sq=128 g_sqsq=256]", ("decode", 64, 128)),
        ("step[MIXED bs=2]", ("mixed", 2, None)),
        ("step[MIXED bs=2 c=1 g=1 c_sq=5 c_sk=8 g_sq=1 g_sk=12]", ("mixed", 2, 6)),
        ("step[TARGET_VERIFY bs=3]", ("verify", 3, None)),
        ("step[DRAFT_EXTEND bs=3]", ("draft", 3, None)),
        ("[Executor] _forward_step 7: 1 ctx reqs, 512 ctx tokens, 31 gen reqs", ("mixed", 32, 543)),
        ("[Executor] _forward_step 7: 2 ctx reqs, 0 gen reqs", ("prefill", 2, None)),
        ("[Executor] _forward_step 7: 0 ctx reqs, 4 gen reqs", ("decode", 4, 4)),
        ("step[NEW_MODE bs=3]", (None, None, None)),
        ("step[DECODE bs=99999999999999999999]", (None, None, None)),
        ("execute_context__generation_", (None, None, None)),
    ],
)
def test_the_engines_ranges(gputap, write, name, batch):
    path = write([(name, "gemm", 100)])
    assert rows(gputap, path, "SELECT kind, batch_size, tokens FROM steps") == [batch]


def test_each_kind_is_reported_apart(gputap, write):
    path = write([prefill(1000, 4), *[decode(4)] * 20] * 3 + [decode(4)])
    report = gputap.json("report", path)
    first, second = kinds(report)["prefill"], kinds(report)["decode"]
    figures = "count", "batch_size", "tokens", "median_ns", "between_ns"
    assert [first[key] for key in figures] == [3, 4, 3000, 10_100_000, 100_000]
    assert [second[key] for key in figures] == [61, 4, 244, 1_300_000, 100_000]
    assert first["ns_per_token"] == pytest.approx(10_100)
    assert first["kinds"] == [{"kind": "matmul", "gpu_ns": 30_000_000}]
    assert second["kinds"] == [{"kind": "attention", "gpu_ns": 61 * 1_200_000}]
    assert first["split"]["compute_ns"] == 30_000_000 and first["split"]["idle_ns"] == 300_000
    assert second["of_peak_bandwidth"] is None
    assert not any(step["slow"] for step in report["steps"]["list"])

    only = gputap.json("report", path, "--step-kind", "prefill")
    assert only["steps"]["count"] == 3 and [k["name"] for k in only["kernels"]] == ["gemm"]
    assert "no step is of the kind" in gputap("report", path, "--step-kind=mixed", status=1).stderr
    assert "not a kind of step" in gputap("report", path, "--step-kind=x", status=2).stderr


def test_a_step_around_many_of_the_engines_has_no_kind(gputap, tmp_path):
    trace = Trace()
    with trace.range("user_annotation", "ProfilerStep#1"):
        for name, *work in prefill(100), decode(1):
            with trace.range("user_annotation", name):
                trace.launch(*work)
    steps = gputap.json("report", trace.write(tmp_path / "t.json"))["steps"]
    assert steps["count"] == 1 and steps["kinds"] == []


def test_decodes_bandwidth_from_shapes(gputap, tmp_path):
    trace = Trace()
    shapes = {"Input_Dims": [[1, 4096], [4096, 4096]], "Input_type": ["c10::BFloat16"] * 2}
    for _ in range(20):
        with trace.range("user_annotation", "step[DECODE bs=1]"):
            with trace.range("cpu_op", "aten::mm", **shapes):
                trace.launch("gemm", 1000)
            trace.wait()
    path = trace.write(tmp_path / "t.json")
    row = kinds(gputap.json("report", path, "--peak", "memory=100"))["decode"]
    assert row["of_peak_bandwidth"] == pytest.approx(2 * 4096**2 / 1e-3 / 100e9, rel=0.01)
    assert "use at least 33." in gputap("report", path, "--peak", "memory=100").stdout


def test_waiting_for_requests_is_no_stall(gputap, write):
    report = gputap.json("report", write(requests(6, pause=LONG_PAUSE), between=10))
    assert report["gpus"][0]["split"]["idle"]["requests_ns"] == 5 * LONG_PAUSE * 1000
    assert kinds(report)["decode"]["max_ns"] == 1_060_000
    assert not any(step["slow"] for step in report["steps"]["list"])
    assert [finding["id"] for finding in report["findings"] if not finding["minor"]] == []


@pytest.mark.parametrize("after", [[decode(1)], [prefill(1000), decode(2)]])
def test_a_pause_with_a_request_under_way_is_a_stall(gputap, write, after):
    report = gputap.json("report", write([*requests(1, pause=LONG_PAUSE), *after, decode(1)]))
    assert report["gpus"][0]["split"]["idle"]["requests_ns"] == 0
    assert sum(step["slow"] for step in report["steps"]["list"]) == 1
    assert report["findings"][0]["gain_share"] > 0.9


def test_another_mix_of_requests_is_no_regression(gputap, write):
    before = write(requests(4, answer=40))
    after = write(requests(8, answer=5, pause=LONG_PAUSE) + requests(3, prompt=8000, answer=1))
    diff = gputap.json("diff", before, after, "--fail-above", "1%")
    assert diff["verdict"] == "changed"
    assert not any(row["significant"] for row in diff["times"] + diff["step_kinds"])


def test_prompts_a_little_longer_are_no_regression(gputap, write):
    before, after = (write(requests(9, prompt=size, answer=1)) for size in (950, 1100))
    diff = gputap.json("diff", before, after, "--fail-above", "1%")
    assert [row["name"] for row in diff["step_kinds"]] == ["prefill", "decode"]
    assert diff["verdict"] == "changed"


@pytest.mark.parametrize(("slower", "between"), [(1.2, 100), (1, 310)])
def test_slower_decoding_shows_through_a_lighter_mix(gputap, write, slower, between):
    before = write(requests(8, answer=10))
    after = write(requests(2, answer=60, slower=slower), between=between)
    diff = gputap.json("diff", before, after)
    [row] = [row for row in diff["step_kinds"] if row["significant"] and row["name"] == "decode"]
    assert diff["verdict"] == "slower" and (row["a_ns"], row["b_ns"]) == (1_150_000, 1_360_000)
    gputap("diff", before, after, "--fail-above", "5%", status=3)


def test_without_like_steps_nothing_is_claimed(gputap, write):
    before, after = write([decode(1)] * 9), write([decode(64)] * 9)
    assert gputap.json("diff", before, after)["times"] == []
    assert "cannot be compared" in gputap("diff", before, after).stdout
    assert "same load" in gputap("diff", before, after, "--fail-above", "5%", status=1).stderr


@pytest.mark.parametrize(
    ("name", "batch", "module", "calls"),
    [
        ("vllm-piecewise-graphs-amd", ("mixed", 46, 8192), "GptOssForCausalLM", 1),
        ("sglang-prefill-amd", ("prefill", 15, 15360), "Qwen3DecoderLayer", 36),
    ],
)
def test_real_engines(gputap, corpus, name, batch, module, calls):
    report = gputap.json("report", corpus / "kineto" / name / "trace.json.gz")
    [kind] = report["steps"]["kinds"]
    assert (kind["name"], kind["batch_size"], kind["tokens"]) == batch
    times = {row["kind"]: row["gpu_ns"] for row in report["kinds"]}
    assert times.get("other", 0) < 0.1 * sum(times.values())
    assert times["attention"] > 0.03 * sum(times.values())
    [row] = [row for row in report["modules"] if row["name"] == module]
    assert row["count"] == calls and row["gpu_ns"] > 0.9 * sum(times.values())


@pytest.mark.parametrize("name", ["generate-eager", "generate-static"])
def test_transformers_generate_in_a_live_job(gputap, name):
    """Each call takes two prompts of 256 tokens, and makes 8 tokens for each."""
    steps = gputap.json("report", LLAMA / f"{name}.gputap")["steps"]["list"]
    found = [(step["kind"], step["batch_size"], step["tokens"]) for step in steps]
    call = [("prefill", 2, 512)] + [("decode", 2, 2)] * 7
    start = call.index(found[0]) if found[0] == call[0] else 8 - found.index(call[0])
    assert found == (call * len(found))[start : start + len(found)]


def test_continuous_batching_in_graphs(gputap):
    """The tokens are those that its scheduler logged. It pauses for 30 ms after each round."""
    report = gputap.json("report", LLAMA / "batching-graphs.gputap")
    steps = report["steps"]["list"][11:23]
    assert [step["tokens"] for step in steps] == [512, 289, 3, 3, 3, 2, 2, 2, 2, 2, 1, 1]
    assert [step["kind"] for step in steps] == ["prefill", "mixed"] + ["decode"] * 10
    assert [step["waiting_ns"] > 25e6 for step in steps] == [False] * 11 + [True]
    assert "host-stall" not in {finding["id"] for finding in report["findings"]}
