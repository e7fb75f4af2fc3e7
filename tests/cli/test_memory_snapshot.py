"""Snapshots here are pickled by Python itself, in the layout that PyTorch documents."""

import os
import pickle
import random
from collections import Counter

import pytest
from conftest import ROOT
from memory_traces import MB, leaking
from sample_traces import HOSTILE, rows, write_ranks

NATIVE = {"filename": "??", "line": 0, "name": "torch::unwind::unwind()"}


def frames(line, name="step"):
    return [NATIVE, {"filename": "/app/job.py", "line": line, "name": name}]


def segment(address, size, stack):
    used = dict(size=size + 512, requested_size=size, state="active_allocated", frames=stack)
    blocks = [dict(size=1024, requested_size=7, state="inactive", frames=[]), used]
    return dict(device=0, address=address - 1024, total_size=size + 1536, blocks=blocks)


def snapshot(segments=(), history=()):
    return {"segments": list(segments), "device_traces": [list(history)], "settings": (1.5, None)}


def save(path, value, protocol=4):
    path.write_bytes(value if isinstance(value, bytes) else pickle.dumps(value, protocol))
    return path


def held_by_line(gputap, path):
    held = Counter()
    for row in gputap.json("report", path)["memory"]["at_peak"]:
        held[row["line"]] += row["bytes"]
    return held


