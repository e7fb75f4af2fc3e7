"""Reports on small captures from an H100 and an H200, which are kept in tests/data.

They are the samples of the formats that were released, so they are never written anew.
"""

from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "data"


def place(row):
    return Path(row["file"]).name, row["line"]


def test_a_healthy_job_gets_only_minor_findings(gputap):
    report = gputap.json("report", DATA / "graph.gputap")
    assert report["steps"]["count"] == 3
    assert all(finding["minor"] for finding in report["findings"])
    assert "Nothing large was found" in gputap("report", DATA / "graph.gputap").stdout


def test_unaligned_products_are_named_without_shapes(gputap):
    first = gputap.json("report", DATA / "train.gputap")["findings"][0]
    assert first["id"] == "unaligned-matmul"
    assert first["library_line"]["function"] == "GPT2LMHeadModel.forward"


def test_training_is_tied_to_lines_with_its_backward_pass(gputap):
    report = gputap.json("report", DATA / "train.gputap")
    assert "optimizer" in report["steps"]["source"]
    assert report["quality"]["gpu_time_with_line"] >= 0.99
    head = report["lines"][0]["library_lines"][0]
    assert head["function"] == "GPT2LMHeadModel.forward"
    assert head["count"] == 5 * 3  # in each of five steps, one product forward and two backward


def test_eager_decoding_is_launch_bound(gputap):
    assert gputap.json("report", DATA / "decode.gputap")["findings"][0]["id"] == "launch-bound"


def test_a_gpu_that_other_jobs_used_meanwhile(gputap):
    assert gputap.json("report", DATA / "shared-gpu.gputap")["findings"][0]["id"] == "shared-gpu"


def test_a_stall_is_named_and_not_the_servers_empty_queue(gputap):
    (incident,) = gputap.json("report", DATA / "server-stall.gputap")["incidents"]
    assert (place(incident), incident["system_call"]) == (("jobs.py", 122), "clock_nanosleep")


def test_a_kernel_that_spins_is_named(gputap):
    report = gputap.json("report", DATA / "spin.gputap")
    assert place(report["incidents"][0]["longest_work"]) == ("jobs.py", 83)
    first = report["findings"][0]
    assert (first["id"], place(first)) == ("step-outlier", ("jobs.py", 83))
    # The dump ends with launches whose kernels came too late for it. That is not idle time.
    assert report["gpus"][0]["split"]["idle"]["launch_ns"] < 5_000_000
    assert (
        "spin_kernel"
        in gputap.json("diff", "--slow-steps", DATA / "spin.gputap")["kernels"][0]["name"]
    )


def test_a_hang_is_named(gputap):
    (incident,) = gputap.json("report", DATA / "hang.gputap")["incidents"]
    (launch,) = incident["unfinished"]
    assert "spin_kernel" in launch["name"] and place(launch) == ("jobs.py", 83)
    assert place(incident["threads"][0]["stack"][0]) == ("jobs.py", 86)


def test_two_runs_of_one_job_show_no_change(gputap):
    diff = gputap.json("diff", DATA / "train.gputap", DATA / "train-again.gputap")
    assert (diff["unit"], diff["verdict"]) == ("step", "unchanged")


def test_each_replayed_kernel_gets_its_verdict(gputap):
    profiles = gputap.json("report", DATA / "planted-replay.gputap")["profiles"]
    assert {row["short_name"]: row["verdicts"][0]["id"] for row in profiles} == {
        "bank_conflicts": "bank-conflicts",
        "uncoalesced": "uncoalesced",
        "divergent": "divergence",
        "low_occupancy": "low-occupancy",
        "half_without_tensor_cores": "fp16-without-tensor-cores",
        "saturated_dram": "dram-bound",
    }


def test_instruction_samples_name_the_planted_line(gputap):
    (profile,) = gputap.json("report", DATA / "planted-source.gputap")["profiles"]
    line = profile["lines"][0]
    assert (profile["samples"], line["samples"]) == (1_013_914, 899_306)
    assert place(line) == ("planted.cu", 25) and "// planted" in line["source"]
    assert profile["instructions"][0]["sass"] == "FADD R7, R4, R4"


def test_sampled_counters_tell_kernels_apart(gputap):
    report = gputap.json("report", DATA / "planted-counters.gputap")
    assert report["quality"]["complete"] and report["gpus"][0]["kernel_count"] == 1410
    found = {row["short_name"]: row["counters"] for row in report["kernels"]}
    assert found["uncoalesced"]["dram_active"] > 0.8 and found["divergent"]["dram_active"] < 0.01
    assert report["findings"][0]["id"] == "low-occupancy"
    assert found["low_occupancy"]["sm_occupancy"] < 1 / 16 < found["divergent"]["sm_occupancy"]


# The lines that were marked "the cause" when the examples were recorded.
PLANTED = {
    "allocator-churn": [11, 15],
    "bad-setup": [None],
    "exposed-copy": [15],
    "false-busy": [13],
    "host-stall": [10],
    "input-bound": [26],
    "launch-bound": [12],
    "pageable-copy": [13],
    "step-outlier": [17],
    "sync-stall": [26],
    "tensor-cores-unused": [13],
}


