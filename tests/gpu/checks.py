"""The list of checks, and how they share the GPU."""

import os
import sys
import threading
from collections import namedtuple
from pathlib import Path

from harness import GPUTAP, ROOT, Job, built, gputap, workload

HERE = Path(__file__).resolve().parent
Check = namedtuple("Check", "part name function arguments")
CHECKS = []


def check(*cases):
    """Registers the function, once for each case or once with none."""

    def register(function):
        part = function.__module__.removeprefix("check_")
        for arguments in [(case,) for case in cases] or [()]:
            name = "-".join([function.__name__, *arguments])
            CHECKS.append(Check(part, name, function, arguments))
        return function

    return register


class Turn:
    """Every check begins beside the others. After alone(), it has the GPU to itself."""

    changed = threading.Condition()
    users = set()

    def __init__(self, output):
        self.output, self.is_alone = output, False
        self.users.add(self)

    def workload(self, name):
        """`train` takes so much memory that it must not wait beside another."""
        if name == "train":
            self.alone()
        return workload(name)

    def alone(self):
        if self.is_alone:
            return
        self.is_alone = True
        self.end()
        with self.changed:
            self.changed.wait_for(lambda: not self.users)
            self.users.add(self)

    def end(self):
        with self.changed:
            self.users.discard(self)
            self.changed.notify_all()

    def record(self, job, *options):
        """What `record` says of the process, with the file's kernel count.

        Counters take a second to start and serve one check at a time, so they must be asked for.
        """
        if "--trace" not in options:
            options = (*options, "--trace", "no-counters")
        result = gputap("record", "-f", "-p", job.pid, "-o", self.output, *options)
        return {**result["processes"][0], "kernels": result["files"][0]["kernel_count"]}

    def record_launched(self, command, steps, env=None):
        """From the job's start, through that many steps after it is ready."""
        options = ["-f", "-o", self.output, "--trace", "no-counters"]
        with Job(GPUTAP, "record", *options, "--", *command, env=env) as job:
            job.hear(240)
            self.alone()
            job.ask("steps", steps)

    def report(self, *options):
        return gputap("report", self.output, *options)


def captures(count):
    """How many to make. GPUTAP_MOST_CAPTURES makes a quick run."""
    return min(count, int(os.environ.get("GPUTAP_MOST_CAPTURES", count)))


def refusal(turn, job, *options, duration="100ms"):
    try:
        return turn.record(job, "-d", duration, *options)
    except RuntimeError as error:
        return str(error)


def control_file(job):
    """What the agent shares with the recorder."""
    files = Path(f"/proc/{job.pid}/fd").iterdir()
    return next(file for file in files if "gputap-control" in str(file.resolve())).open("r+b")


def native(name, *arguments, **options):
    source = next(p for p in (HERE / f"{name}.cu", ROOT / "bench" / f"{name}.cu") if p.exists())
    return Job(built(source), *arguments, **options)


def python(name, *arguments, **options):
    return Job(sys.executable, HERE / "jobs.py", name, *arguments, **options)


def line_of(marker, path=HERE / "jobs.py"):
    lines = path.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(marker))


def by(rows, key="name"):
    return {row[key]: row for row in rows}
