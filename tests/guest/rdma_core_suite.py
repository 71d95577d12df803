# SPDX-License-Identifier: GPL-2.0
"""Run rdma-core's tests, judge them against pyverbs.expected or $EXPECTED, and print TAP.

Each test has a process of its own, so a crash or a hang costs only that test.
"""

import multiprocessing
import os
import random
import re
import signal
import sys
import unittest
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Iterator, NamedTuple

LIMIT = 240 if os.environ["KERNEL"] == "debug" else 120
LOCAL_COPY = Path("/sys/module/myna_nic/parameters/local_copy")
# This test polls once, without waiting. Later releases of rdma-core wait.
TRIES = {"test_cq.CQTest.test_resize_cq": 5}


class Outcome(NamedTuple):
    kind: str  # pass, skip or fail
    text: str = ""


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        if isinstance(member, unittest.TestSuite):
            yield from cases(member)
        else:
            yield member


def load_cases() -> dict[str, unittest.TestCase]:
    __import__("args_parser").parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(__import__("tests"))
    return {case.id().removeprefix("tests."): case for case in cases(suite)}


def load_expected() -> set[str]:
    name = os.environ.get("EXPECTED", "pyverbs.expected")
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}


def run_in_child(case: unittest.TestCase, parent: Connection) -> None:
    os.setpgid(0, 0)
    # Libraries print diagnostics that must not be read as TAP.
    log = os.open(Path(os.environ["OUT"], "pyverbs.log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    # Some tests draw sizes for which they fail on any adapter.
    random.seed(case.id())
    result = unittest.TestResult()
    case.run(result)
    if not result.wasSuccessful():
        parent.send(Outcome("fail", "".join(text for _, text in result.errors + result.failures)))
    elif result.skipped:
        parent.send(Outcome("skip", result.skipped[0][1]))
    else:
        parent.send(Outcome("pass"))


def run(case: unittest.TestCase) -> Outcome:
    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=run_in_child, args=(case, writer))
    child.start()
    assert child.pid
    writer.close()
    try:
        if reader.poll(LIMIT):
            outcome: Outcome = reader.recv()
        else:
            outcome = Outcome("fail", f"still running after {LIMIT} s")
    except EOFError:
        outcome = Outcome("fail", "the test's process died")
    os.killpg(child.pid, signal.SIGKILL)
    child.join()
    return outcome


def judge(name: str, case: unittest.TestCase, must_pass: bool) -> Outcome:
    for _ in range(TRIES.get(name, 1)):
        outcome = run(case)
        if outcome.kind != "fail":
            break
    if outcome.kind == "fail" and ", in create_counter\n" in outcome.text:
        outcome = Outcome("skip", "it uses flow counters, which are not advertised")
    # The test skips on EOPNOTSUPP, which is what later kernels answer.
    if (
        outcome.kind == "fail"
        and os.environ["KERNEL"] == "6.1"
        and not LOCAL_COPY.exists()
        and re.search(r"IBV_ACCESS_ON_DEMAND\)\n.*Errno: 22,", outcome.text, re.DOTALL)
    ):
        outcome = Outcome("skip", "it uses on-demand paging, which a card does not advertise")
    if must_pass and outcome.kind == "skip":
        return Outcome("fail", f"it should pass, but skipped: {outcome.text}")
    return outcome


class Tap:
    def __init__(self) -> None:
        self.count = 0
        self.failed = False

    def report(self, name: str, outcome: Outcome) -> None:
        self.count += 1
        lines = outcome.text.splitlines()
        if outcome.kind == "fail":
            self.failed = True
            print(f"not ok {self.count} - {name}", *lines[-12:], sep="\n#   ", flush=True)
        elif outcome.kind == "skip":
            print(f"ok {self.count} - {name} # SKIP", *lines[:1], flush=True)
        else:
            print(f"ok {self.count} - {name}", flush=True)


def main() -> int:
    known, expected, tap = load_cases(), load_expected(), Tap()
    for name in sorted(expected - known.keys()):
        tap.report(name, Outcome("fail", "rdma-core's suite has no such test"))

    names = list(known)
    for path in ["local_copy=1", "local_copy=0"] if LOCAL_COPY.exists() else ["on a card"]:
        if LOCAL_COPY.exists():
            LOCAL_COPY.write_text(path[-1])
        outcomes = {}
        for name in names:
            title = f"{name}, {path}"
            if re.search(os.environ["ONLY"], title):
                outcomes[name] = judge(name, known[name], name in expected)
                tap.report(title, outcomes[name])
        passed = [name for name in outcomes if outcomes[name].kind == "pass"]
        mlx5 = sum(name.startswith("test_mlx5") for name in passed)
        if outcomes:
            print(f"# {path}: {len(passed) - mlx5} generic and {mlx5} mlx5 tests pass")
        # What skipped once would skip again.
        names = [name for name in names if outcomes.get(name, Outcome("")).kind != "skip"]
    print(f"1..{tap.count}")
    return tap.failed


if __name__ == "__main__":
    sys.exit(main())