@pytest.mark.parametrize("name", PLANTED)
def test_the_planted_cause_ranks_first_and_is_gone_in_the_twin(gputap, name):
    slow, fixed = (DATA / "findings" / f"{name}.{twin}.gputap" for twin in ("slow", "fixed"))
    first = gputap.json("report", slow)["findings"][0]
    assert first["id"] == name and first["line"] in PLANTED[name]
    assert name not in [finding["id"] for finding in gputap.json("report", fixed)["findings"]]
    diff = gputap.json("diff", slow, fixed, "--fail-above", "5%")
    assert diff["verdict"] == "faster"
    assert name in [finding["id"] for finding in diff["findings"]["went"]]
    assert -diff["times"][1]["change"] <= first["gain_share"] + 0.01  # the gain is an upper bound
    gputap("diff", fixed, slow, "--fail-above", "5%", status=3)


# Real models, cut to a few steps. The lines are those marked "the cause", or that run the model.
PLANTED_IN_MODELS = {
    "anomaly-detection": 14,
    "data-movement": 19,
    "inefficient-kernel": 17,
    "large-temporaries": 16,
    "layout-conversions": 16,
    "multi-pass-optimizer": 14,
    "recomputation": 14,
    "unaligned-matmul": 12,
    "unfused-attention": 12,
    "unfused-elementwise": 12,
    "unfused-optimizer": 14,
    "wide-types": 13,
}


@pytest.mark.parametrize("name", PLANTED_IN_MODELS)
def test_the_fault_of_a_real_model_ranks_first_and_is_gone_in_the_twin(gputap, name):
    slow, fixed = (DATA / "findings" / f"{name}.{twin}.gputap" for twin in ("slow", "fixed"))
    report = gputap.json("report", slow)
    first = report["findings"][0]
    assert (first["id"], first["line"]) == (name, PLANTED_IN_MODELS[name])
    assert report["efficiency"]["covered"] > 0.9
    assert name not in [finding["id"] for finding in gputap.json("report", fixed)["findings"]]
    assert gputap.json("diff", slow, fixed)["verdict"] == "faster"


def test_launches_between_backward_nodes_stay_in_the_backward_pass_of_a_part(gputap):
    part = DATA / "findings" / "anomaly-detection.slow.gputap"
    first = gputap.json("report", part)["findings"][0]
    assert "checked 760 gradients for NaNs" in first["evidence"]


def test_a_slow_step_at_the_edge_of_a_choice_is_not_put_down_to_the_recorder(gputap):
    capture = DATA / "llama" / "generate-static-launched.gputap"
    findings = gputap.json("report", capture, "--steps", "2-3")["findings"]
    assert [finding["id"] for finding in findings] == ["step-outlier", "launch-bound"]


def test_diff_names_the_kind_and_the_operator_that_changed(gputap):
    twins = (DATA / "findings" / f"unaligned-matmul.{twin}.gputap" for twin in ("slow", "fixed"))
    diff = gputap.json("diff", *twins)
    assert diff["kinds"][0]["name"] == "matmul"
    assert "50257" in diff["operators"][0]["name"] and "50304" in diff["operators"][0]["name"]
    (mfu,) = [row for row in diff["efficiency"] if row["name"] == "MFU"]
    assert mfu["significant"] and mfu["b"] > 1.5 * mfu["a"]


def test_a_given_peak_replaces_the_published_one(gputap):
    capture = DATA / "findings" / "unaligned-matmul.fixed.gputap"
    usual = gputap.json("report", capture)["efficiency"]
    assert usual["mfu"] == pytest.approx(usual["flops_per_second"] / 989e12, rel=0.01)
    given = gputap.json("report", capture, "--peak", "bf16=500,memory=2000")["efficiency"]
    assert given["mfu"] == pytest.approx(usual["flops_per_second"] / 500e12, rel=0.01)
    assert "bf16=989" in gputap("report", capture, "--peak", "bf16", status=2).stderr


def test_a_kernel_is_not_blamed_for_the_turns_of_other_processes(gputap):
    """Five jobs shared the GPU, and a softmax seemed to run at a tenth of its roof."""
    found = [row["id"] for row in gputap.json("report", DATA / "llama" / "leak.gputap")["findings"]]
    assert "shared-gpu" in found and "inefficient-kernel" not in found


def test_a_shared_gpu_comes_before_the_kernels_that_it_slows(gputap):
    findings = gputap.json("report", DATA / "llama" / "leak.gputap")["findings"]
    assert [finding["id"] for finding in findings[:2]] == ["shared-gpu", "unfused-elementwise"]


def test_a_public_trace_of_a_warm_up_and_one_pass(gputap, corpus):
    trace = corpus / "kineto" / "alexnet-cuda-sync-a100" / "trace.json.gz"
    first, *others = gputap.json("report", trace)["findings"]
    assert first["id"] == "start-up" and all(finding["minor"] for finding in others)
