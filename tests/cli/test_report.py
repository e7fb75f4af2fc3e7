"""`gputap report` and `gputap diff`, on the outside corpus and on traces written here."""

import json

import pytest

RESNET = "kineto/old-2021-resnet50-v100"
START_US = 1_700_000_000_000_000


def trace(path, kernel_us=900, steps=12, name="gemm", slow_step=None, marks=True):
    """A PyTorch trace whose steps run ten kernels each, back to back."""
    events, now = [], START_US

    def add(category, label, start, length, **args):
        pid, tid = (0, 7) if category == "kernel" else (50, 50)
        event = {"ph": "X", "cat": category, "name": label, "pid": pid, "tid": tid}
        events.append({**event, "ts": start, "dur": length, "args": args})

    for step in range(steps):
        wait = 50_000 if step == slow_step else 0
        length = wait + 10 * kernel_us + 20 + step % 3
        if marks:
            add("user_annotation", f"ProfilerStep#{step}", now, length)
        for i in range(10):
            link = {"correlation": step * 10 + i + 1}
            add("cuda_runtime", "cudaLaunchKernel", now + wait + i * 5, 4, **link)
            start = now + wait + 10 + i * kernel_us
            add("kernel", name, start, kernel_us, device=0, stream=7, **link)
        now += length
    path.write_text(json.dumps({"traceEvents": events}))
    return path


def findings(report):
    return {finding["id"]: finding for finding in report["findings"]}


def test_every_corpus_file_gives_its_known_figures_and_parts_that_add_up(gputap, corpus):
    for name, expected in json.loads((corpus / "expected.json").read_text()).items():
        report = gputap.json("report", corpus / name)
        assert len(report["gpus"]) == len(expected), name
        for gpu, figures in zip(report["gpus"], expected):
            assert {key: gpu[key] for key in figures} == figures, name
            for split in filter(None, (gpu["split"], gpu["median_step"])):
                assert sum(split["idle"].values()) == split["idle_ns"], name
                parts = ("compute_ns", "exposed_comm_ns", "exposed_copy_ns", "idle_ns")
                assert sum(split[part] for part in parts) == split["total_ns"], name
        total = sum(kernel["total_ns"] for kernel in report["kernels"])
        assert total == sum(gpu["kernel_ns"] for gpu in expected), name
        assert report["quality"]["release"] is None
        text = gputap("report", corpus / name).stdout
        assert max(map(len, text.splitlines())) <= 120, name


def test_resnet_is_input_bound_for_a_third_of_the_step(gputap, corpus):
    report = gputap.json("report", corpus / RESNET)
    first = report["findings"][0]
    assert first["id"] == "input-bound"
    assert first["gain_share"] == pytest.approx(1 / 3, abs=0.03)
    assert (first["file"].rpartition("/")[2], first["line"]) == ("resnet50_profiler_api.py", 42)
    assert report["steps"]["count"] == 6
    assert report["gpus"][0]["median_step"]["total_ns"] == report["steps"]["on_gpu"]["median_ns"]
    assert len(report["kernels"]) == 67
    assert (report["kernels"][0]["count"], report["kernels"][0]["total_ns"]) == (162, 80_756_000)
    assert report["quality"]["gpu_time_with_line"] > 0.99


def test_two_ranks_have_exposed_communication_and_one_clock(gputap, corpus):
    report = gputap.json("report", corpus / "kineto/nccl-2-of-128-ranks")
    assert report["findings"][0]["id"] == "exposed-communication"
    assert [gpu["rank"] for gpu in report["gpus"]] == [0, 1]
    alignment = report["gpus"][1]["alignment"]
    assert abs(alignment["clock_offset_ns"]) <= alignment["clock_error_ns"] < 1_000_000


def test_a_busy_gpu_is_neither_input_nor_launch_bound(gputap, corpus):
    report = gputap.json("report", corpus / "kineto/ns-timestamps-v100")
    assert list(findings(report)) == ["tensor-cores-unused"]


