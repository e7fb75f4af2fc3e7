"""`whatif`, the critical path and expected gains: on jobs whose changed twin is known, and on real
captures."""

import json
import sqlite3
import statistics

import pytest
from conftest import ROOT
from played_jobs import ALL_REDUCE, ATTENTION, ELEMENTWISE, MATMUL, Job, play, play_ranks

DATA = ROOT / "tests" / "data"


def measured(gputap, path):
    return gputap.json("report", path)["steps"]["on_gpu"]["median_ns"]


def shares(path):
    return {row["part"]: row["share"] for row in path["parts"]}


def check(gputap, before, after, *changes):
    answer = gputap.json("whatif", before, *changes)
    assert answer["before_ns"] == pytest.approx(measured(gputap, before), rel=0.01)
    assert answer["after_ns"] == pytest.approx(measured(gputap, after), rel=0.01)
    return answer


def layers(attention=600, host=200):
    def step(job):
        for _ in range(4):
            job.host(host)
            job.within("cpu_op", "aten::mm", lambda: job.launch(MATMUL, 100, line=10))
            job.within(
                "user_annotation", "attend", lambda: job.launch(ATTENTION, attention, line=11)
            )

    return step


@pytest.mark.parametrize(
    ("match", "read_as"),
    [
        ("attention", "kind"),
        ("job.py:11", "line"),
        ("attend", "range"),
        ("FLASH_fwd", "kernel"),
        ("kernel:flash", "kernel"),
        ("gpu@job.py:11", "line"),
    ],
)
def test_a_faster_kernel_shortens_a_busy_step(gputap, tmp_path, match, read_as):
    before, after = play(tmp_path / "a.json", layers()), play(tmp_path / "b.json", layers(300))
    answer = check(gputap, before, after, "--faster", f"{match}=2x")
    assert answer["changes"] == [
        {"match": match, "speedup": 2, "matched_as": read_as, "count": 4, "step_ns": 2_400_000}
    ]
    assert shares(answer["path_before"])["attention"] == pytest.approx(600 / 702, abs=0.01)
    assert not answer["replay"]["notes"]


def test_an_operator_is_matched_and_changes_combine(gputap, tmp_path):
    before = play(tmp_path / "a.json", layers())
    answer = gputap.json("whatif", before, "--faster", "mm=4", "--faster", "attention=0.5x")
    assert answer["changes"][0]["matched_as"] == "operator"
    assert answer["after_ns"] == pytest.approx(4 * (25 + 1200 + 2) * 1000, rel=0.01)


def test_the_host_becomes_the_limit(gputap, tmp_path):
    before, after = play(tmp_path / "a.json", layers()), play(tmp_path / "b.json", layers(6))
    answer = check(gputap, before, after, "--faster", "attention=100x")
    assert sum(row["share"] for row in answer["path_after"]["parts"] if row["on_host"]) > 0.95
    text = gputap("whatif", before, "--faster", "attention=100x").stdout
    assert text.startswith("Median step: 2.81 ms -> 858 ") and "afterwards: launching" in text


def test_a_host_that_began_far_ahead_still_becomes_the_limit(gputap, tmp_path):
    before, after = play(tmp_path / "a.json", layers(), 40), play(tmp_path / "b.json", layers(6))
    check(gputap, before, after, "--faster", "attention=100x", "--steps", "38-40")


def test_a_faster_kernel_gains_nothing_when_the_host_is_late(gputap, tmp_path):
    before = play(tmp_path / "a.json", layers(50, host=400))
    assert gputap.json("whatif", before, "--faster", "gpu=2x")["gain_share"] < 0.01


def test_the_wait_for_a_full_queue_is_not_the_hosts_own_time(gputap, tmp_path):
    def step(time):
        return lambda job: [job.launch(MATMUL, time) for _ in range(100)]

    before, after = (
        play(tmp_path / "a.json", step(100), 30),
        play(tmp_path / "b.json", step(20), 30),
    )
    answer = check(gputap, before, after, "--faster", "matmul=5x")
    assert not answer["replay"]["notes"]