@pytest.mark.parametrize("seed", range(24))
def test_any_history_gives_the_peak_of_a_plain_replay(gputap, tmp_path, seed):
    """The history's start is cut off, as PyTorch does beyond max_entries."""
    chance = random.Random(seed)
    stacks = [frames(line) for line in range(20)]
    alive, history, states = {}, [], [{}]
    for i in range(300):
        address = (0x7F00 << 32) + (chance.randrange(40) << 34)
        if address in alive:
            action, (size, line, _) = "free_requested", alive.pop(address)
        else:
            action, size, line = "alloc", chance.randrange(1, 2 << chance.randrange(33)), i % 19 + 1
            alive[address] = (size, line, i)
        time = {"time_us": 1_700_000_000_000_000 + i // 3} if seed % 3 else {}
        history.append(dict(action=action, addr=address, size=size, frames=stacks[line], **time))
        states.append(dict(alive))
    cut = chance.randrange(250)
    segments = [segment(address, size, stacks[line]) for address, (size, line, _) in alive.items()]
    path = save(tmp_path / "s", snapshot(segments, history[cut:]), protocol=2 + seed % 4)

    expected = Counter()
    peak = max(states[cut:], key=lambda state: sum(block[0] for block in state.values()))
    for block in peak.values():
        size, line, made = block
        expected[line if made >= cut or block in alive.values() else None] += size
    assert held_by_line(gputap, path) == expected
    gputap("export", path, "-o", "again.pickle")
    assert held_by_line(gputap, "again.pickle") == expected


def test_roles_reserves_and_a_failed_request(gputap, tmp_path):
    def torch(file, name):
        return [{"filename": f"/v/site-packages/torch/{file}", "line": 1, "name": name}, *frames(2)]

    segments = [
        segment(1 << 32, 100 * MB, torch("nn/modules/module.py", "_apply")),
        segment(2 << 32, 200 * MB, torch("optim/adam.py", "_init_group")),
    ]
    history = [
        dict(action="segment_alloc", addr=3 << 32, size=60 * MB),
        dict(action="alloc", addr=3 << 32, size=50 * MB, frames=frames(3, HOSTILE)),
        dict(action="oom", size=90_000 * MB, device_free=0),
        dict(action="free_requested", addr=3 << 32, size=50 * MB),
        dict(action="free_completed", addr=3 << 32, size=50 * MB),
        dict(action="segment_free", addr=3 << 32, size=60 * MB),
    ]
    path = save(tmp_path / "s.pickle", snapshot(segments, history))
    memory = gputap.json("report", path)["memory"]
    assert [(row["role"], row["function"]) for row in memory["at_peak"]] == [
        ("optimizer_state", "step"),
        ("parameters", "step"),
        ("temporaries", HOSTILE),
    ]
    assert memory["peak"]["reserved_bytes"] == 360 * MB + 2 * 1536
    (failure,) = memory["out_of_memory"]
    assert (failure["requested_bytes"], failure["allocated_bytes"]) == (90_000 * MB, 350 * MB)
    text = gputap("report", path).stdout
    assert "90.0 GB asked for, with 350 MB allocated" in text and "\x1b" not in text

    without = save(tmp_path / "end.pickle", snapshot(segments))
    assert "no history" in gputap("report", without).stdout
    gputap("diff", without, path, "--fail-above-memory", "10%", status=3)
    assert "no GPU work" in gputap("diff", without, path, "--fail-above", "10%", status=1).stderr


def test_python_reads_what_gputap_writes(gputap, tmp_path):
    gputap("export", leaking().write(tmp_path / "t.json"), "-o", "s.pickle")
    written = pickle.loads((tmp_path / "s.pickle").read_bytes())
    assert sum(one["total_size"] for one in written["segments"]) == 1120 * MB
    (history,) = written["device_traces"]
    actions = Counter(entry["action"] for entry in history)
    assert actions == {"alloc": 24, "free_requested": 12, "free_completed": 12}
    assert history[1]["frames"] == [{"filename": "train.py", "line": 7, "name": "f7"}]
    ranks = write_ranks(tmp_path / "ranks")
    assert "--rank" in gputap("export", ranks, "-o", "r.pickle", status=1).stderr
    gputap("export", ranks, "-o", "r.pickle", "--rank", 1)


def test_a_recording_keeps_its_peak_as_a_snapshot(gputap):
    path = ROOT / "tests" / "data" / "shared-gpu.gputap"
    gputap("export", path, "-o", "s.pickle")
    sql = "SELECT address, bytes, line FROM memory_at_peak ORDER BY address"
    assert rows(gputap, "s.pickle", sql) == rows(gputap, path, sql)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


def one_list_many_times():
    return snapshot([segment(4096, 1, []) | {"blocks": [{"size": 1}] * 5000}] * 5000)


def holds_itself():
    value = snapshot()
    value["segments"].append(value["segments"])
    return value


START = b"\x80\x04}\x8c\x08segments"
BAD = {
    "code": (snapshot([MakesAFolder()]), "never runs a pickle"),
    "cut off": (pickle.dumps(snapshot())[:-9], "cut off"),
    "long text": (START + b"X\xff\xff\xff\xffabc", "cut off"),
    "far memo": (START + b"r\xff\xff\xff\x7f.", "damaged at byte 13"),
    "no mark": (START + b"u.", "damaged"),
    "deep": (START + b"]" + b"\x85" * 1_000_000 + b"s\x8c\rdevice_traces]s.", "valid 'device'"),
    "repeats": (one_list_many_times(), "over 5,000,000 blocks and events"),
    "cycle": (holds_itself(), "valid 'device'"),
    "negative": (snapshot([], [dict(action="alloc", addr=1, size=-1)]), "valid 'size'"),
    "huge": (snapshot([], [dict(action="alloc", addr=1, size=10**40)]), "valid 'size'"),
    "no list": ({"segments": 1, "device_traces": []}, "where a list"),
    "other": ({"weights": [1.0]}, "not a PyTorch memory snapshot"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_snapshot_is_refused(gputap, tmp_path, name):
    value, words = BAD[name]
    assert words in gputap("report", save(tmp_path / "s", value), status=1).stderr
    assert not (tmp_path / "made").exists()


def test_damage_anywhere_gives_a_report_or_a_refusal(gputap, tmp_path):
    history = [dict(action="alloc", addr=4096, size=9, frames=frames(1), time_us=5)]
    whole = pickle.dumps(snapshot([segment(4096, 9, frames(1))], history))
    chance, statuses = random.Random(0), set()
    for _ in range(100):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        statuses.add(gputap("report", save(tmp_path / "s", bytes(damaged)), status=None).returncode)
    assert statuses == {0, 1}
