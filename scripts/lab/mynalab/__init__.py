# SPDX-License-Identifier: GPL-2.0
"""What the parts of myna-lab share: paths, messages and child processes."""
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Sequence

TOP = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("MYNA_CACHE") or
             Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "myna")).absolute()

TIMED_OUT = 124
LAB_FAILED = 125

Process = subprocess.Popen[bytes]


class Failure(Exception):
    """The lab itself has failed, for the reason in the message."""

    def __init__(self, message: str, status: int = LAB_FAILED) -> None:
        super().__init__(message)
        self.status = status


def say(message: str) -> None:
    print(f"myna-lab: {message}", file=sys.stderr, flush=True)


def start(stack: ExitStack, command: Sequence[object], terminal: bool = False,
          **options: Any) -> Process:
    """Start a process that ends with `stack`, or with this one if that is killed.

    Unless it is to have the terminal, it gets a process group, and its children end too.
    """
    if not terminal:
        options.update(stdin=subprocess.DEVNULL, start_new_session=True)
    process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *map(str, command)], **options)

    def end() -> None:
        if process.poll() is None:
            (os.kill if terminal else os.killpg)(process.pid, signal.SIGKILL)
            process.wait()

    stack.callback(end)
    return process