def reads_losses(lines=(20, 21)):
    def step(job):
        for line in (20, 21):
            job.host(600)
            job.launch(MATMUL, 1000)
            if line in lines:
                job.synchronize(line=line)

    return step


@pytest.mark.parametrize("records_waits", [True, False])
def test_synchronisations_are_taken_away(gputap, tmp_path, records_waits):
    before = play(tmp_path / "a.json", reads_losses(), records_waits=records_waits)
    check(gputap, before, play(tmp_path / "b.json", reads_losses(())), "--without", "sync")
    one = play(tmp_path / "c.json", reads_losses([21]))
    check(gputap, before, one, "--without", "sync@job.py:20")
    check(gputap, before, one, "--without", "job.py:20")


def test_without_launches_the_kernels_are_the_limit(gputap, tmp_path):
    def step(job):
        for _ in range(100):
            job.host(20)
            job.launch(ELEMENTWISE, 9)

    answer = gputap.json("whatif", play(tmp_path / "a.json", step), "--without", "launch")
    assert shares(answer["path_before"])["launch"] > 0.95
    assert answer["after_mean_ns"] < 0.7 * answer["before_mean_ns"]
    assert answer["path_after"]["parts"][0]["part"] == "elementwise"


def test_removed_work_takes_its_launch_with_it(gputap, tmp_path):
    def step(casts):
        def run(job):
            job.launch(MATMUL, 1000)
            for _ in range(casts):
                job.launch(ELEMENTWISE, 50)
            job.synchronize()

        return run

    before, after = play(tmp_path / "a.json", step(10)), play(tmp_path / "b.json", step(0))
    check(gputap, before, after, "--without", "elementwise")


def overlaps(compute):
    """The collective is hidden, and its wait holds nothing up, until compute is short."""

    def step(job):
        job.launch(ELEMENTWISE, 100)
        job.wait_stream(9, 7)
        job.launch("side_kernel", 1500, stream=9)
        job.launch(MATMUL, compute)
        job.wait_stream(7, 9)
        job.launch(ELEMENTWISE, 100)

    return step


def test_a_recorded_wait_between_streams_limits_the_gain(gputap, tmp_path):
    before, after = (
        play(tmp_path / "a.json", overlaps(2000)),
        play(tmp_path / "b.json", overlaps(500)),
    )
    gputap("export", before, "-o", "a.gputap")
    for path in (before, "a.gputap"):
        answer = check(gputap, path, after, "--faster", "matmul=4x")
        assert answer["after_at_most_ns"] == answer["after_ns"] and not answer["replay"]["notes"]
        assert answer["path_after"]["parts"][0]["part"] == "other"


def test_without_that_record_the_answer_is_a_range(gputap, tmp_path):
    before = play(tmp_path / "a.json", overlaps(2000), records_waits=False)
    real = measured(gputap, play(tmp_path / "b.json", overlaps(500)))
    answer = gputap.json("whatif", before, "--faster", "matmul=4x")
    assert answer["after_ns"] < 0.9 * real
    assert answer["after_at_most_ns"] == pytest.approx(real, rel=0.01)
    text = gputap("whatif", before, "--faster", "matmul=4x").stdout
    assert "It may be as much as 1.7" in text and "waits between streams are missing" in text


