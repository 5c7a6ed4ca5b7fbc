"""campaign.py PROGRAMS CORPUS SECONDS JOBS TARGET...: runs fuzzers that `run` has built.

libFuzzer's own limit is in wall time, which a busy machine would turn into less fuzzing. So each
is watched, and told to stop when it has had its CPU time.
"""

import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FINDINGS = Path(__file__).parent / "findings"
# With the core's many edges, the entropic schedule takes more time than the targets do.
OPTIONS = ["-max_len=4096", "-timeout=30", "-rss_limit_mb=2048", "-malloc_limit_mb=256",
           "-print_final_stats=1", "-print_funcs=0", "-entropic=0"]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def last_number(pattern: str, log: str) -> int:
    return int(([0] + re.findall(pattern, log))[-1])


def fuzz(programs: Path, corpus: Path, seconds: float, target: str) -> bool:
    """Prints a line about the run, and returns whether it used its time and found nothing."""
    inputs, log_path = corpus / target, corpus / f"{target}.log"
    inputs.mkdir(parents=True, exist_ok=True)
    given = [path for path in (programs / "seeds" / target, FINDINGS / target) if path.exists()]
    command = [programs / f"fuzz_{target}", *OPTIONS,
               f"-dict={programs}/seeds/{target}.dict", f"-artifact_prefix={inputs}-",
               inputs, *given]
    used = 0.0
    with log_path.open("w") as output, subprocess.Popen(command, stdout=output,
                                                        stderr=output) as fuzzer:
        while used < seconds and fuzzer.poll() is None:
            used = cpu_seconds(fuzzer.pid)
            time.sleep(0.2)
        fuzzer.send_signal(signal.SIGUSR1)  # it finishes its input, and exits with 0

    log = log_path.read_text(errors="replace")
    findings = re.findall(r"Test unit written to (\S+)", log)
    findings = [path for path in findings if "-slow-unit-" not in path]
    clean = fuzzer.returncode == 0 and used >= seconds and not findings
    runs = last_number(r"number_of_executed_units: (\d+)", log)
    edges = last_number(r" cov: (\d+)", log)
    verdict = f"FINDING {' '.join(findings)}" if findings else "FAILED"
    print(f"{target:<13}{used:5.0f} s CPU {runs:11,} runs {edges:6,} edges  "
          + ("no finding" if clean else f"{verdict} (see {log_path})"), flush=True)
    return clean


def main(programs: str, corpus: str, seconds: str, jobs: str, *targets: str) -> int:
    def run(target: str) -> bool:
        return fuzz(Path(programs), Path(corpus), float(seconds), target)

    with ThreadPoolExecutor(int(jobs)) as pool:
        return 0 if all(list(pool.map(run, targets))) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
