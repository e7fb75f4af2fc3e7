"""From the host into real namespaces, with glibc 2.28 and nothing of ours inside."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from conftest import GPUTAP, ROOT
from jobs import by, record

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or subprocess.run(["unshare", "-Umpnf", "true"]).returncode != 0,
    reason="needs root and namespaces",
)

SYSROOT = Path(sys.prefix) / "x86_64-conda-linux-gnu" / "sysroot" / "lib64"
USER = 54321


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def contained(jobs, public_folder):
    root = public_folder / "root"
    for name in ("lib64", "proc", "tmp"):
        (root / name).mkdir(parents=True)
    for name in (
        "ld-linux-x86-64.so.2",
        "libc.so.6",
        "libm.so.6",
        "libdl.so.2",
        "libpthread.so.0",
        "librt.so.1",
    ):
        shutil.copy(SYSROOT / name, root / "lib64")
    for name in ("native_job", "libjob.so", "libcuda.so.1"):
        shutil.copy(jobs.standin / name, root / "lib64")
    enter = """
    mount --bind "$0" "$0" && mount -t proc proc "$0/proc" &&
    mount -t tmpfs -o noexec none "$0/tmp" && mount -o remount,bind,ro "$0" &&
    cd "$0" && pivot_root . tmp && exec /lib64/native_job launch graphs sleep
    """
    command = ["unshare", "-Urmpnif", "sh", "-c", enter, root]
    return jobs.start(
        command, 42, env={"LD_LIBRARY_PATH": ""}, user=USER, group=USER, extra_groups=[], cwd="/"
    )


def test_attach_across_every_namespace(gputap, jobs, contained):
    cupti = ["--cupti", jobs.standin / "cupti"]
    for _ in range(2):
        report = record(gputap, contained, *cupti, "--trace", "native")
        assert report["quality"]["release"] == "full" and report["lines"][0]["function"].startswith(
            "job_"
        )
    process = report["processes"][0]
    assert process["inner_pid"] == 1 and "bump(int*)" in by(report["kernels"])
    said = gputap("record", "-p", process["pid"], "-d", "100ms").stderr
    assert f"Process {process['pid']} (1 in its namespace)" in said


def test_only_the_owner_and_root_reach_the_agent(gputap, jobs, contained, public_folder):
    pid = record(gputap, contained, "--cupti", jobs.standin / "cupti")["processes"][0]["pid"]
    shutil.copytree(ROOT / "dist", public_folder / "dist", symlinks=True)
    command = [
        public_folder / "dist" / "bin" / "gputap",
        "record",
        "-p",
        str(pid),
        "-d",
        "100ms",
        "-o",
        "/dev/null",
    ]

    def as_user(user):
        return subprocess.run(
            command, user=user, group=user, extra_groups=[], cwd="/", capture_output=True, text=True
        )

    assert "no permission" in as_user(USER + 1).stderr
    assert "fully released" in as_user(USER).stderr


def test_the_inner_pid_is_accepted_with_its_container(gputap, jobs, contained):
    pid = record(gputap, contained, "--cupti", jobs.standin / "cupti")["processes"][0]["pid"]
    (process,) = gputap.json("record", "-p", f"{pid}:1", "-d", "100ms")["processes"]
    assert (process["pid"], process["inner_pid"], process["release"]) == (pid, 1, "full")
    for verb in ("record", "doctor", "kernel", "stop"):
        assert "has no process 999" in gputap(verb, "-p", f"{pid}:999", status=2).stderr
    ours = os.getpid()
    assert "is in no container" in gputap("record", "-p", f"{ours}:{ours}", status=2).stderr
    assert "there is no process" in gputap("record", "-p", f"{2**22 + 1}:1", status=2).stderr


def run_in_own_pid_namespace(gputap, jobs, script):
    """In the script, $0 is gputap and $1 a job."""
    enter = ["unshare", "-pf", "--mount-proc", "sh", "-c"]
    return subprocess.run(
        [*enter, script, GPUTAP, jobs.standin / "native_job"],
        cwd=gputap.folder,
        env={**gputap.env, **jobs.env},
        capture_output=True,
        text=True,
        timeout=60,
    )


def test_two_containers_with_the_same_inner_pid(gputap, jobs):
    """Outside them, pid 2 was mkfifo. Each container's first process is a shell."""
    script = """
    mkfifo in1 in2 out1 out2
    unshare -pf --mount-proc sh -c '"$0" launch; exit' "$1" <in1 >out1 &
    unshare -pf --mount-proc sh -c '"$0" launch; exit' "$1" <in2 >out2 &
    exec 3>in1 4>in2; read -r _ <out1; read -r _ <out2
    "$0" record -p 2 -d 100ms -o guess.gputap 2>refusal
    for pid in $(grep -o -e '-p [0-9]*' refusal | cut -c4-); do
      "$0" record -p "$(cut -d' ' -f4 /proc/$pid/stat):2" -d 100ms -o $pid.gputap
    done
    """
    said = run_in_own_pid_namespace(gputap, jobs, script).stderr
    recorded = re.findall(r"Process (\d+) \(2 in its namespace\): recorded and fully", said)
    assert len(set(recorded)) == 2, said
    assert "use -p {} or -p {}".format(*recorded) in (gputap.folder / "refusal").read_text()
    assert not (gputap.folder / "guess.gputap").exists()


def test_all_inside_a_pid_namespace_of_our_own(gputap, jobs):
    script = """
    for job in 1 2; do mkfifo in$job out$job; "$1" launch <in$job >out$job & done
    exec 3>in1 4>in2; read -r _ <out1; read -r _ <out2
    "$0" record --all -d 200ms -o all.gputap
    """
    done = run_in_own_pid_namespace(gputap, jobs, script)
    assert len(re.findall("fully released", done.stderr)) == 2, done.stderr
    assert len(gputap.json("report", "all.gputap")["gpus"]) == 2