def test_an_eager_model_gets_only_its_unfused_chains(gputap, corpus):
    report = gputap.json("report", corpus / "kineto/h100-qwen-stacks-memory")
    assert [f["id"] for f in report["findings"] if not f["minor"]] == ["unfused-elementwise"]
    # Its norm, although 436 kernels were launched before the trace and so have no line.
    assert report["findings"][0]["line"] == 218


def test_two_halves_of_a_real_trace_take_the_same_time(gputap, corpus):
    for name, steps in (("a", "1-3"), ("b", "4-6")):
        gputap("export", corpus / RESNET, "--steps", steps, "--format", "chrome", "-o", name)
    assert gputap.json("diff", "a", "b", "--fail-above", "5%")["verdict"] == "unchanged"


def test_windows(gputap, tmp_path):
    path = trace(tmp_path / "t.json")

    def counts(*window):
        report = gputap.json("report", path, *window)
        return report["steps"]["count"], report["gpus"][0]["kernel_count"]

    assert counts() == (12, 120)
    assert counts("--steps", "3-5") == (3, 30)
    assert counts("--steps", "11-") == (2, 20)
    assert counts("--to", "18.045ms") == (2, 20)
    assert counts("--from", "2023-11-14T22:13:20.009Z", "--to", "18.045ms") == (1, 10)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--steps", "40"], 1, "choose from steps 1 to 12"),
        (["--steps", "5-2"], 2, "names no steps"),
        (["--from", "1h"], 1, "holds no part of the capture"),
        (["--from", "2s", "--to", "1s"], 2, "--to is not after --from"),
        (["--step-marker", "absent"], 1, "no range or kernel is called 'absent'"),
        (["--top", "0"], 2, "would show nothing"),
        (["--findings", "."], 1, "holds no .sql file"),
    ],
)
def test_bad_choices_are_explained(gputap, tmp_path, arguments, status, message):
    result = gputap("report", trace(tmp_path / "t.json"), *arguments, status=status)
    assert message in result.stderr
    assert not result.stdout


def test_users_extend_what_is_communication(gputap, tmp_path):
    path = trace(tmp_path / "t.json", name="moe_Exchange")
    assert gputap.json("report", path)["gpus"][0]["comm_ns"] == 0
    report = gputap.json("report", "--comm", "a2a,exchange", path)
    assert report["gpus"][0]["comm_ns"] == 120 * 900_000


def test_users_add_findings_in_sql(gputap, tmp_path):
    path = trace(tmp_path / "t.json")
    rule = tmp_path / "half-gemm.sql"
    rule.write_text("SELECT 'Halve it' AS title, sum(duration) / 2 AS gain_ns FROM kernels")
    (tmp_path / "none.sql").write_text("SELECT sum(duration) AS gain_ns FROM copies")
    for window, kernels in (([], 120), (["--steps", "2-3"], 20)):
        (found,) = gputap.json("report", "--findings", ".", path, *window)["findings"]
        assert (found["id"], found["title"]) == ("half-gemm", "Halve it")
        assert found["gain_ns"] == kernels * 450_000
        assert found["gain_share"] == pytest.approx(0.5, abs=0.01)
    for sql, message in (("SELECT 1", "no column gain_ns"), ("SELECT * FROM nope", "nope")):
        rule.write_text(sql)
        error = gputap("report", path, "--findings", rule, status=1).stderr
        assert "half-gemm.sql" in error and message in error


def test_the_example_finding_names_a_line(gputap, corpus, request):
    rules = request.config.rootpath / "examples" / "findings"
    report = gputap.json("report", corpus / "kineto/h100-qwen-stacks-memory", "--findings", rules)
    assert findings(report)["dtype-casts"]["file"].endswith(".py")


