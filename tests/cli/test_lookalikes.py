"""Jobs that resemble a fault, and do not have it."""

import json
import random
from contextlib import contextmanager

import pytest
from conftest import ROOT
from jobs import by
from sample_traces import H100, kernel, span

DATA = ROOT / "tests" / "data"
TRANSFORMERS = "/env/site-packages/transformers/"


class Trace:
    """Writes a PyTorch trace as a job would run. Times are in microseconds."""

    def __init__(self):
        self.events, self.now, self.gpu_free = [], 1000, 0

    @contextmanager
    def inside(self, name, category="python_function"):
        start = self.now
        self.now += 1
        yield
        self.now += 1
        self.events.append(span(category, name, start, self.now - start))
        self.now += 1

    def call(self, name, length):
        correlation = len(self.events) + 1
        self.events.append(span("cuda_runtime", name, self.now, length, correlation=correlation))
        self.now += length + 1
        return correlation

    def launch(self, name, length):
        correlation = self.call("cudaLaunchKernel", 5)
        start = max(self.now + 2, self.gpu_free + 1)
        self.gpu_free = start + length
        self.events.append(kernel(name, start, length, correlation))

    def wait(self):
        self.call("cudaStreamSynchronize", max(2, self.gpu_free - self.now + 3))

    def fail_to_allocate(self):
        request = {"Device Type": 1, "Device Id": 0, "Bytes": 1 << 30}
        self.events.append(
            dict(ph="i", name="[OutOfMemory]", pid=40, tid=40, ts=self.now, args=request)
        )
        self.now += 1

    def report(self, gputap, folder):
        whole = {"schemaVersion": 1, "deviceProperties": [H100], "traceEvents": self.events}
        (folder / "trace.json").write_text(json.dumps(whole))
        return gputap.json("report", folder / "trace.json")


def test_a_stall_beside_a_new_kernel_is_no_start_up(gputap, tmp_path):
    trace, choose = Trace(), random.Random(2).choice
    for index in range(3000):
        if index == 1500:
            trace.wait()
            trace.now += 5_000_000
            trace.launch("cast", 50)
        trace.launch("kernel_" + choose("abcdefgh"), 200)
    findings = by(trace.report(gputap, tmp_path)["findings"], "id")
    assert findings and "start-up" not in findings


def test_a_model_inside_a_logits_processor_begins_no_step(gputap, tmp_path):
    trace = Trace()

    def run_model():
        with trace.inside(TRANSFORMERS + "models/llama/modeling_llama.py(400): forward"):
            for name in ["gemm", "softmax"] * 6:
                trace.launch(name, 50)

    with trace.inside(TRANSFORMERS + "generation/utils.py(3000): _sample"):
        for _ in range(20):
            run_model()
            trace.launch("copy", 3)
            with trace.inside(TRANSFORMERS + "generation/logits_process.py(100): __call__"):
                run_model()
            trace.launch("argmax", 5)
            trace.wait()
    assert 18 <= trace.report(gputap, tmp_path)["steps"]["count"] <= 20


def test_a_function_that_frees_and_allocates_is_no_retry(gputap, tmp_path):
    trace = Trace()
    for step in range(20):
        with trace.inside(f"ProfilerStep#{step}", "user_annotation"):
            with trace.inside("aten::mm", "cpu_op"):
                trace.launch("gemm", 1000)
            trace.wait()
            with trace.inside("run.py(20): resize_workspace"):
                trace.call("cudaFree", 2000)
                trace.call("cudaMalloc", 2000)
    assert trace.report(gputap, tmp_path)["findings"][0]["id"] == "allocator-churn"


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_convolution_that_does_without_a_workspace_has_not_failed(gputap, tmp_path, goes_on):
    trace = Trace()
    with trace.inside("aten::cudnn_convolution", "cpu_op"):
        trace.fail_to_allocate()
        if goes_on:
            trace.launch("convolve", 1000)
    trace.launch("next", 1000)
    assert len(trace.report(gputap, tmp_path)["memory"]["out_of_memory"]) == (0 if goes_on else 1)


def test_compiling_is_no_graph_break(gputap):
    gputap("export", DATA / "compiled" / "recompiling.gputap", "-o", "out.json")
    assert "graph-breaks" not in by(gputap.json("report", "out.json")["findings"], "id")


@pytest.mark.parametrize("name", ["out.json", "out.sqlite"])
def test_the_loop_of_an_exported_graph_is_not_idle(gputap, name):
    gputap("export", DATA / "graph-loop.gputap", "-o", name)
    split = gputap.json("report", name)["gpus"][0]["split"]
    assert split["compute_ns"] > 0.9 * split["total_ns"]


@pytest.mark.parametrize("name", ["out.json", "out.sqlite"])
def test_an_exported_graph_keeps_its_lines(gputap, name):
    capture = DATA / "llama" / "generate-static-launched.gputap"
    gputap("export", capture, "-o", name)
    before, after = (gputap.json("report", file)["graphs"][0] for file in (capture, name))
    assert after["captured_ns"] == before["captured_ns"] > 0


def test_waiting_for_requests_is_no_host_code(gputap):
    path = gputap.json("whatif", DATA / "llama" / "batching-graphs.gputap")["path_before"]
    assert by(path["parts"], "part")["requests"]["share"] > 0.1
