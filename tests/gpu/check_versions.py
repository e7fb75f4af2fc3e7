"""C++ jobs with each CUPTI: those under $GPUTAP_CUPTIS, in Nsight Compute, and the toolkit's."""

import os
from pathlib import Path

from checks import check, native, refusal

FOUND = [
    *Path(os.environ.get("GPUTAP_CUPTIS", "/nonexistent")).glob("libcupti.so.*"),
    *Path("/opt/nvidia").glob("nsight-compute/*/host/target-linux-x64/libcupti.so.1[23].*"),
]
LIBRARIES = {path.name.removeprefix("libcupti.so."): path for path in FOUND}


@check(*LIBRARIES)
def cupti(turn, version):
    outcomes = {}
    for name, *arguments in (["loop"], ["replay", 3]):
        with native(name, *arguments) as job:
            job.hear()
            with job.running():
                found = [
                    turn.record(job, "-d", "200ms", "--cupti", LIBRARIES[version])
                    for _ in range(10)
                ]
        assert all(outcome["kernels"] and not outcome["dropped"] for outcome in found), found
        outcomes[name] = {outcome["release"] for outcome in found}
    release = turn.report()["processes"][0]["properties"]["cupti.version"]
    too_old = release in {"12.1", "12.2", "12.3", "12.4"}
    assert outcomes == {"loop": {"full"}, "replay": {"soft" if too_old else "full"}}, outcomes
    return f"CUPTI {release}: {outcomes}"


def budget_refuses_an_old_cupti(turn):
    with native("loop") as job:
        job.hear()
        with job.running():
            said = refusal(turn, job, "--budget", "1%", "--cupti", LIBRARIES["12.1"])
    assert "could not be released fully" in said and "too old" in said, said


if "12.1" in LIBRARIES:
    check()(budget_refuses_an_old_cupti)