def test_names_stay_text(gputap, tmp_path):
    a = trace(tmp_path / "a.json")
    b = trace(tmp_path / "b.json", name="\x1b[31m|*x*")
    for arguments in (["report", b], ["diff", a, b], ["diff", a, b, "--markdown"]):
        text = gputap(*arguments).stdout
        assert "\x1b" not in text and "31m" in text
    assert "31m\\|\\*x\\*" in text


def test_the_gate(gputap, tmp_path):
    a, b = trace(tmp_path / "a.json"), trace(tmp_path / "b.json", kernel_us=990, steps=30)
    failed = gputap("diff", a, b, "--fail-above", "5%", status=3)
    assert "B is slower" in failed.stdout and "above the limit of 5.0%" in failed.stderr
    gputap("diff", a, b, "--fail-above", "15%")
    assert gputap.json("diff", b, a, "--fail-above", "5%")["verdict"] == "faster"
    (kernel,) = gputap.json("diff", a, b)["kernels"]
    assert (kernel["a_ns"], kernel["b_ns"], kernel["b_count"]) == (9_000_000, 9_900_000, 10)


def test_an_unchanged_job_recorded_for_longer_shows_no_change(gputap, tmp_path):
    a, b = trace(tmp_path / "a.json"), trace(tmp_path / "b.json", steps=31)
    assert gputap("diff", a, b).stdout.startswith("No change beyond noise.")


def test_without_steps_whole_traces_are_compared(gputap, tmp_path):
    a = trace(tmp_path / "a.json", marks=False)
    b = trace(tmp_path / "b.json", marks=False, kernel_us=1800)
    diff = gputap.json("diff", a, b)
    assert (diff["unit"], diff["verdict"]) == ("capture", "slower")


def test_slow_steps_against_normal_ones(gputap, tmp_path):
    diff = gputap.json("diff", "--slow-steps", trace(tmp_path / "a.json", slow_step=5))
    assert (diff["a_steps"], diff["b_steps"]) == (11, 1)
    assert diff["split"][0]["name"] == "waiting for a launch"
    even = trace(tmp_path / "b.json")
    assert "none of the 12 steps is slow" in gputap("diff", "--slow-steps", even).stdout
    assert "two captures" in gputap("diff", even, status=2).stderr


def test_a_gate_refuses_steps_without_gpu_work(gputap, tmp_path):
    events = json.loads(trace(tmp_path / "a.json").read_text())["traceEvents"]
    idle = [event for event in events if event["cat"] != "kernel"]
    (tmp_path / "b.json").write_text(json.dumps({"traceEvents": idle}))
    error = gputap("diff", "a.json", "b.json", "--fail-above", "5%", status=1).stderr
    assert "b.json holds steps, but no GPU work" in error


def test_steps_in_which_the_host_runs_ahead_are_timed_on_the_gpu(gputap, corpus):
    path = corpus / "kineto/ns-timestamps-v100"
    first = gputap.json("report", path, "--steps", "1")
    assert first["steps"]["median_ns"] == 35_115_869
    assert first["gpus"][0]["kernel_ns"] == pytest.approx(first["gpus"][0]["compute_ns"], rel=0.001)
    assert "The host runs ahead" in gputap("report", path).stdout
    gputap("export", path, "--steps", "2-3", "-o", "early.gputap")
    gputap("export", path, "--steps", "4-5", "-o", "late.gputap")
    gputap("diff", "early.gputap", "late.gputap", "--fail-above", "5%")


def test_a_sync_stall_names_the_idle_time_of_its_own_call(gputap, corpus):
    (path,) = corpus.glob("nsys/nsys-2021*")
    evidence = findings(gputap.json("report", path))["sync-stall"]["evidence"]
    assert evidence.endswith("176 µs of that followed cudaMemcpy.")


def test_a_users_gain_must_be_a_number(gputap, tmp_path):
    (tmp_path / "mine.sql").write_text("SELECT 'much' AS gain_ns")
    error = gputap("report", trace(tmp_path / "t.json"), "--findings", "mine.sql", status=1).stderr
    assert "mine.sql: gain_ns is not a number" in error
