"""From the host into namespaces, old systems and seccomp filters. These need root."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from checks import check, refusal
from harness import BUILT, GPUTAP, ROOT, Job, built

LOOP = ROOT / "bench" / "loop.cu"
MEMFD_CREATE, PTRACE = 319, 101
USER = 54321


def as_user(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


def assert_recorded_inside(turn, job):
    job.hear()
    with job.running():
        outcomes = [turn.record(job, "-d", "200ms") for _ in range(3)]
    assert all(o["kernels"] and o["release"] == "full" for o in outcomes), outcomes
    assert outcomes[0]["inner_pid"] == 1, outcomes
    pid = outcomes[0]["pid"]
    with job.running():
        by_inner_pid = turn.record(SimpleNamespace(pid=f"{pid}:1"), "-d", "200ms")
    assert by_inner_pid["pid"] == pid and by_inner_pid["kernels"], by_inner_pid
    return pid


@check()
def in_namespaces(turn):
    enter = ["unshare", "-Urmpnif", "--mount-proc", "sh", "-c"]
    with Job(*enter, 'mount -t tmpfs -o noexec none /tmp && exec "$0"', built(LOOP)) as job:
        assert_recorded_inside(turn, job)


def make_old_root(root):
    shutil.copytree(BUILT / "old-lib64", root / "lib64")
    for name in ("dev", "proc", "sys", "tmp"):
        (root / name).mkdir()
    find = "import ctypes; ctypes.CDLL('libcuda.so.1'); print(open('/proc/self/maps').read())"
    mapped = subprocess.check_output([sys.executable, "-c", find], text=True).split()
    shutil.copy(next(word for word in mapped if "/libcuda.so" in word), root / "lib64/libcuda.so.1")
    cubin = ["nvcc", "-arch=native", "-cubin", LOOP, "-o", root / "loop.cubin"]
    subprocess.run(cubin, check=True, timeout=120)


@check()
def old_read_only_system_of_another_user(turn):
    """glibc 2.28, with no gputap or CUPTI inside. Of other users, only the owner may record it."""
    enter = """
    mount --bind "$0" "$0" && mount -t proc proc "$0/proc" &&
    mount --rbind /dev "$0/dev" && mount --rbind /sys "$0/sys" &&
    mount -t tmpfs -o noexec none "$0/tmp" && mount -o remount,bind,ro "$0" &&
    cd "$0" && pivot_root . tmp && exec /lib64/old_job /loop.cubin
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        make_old_root(folder / "root")
        shutil.copytree(Path(GPUTAP).parents[1], folder / "dist", symlinks=True)
        inside = ["unshare", "-Urmpnif", "sh", "-c", enter, folder / "root"]
        with Job(*as_user(USER), *inside, env={"LD_LIBRARY_PATH": ""}) as job:
            pid = assert_recorded_inside(turn, job)
            record = [folder / "dist/bin/gputap", "record", f"-p{pid}", "-d100ms", "-o/dev/null"]
            with job.running():
                stranger, owner = (
                    subprocess.run([*as_user(user), *record], capture_output=True, timeout=60)
                    for user in (USER + 1, USER)
                )
    assert b"no permission" in stranger.stderr, stranger
    assert b"fully released" in owner.stderr, owner


def filtered(number):
    return Job(sys.executable, ROOT / "tests" / "standin" / "forbid.py", number, built(LOOP))


@check()
def seccomp_forbids_the_agent(turn):
    with filtered(MEMFD_CREATE) as job:
        job.hear()
        with job.running():
            said = refusal(turn, job)
    assert "forbids memfd_create" in said, said


@check()
def seccomp_forbids_the_hold(turn):
    with filtered(PTRACE) as job:
        job.hear()
        with job.running():
            outcomes = [turn.record(job, "-d", "100ms") for _ in range(3)]
            notices = turn.report()["quality"]["notices"]
            said = refusal(turn, job, "--budget", "1%")
    assert "could not be released fully" in said, said
    assert all(o["kernels"] and o["release"] == "soft" for o in outcomes), outcomes
    assert "seccomp" in str(notices)