def test_waits_are_read_from_nsys(gputap, tmp_path):
    """The same job, as a database with nsys's tables of events and synchronisations."""
    before, after = (
        play(tmp_path / "a.json", overlaps(2000)),
        play(tmp_path / "b.json", overlaps(500)),
    )
    gputap("export", before, "-o", "a.sqlite")
    database = sqlite3.connect(tmp_path / "a.sqlite")
    (pid,) = database.execute("SELECT globalPid FROM CUPTI_ACTIVITY_KIND_KERNEL").fetchone()
    starts = dict(database.execute("SELECT correlationId, start FROM CUPTI_ACTIVITY_KIND_RUNTIME"))
    columns = "(start, globalPid, correlationId, streamId, eventId)"
    for table in ("CUDA_EVENT", "SYNCHRONIZATION"):
        database.execute(f"DROP TABLE IF EXISTS CUPTI_ACTIVITY_KIND_{table}")
        database.execute(f"CREATE TABLE CUPTI_ACTIVITY_KIND_{table} {columns}")
    for wait in (e["args"] for e in json.loads(before.read_text())["traceEvents"]):
        if "wait_on_stream" not in wait:
            continue
        for table, call, stream in [
            ("CUDA_EVENT", wait["wait_on_cuda_event_record_corr_id"], wait["wait_on_stream"]),
            ("SYNCHRONIZATION", wait["correlation"], wait["stream"]),
        ]:
            row = (starts[call], pid, call, stream, 1)
            database.execute(f"INSERT INTO CUPTI_ACTIVITY_KIND_{table} VALUES (?,?,?,?,?)", row)
    database.commit()
    database.close()
    assert not check(gputap, "a.sqlite", after, "--faster", "matmul=4x")["replay"]["notes"]


def test_the_path_leads_through_the_late_rank(gputap, tmp_path):
    ranks = play_ranks(tmp_path / "a", [1000, 3000, 2000])
    path = gputap.json("report", ranks)["critical_path"]
    assert path["processes"][0]["rank"] == 1 and path["lines"][0]["line"] == 11
    assert shares(path)["communication"] == pytest.approx(500 / 3520, abs=0.01)
    # Only the late rank gains, and only until the next is late.
    check(gputap, ranks, ranks, "--faster", "job.py:10=2x")
    check(gputap, ranks, play_ranks(tmp_path / "b", [1000, 1000, 2000]), "--faster", "job.py:11=3x")
    faster_link = play_ranks(tmp_path / "c", [1000, 3000, 2000], transfer=100)
    check(gputap, ranks, faster_link, "--faster", "communication=5x")


def test_absent_ranks_are_named(gputap, tmp_path):
    ranks = play_ranks(tmp_path / "a", [1000, 3000])
    notes = gputap.json("whatif", ranks, "--rank", "0", "--faster", "matmul=2x")["replay"]["notes"]
    assert "no partner" in notes[0] and "only 1 of 2 processes" in notes[1]


def test_idle_time_that_nothing_explains_withholds_the_answer(gputap, tmp_path):
    def step(job):
        job.free_at[7] += 1000  # as if another process had the GPU
        job.launch(ALL_REDUCE, 2000)
        job.synchronize()

    trace = play(tmp_path / "a.json", step)
    refusal = gputap("whatif", trace, "--faster", "gpu=2x", status=1)
    assert not refusal.stdout and "lacks some of what the job waited for" in refusal.stderr
    path = gputap.json("report", trace)["critical_path"]
    assert path["replay"]["withheld"] and not path["parts"]
    assert "Critical path: unknown" in gputap("report", trace).stdout


def test_a_host_that_polls_is_doubted(gputap, tmp_path):
    def step(job):
        job.launch(MATMUL, 2000)
        job.now = job.free_at[7] + 5
        job.host(100)

    answer = gputap.json("whatif", play(tmp_path / "a.json", step), "--faster", "gpu=2x")
    assert "polling" in answer["replay"]["notes"][0]


def test_without_steps_the_span_is_predicted(gputap, tmp_path):
    job = Job()
    job.launch(MATMUL, 3000)
    job.launch(ATTENTION, 1000)
    answer = gputap.json("whatif", job.write(tmp_path / "a.json"), "--faster", "matmul=3x")
    assert (answer["unit"], answer["before_ns"], answer["after_ns"]) == (
        "span",
        4_001_000,
        2_001_000,
    )


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--faster", "attention"], 2, "not MATCH=FACTOR"),
        (["--faster", "=2x"], 2, "not MATCH=FACTOR"),
        (["--faster", "attention=0x"], 2, "not between"),
        (["--faster", "attention=nan"], 2, "not between"),
        (["--without", " "], 2, "empty name"),
        (["--without", "convolution"], 1, "attention, delay"),
        (["--without", "kernel:"], 1, "nothing in the replayed steps"),
        (["--without", "ob.py:11"], 1, "nothing in the replayed steps"),
        (["--without", "\x1b[31m"], 1, "\\x1b[31m"),
    ],
)
def test_a_bad_change_is_refused(gputap, tmp_path, arguments, status, words):
    trace = play(tmp_path / "a.json", layers())
    assert words in gputap("whatif", trace, *arguments, status=status).stderr


