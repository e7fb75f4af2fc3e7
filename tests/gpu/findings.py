"""Records each job of examples/findings and its fixed twin on a real GPU, and checks the reports.

    python3 tests/gpu/findings.py OUT_FOLDER [FINDING...]

The planted cause must rank first, on its line, and be gone in the twin. The captures and the
measured step times are left in OUT_FOLDER/findings.tar.
"""

import json
import os
import select
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GPUTAP = os.environ.get("GPUTAP", ROOT / "dist" / "bin" / "gputap")
EXAMPLES = {
    path.stem.replace("_", "-"): path
    for path in sorted((ROOT / "examples" / "findings").glob("*.py"))
    if path.stem not in ("job", "models")
}
SLOW_SETTINGS = {"bad-setup": {"CUDA_LAUNCH_BLOCKING": "1"}}


class Job:
    """An example that leaves the GPU alone until it is told to run."""

    def __init__(self, path, settings):
        self.process = subprocess.Popen(
            [sys.executable, path, "--obey"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "OMP_NUM_THREADS": "1", **settings},
            text=True,
            start_new_session=True,
        )

    def answer(self, seconds):
        ready = select.select([self.process.stdout], [], [], seconds)[0]
        if not (line := ready and self.process.stdout.readline()):
            raise RuntimeError(f"the job gave no answer (exit status {self.process.poll()})")
        return line.strip()

    def ask(self, command):
        print(command, file=self.process.stdin, flush=True)
        return self.answer(15)

    def end(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # with its data loader's workers
            self.process.wait()


def gputap(*arguments):
    done = subprocess.run(
        [GPUTAP, *map(str, arguments)], capture_output=True, text=True, timeout=30
    )
    if done.returncode:
        raise RuntimeError(f"gputap {arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout


def record(job, twin, path):
    job.ask(f"run {twin}")
    gputap("record", "-p", job.process.pid, "-d", "1s", "-o", path)
    job.ask("stop")
    return json.loads(gputap("report", "--json", path))["findings"]


def faults(name, slow, fixed):
    lines = EXAMPLES[name].read_text().splitlines()
    planted = [n for n, line in enumerate(lines, 1) if line.endswith("# the cause")]
    if not slow or slow[0]["id"] != name:
        yield f"not first among {[finding['id'] for finding in slow]}"
    elif planted and (slow[0]["file"] != str(EXAMPLES[name]) or slow[0]["line"] not in planted):
        yield f"blames {slow[0]['file']}:{slow[0]['line']}, not line {planted}"
    if any(finding["id"] == name for finding in fixed):
        yield "still there in the twin"


def keep(paths, out):
    """Adds to the archive at once, so that a run that is cut short leaves what it has."""
    with tarfile.open(out / "findings.tar", "a") as archive:
        for path in paths:
            archive.add(path, f"findings/{path.name}")


def check(name, jobs, folder):
    seconds = {twin: float(job.ask(f"time {twin}")) for twin, job in jobs.items()}
    found = {
        twin: record(job, twin, folder / f"{name}.{twin}.gputap") for twin, job in jobs.items()
    }
    finding = next((f for f in found["slow"] if f["id"] == name), {})
    estimate, expected = finding.get("gain_share", 0), finding.get("expected_share")
    real = 1 - seconds["fixed"] / seconds["slow"]
    problems = list(faults(name, found["slow"], found["fixed"]))
    print(
        f"{name:20} {seconds['slow'] * 1e3:8.2f} {seconds['fixed'] * 1e3:9.2f}"
        f" {estimate:10.1%} {'none' if expected is None else f'{expected:.1%}':>9} {real:7.1%}"
        f"  {'; '.join(problems) or 'ok'}",
        flush=True,
    )
    return {"seconds": seconds, "estimated_gain": estimate, "real_gain": real, "faults": problems}


def main(out, names):
    out.mkdir(parents=True, exist_ok=True)
    (out / "findings.tar").unlink(missing_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    pairs, results = {}, {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        try:
            for name in names:
                slow = Job(EXAMPLES[name], SLOW_SETTINGS.get(name, {}))
                fixed = Job(EXAMPLES[name], {}) if name in SLOW_SETTINGS else slow
                pairs[name] = {"slow": slow, "fixed": fixed}

            def attempt(name, action):
                try:
                    action(name, pairs[name])
                except (RuntimeError, OSError, subprocess.TimeoutExpired) as error:
                    results[name] = {"faults": [str(error)]}
                    print(f"{name:20} {error}", flush=True)
                    for job in pairs[name].values():
                        job.end()

            def wait(_, jobs):
                for job in set(jobs.values()):
                    job.answer(120)

            def measure(name, jobs):
                results[name] = check(name, jobs, folder)

            for name in names:
                attempt(name, wait)
            print(f"{'finding':20}  slow ms  fixed ms      bound  expected    real")
            for name in names:
                if name not in results:
                    attempt(name, measure)
                result = folder / f"{name}.json"
                result.write_text(json.dumps(results[name]))
                keep(sorted(folder.glob(f"{name}.*")), out)
        finally:
            for jobs in pairs.values():
                for job in jobs.values():
                    job.end()
    return int(any(result["faults"] for result in results.values()))


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(EXAMPLES):
        sys.exit(f"{__doc__}\nFindings: {' '.join(EXAMPLES)}")
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:] or list(EXAMPLES)))
