"""The agent names the torch.nn.Module of each launch, with no hook set by the job."""

import pytest
from jobs import record
from test_python import PYTHONS, VERSIONS, folded_stacks

# What the agent relies on of torch.nn, for the Pythons that have no PyTorch here.
IMITATION = """
class Module:
    def __init__(self):
        self.training = True
        self._modules = {}
    def __setattr__(self, name, value):
        if isinstance(value, Module):
            self.__dict__["_modules"][name] = value
        else:
            object.__setattr__(self, name, value)
    def __getattr__(self, name):
        return self._modules[name]
    def children(self):
        return self._modules.values()
    def _wrapped_call_impl(self):
        return self.forward()
    __call__ = _wrapped_call_impl
"""

MODEL = """
class Linear(Module):
    def forward(self):
        launch(b"k", 1000, 1)
class Größe(Linear):
    pass
class Attention(Module):
    def __init__(self, attributes):
        super().__init__()
        for index in range(attributes):
            setattr(self, f"setting_{index}", index)
        self.q_proj, self.k_proj = Linear(), Größe()
    def forward(self):
        self.q_proj(), self.k_proj()
class Loop(Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Linear(), Linear()
    def forward(self):
        for child in self.children():
            child()
        for child in (self.first, self.second):
            child()
        [child() for child in (self.first, self.second)]
class Model(Module):
    def __init__(self):
        super().__init__()
        self.plain, self.crowded, self.loop = Attention(0), Attention(300), Loop()
    def forward(self):
        self.plain()
        self.crowded()
        self.loop()
model = Model()
ready()
while running():
    model()
    sync()
    time.sleep(0.001)  # or a busy machine may drop records
"""


@pytest.mark.parametrize("version", [*VERSIONS, "torch-2.1", "torch-2.10"])
def test_stacks_name_each_module_and_its_attribute(gputap, jobs, version):
    python = PYTHONS / version / "bin" / "python"
    if not python.exists():
        pytest.skip("`make test` installs the other Pythons")
    base = "from torch.nn import Module" if version.startswith("torch") else IMITATION
    record(gputap, jobs.python(base + MODEL, python))
    prefix = "nn.Module: "
    found = {
        " > ".join(frame[len(prefix) :] for frame in line.split(";") if frame.startswith(prefix))
        for line in folded_stacks(gputap)
    }
    assert found == {
        "Model > Attention (plain) > Linear (q_proj)",
        "Model > Attention (plain) > Größe (k_proj)",
        "Model > Attention (crowded) > Linear (q_proj)",
        "Model > Attention (crowded) > Größe (k_proj)",
        "Model > Loop (loop) > Linear",
    }