def test_a_capture_from_outside_has_no_prediction(gputap):
    refusal = gputap("whatif", DATA / "outside" / "spin.gputap", "--without", "sync", status=1)
    assert "no kernels or copies" in refusal.stderr


def test_a_report_replays_only_the_last_steps_of_a_long_capture(gputap, tmp_path):
    trace = play(tmp_path / "a.json", lambda job: [job.launch(MATMUL, 3) for _ in range(1000)], 25)
    assert gputap.json("report", trace)["critical_path"]["replay"]["steps"] < 21
    assert gputap.json("whatif", trace)["replay"]["steps"] == 25


def test_a_finding_expects_less_than_its_bound_where_the_host_limits_next(gputap, tmp_path):
    def step(joins):
        def run(job):
            job.host(1000)
            job.launch(MATMUL, 700)
            job.launch("CatArrayBatchedCopy", joins)

        return run

    before, after = play(tmp_path / "a.json", step(500)), play(tmp_path / "b.json", step(0))
    finding = gputap.json("report", before)["findings"][0]
    real = 1 - measured(gputap, after) / measured(gputap, before)
    assert finding["id"] == "data-movement" and finding["gain_share"] > 2 * real
    assert finding["expected_share"] == pytest.approx(real, abs=0.04)
    assert f", expected {finding['expected_share']:.1%}" in " ".join(
        gputap("report", before).stdout.split()
    )


def test_fused_kernels_take_their_launches_with_them(gputap, tmp_path):
    def step(operators):
        def run(job):
            for _ in range(20):
                for line, name in enumerate(operators, 10):
                    job.host(55)
                    job.launch(f"{ELEMENTWISE}<{name}Functor>", 40, line=line)
                job.host(55)
                job.launch(MATMUL, 40)

        return run

    before = play(tmp_path / "a.json", step(["Mul", "Add", "Tanh", "Pow"]))
    after = play(tmp_path / "b.json", step(["Mul"]))
    findings = {row["id"]: row for row in gputap.json("report", before)["findings"]}
    real = 1 - measured(gputap, after) / measured(gputap, before)
    assert findings["unfused-elementwise"]["expected_share"] == pytest.approx(real, abs=0.02)
    assert findings["unfused-elementwise"]["gain_share"] >= real


def test_fixes_that_save_more_together_say_why(gputap, tmp_path):
    def step(job):
        for _ in range(20):
            job.host(90)
            job.launch(MATMUL, 20, line=10)
            job.launch("CatArrayBatchedCopy", 70, line=11)

    text = " ".join(gputap("report", play(tmp_path / "a.json", step)).stdout.split())
    assert "Alone they save less, since another cause then becomes the limit." in text


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_wait_that_ends_the_last_step_keeps_its_cause(gputap, tmp_path, steps):
    loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"

    def step(job):
        job.launch(MATMUL, 1000)
        job.synchronize()
        job.within("user_annotation", loader, lambda: job.host(9000))

    report = gputap.json("report", play(tmp_path / "a.json", step, steps))
    assert shares(report["critical_path"])["input"] == pytest.approx(0.9, abs=0.01)
    assert report["findings"][0]["id"] == "input-bound"
    assert report["findings"][0]["expected_share"] == pytest.approx(0.9, abs=0.01)


def check_replay(gputap, path, lacks_dependencies):
    report = gputap.json("report", path)
    critical, replay = report["critical_path"], report["critical_path"]["replay"]
    if lacks_dependencies or not report["kernels"]:
        assert replay["withheld"], path
        assert all(finding["expected_share"] is None for finding in report["findings"])
        return
    assert replay["replayed_ns"] == pytest.approx(replay["measured_ns"], rel=0.03), path
    assert not replay["withheld"], path
    if len(report["processes"]) == 1:
        total = sum(part["step_ns"] for part in critical["parts"])
        assert total == pytest.approx(replay["replayed_mean_ns"], rel=0.001), path
        if replay["steps"] == report["steps"]["count"] > 0:
            assert replay["measured_ns"] == report["steps"]["on_gpu"]["median_ns"], path


def test_real_captures_are_reproduced_or_withheld(gputap):
    shared_gpu = ("shared-gpu", "leak", "generate-eager")
    lacking = (*shared_gpu, "after-torch-profiler", "graph-loop")  # launches; turns of a loop
    for path in DATA.rglob("*.gputap"):
        check_replay(gputap, path, path.stem in lacking)


def test_the_corpus_is_reproduced_or_withheld(gputap, corpus):
    for path in [*corpus.glob("kineto/*"), *corpus.glob("nsys/*"), *corpus.glob("xplane/*")]:
        # Its graphs have gaps of up to 63 ms in which no kernel is recorded.
        check_replay(gputap, path, path.name == "cuda-graphs-a100")


def test_the_late_rank_of_a_real_job_is_on_the_path(gputap):
    path = gputap.json("report", DATA / "cases" / "late-rank.gputap")["critical_path"]
    assert path["processes"][0]["rank"] == 1 and path["parts"][0]["part"] == "stall"
    assert path["parts"][0]["step_ns"] == pytest.approx(30e6, rel=0.03)


def test_expected_gains_are_near_those_of_the_fixed_twins(gputap):
    misses = {}
    for slow in DATA.glob("findings/*.slow.gputap"):
        name = slow.name.split(".")[0]
        before = gputap.json("report", slow)
        after = gputap.json("report", slow.with_name(f"{name}.fixed.gputap"))
        finding = next(finding for finding in before["findings"] if finding["id"] == name)
        if finding["expected_share"] is not None:
            real = 1 - after["steps"]["on_gpu"]["mean_ns"] / before["steps"]["on_gpu"]["mean_ns"]
            misses[name] = abs(finding["expected_share"] - real)
    assert len(misses) >= 19 and statistics.median(misses.values()) < 0.05
    assert max(misses.values()) <= 0.15, misses


@pytest.mark.parametrize("match", ["LlamaMLP", "mlp", "module:LlamaMLP (mlp)"])
def test_a_module_is_matched_with_its_children(gputap, match):
    capture = ROOT / "tests" / "data" / "llama" / "generate-static.gputap"
    (change,) = gputap.json("whatif", capture, "--faster", f"{match}=2x")["changes"]
    report = gputap.json("report", capture, "--steps", "1-")
    (module,) = [row for row in report["modules"] if row["name"] == "LlamaMLP (mlp)"]
    assert change["matched_as"] == "module"
    assert change["step_ns"] == pytest.approx(module["gpu_ns"] / report["steps"]["count"], rel=0.06)


def test_findings_are_ranked_by_expected_gain_and_summed_by_a_replay(gputap):
    report = gputap.json("report", DATA / "llama" / "batching-graphs.gputap")
    first = report["findings"][:3]
    gains = [row["expected_share"] or row["gain_share"] for row in first]
    assert gains == sorted(gains, reverse=True)
    cured = [row for row in first if row["expected_share"] is not None]
    together = report["findings_together"]
    assert together["ids"] == [row["id"] for row in cured]
    assert gains[0] < together["expected_share"] <= sum(row["gain_share"] for row in cured)


def test_only_a_job_that_waits_for_its_host_is_faster_untraced(gputap):
    def share(name):
        steps = gputap.json("report", DATA / name)["steps"]
        return steps["untraced_ns"] / steps["on_gpu"]["median_ns"]

    assert 0.8 < share("decode.gputap") < 0.92
    assert share("train.gputap") == pytest.approx(1, abs=0.01)
