# SPDX-License-Identifier: GPL-2.0
"""The network: a myna-card server, which is the switch, and is the cards too if there are any."""
import os
import signal
import socket
import subprocess
import time
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from . import Failure, start
from .supplies import Supplies


class Switch:
    def __init__(self, stack: ExitStack, options: Namespace, supplies: Supplies, work: Path,
                 out: Path) -> None:
        self.ports = [work / f"port{n}" for n in range(1, options.hosts + 1)]
        self.control = work / "control"
        self.log = work / "switch.log"
        os.mkfifo(self.control)

        command = [supplies.card, "--control", self.control, *options.card_option]
        for name in "loss", "delay", "rate", "pcap":
            if getattr(options, name):
                command += [f"--{name}", getattr(options, name)]
        # myna_ib is tested on the card as it would drive a ConnectX.
        if options.device == "card" and options.driver == "myna":
            command += ["--no-vendor-commands"]
        for port in self.ports:
            command += [port] if options.with_card else ["--wire", port]

        with open(self.log, "wb") as log:
            self.process = start(stack, command, cwd=out, stdout=log, stderr=log)
        stack.callback(self.stop)
        while not self.ports[-1].exists():
            self.check()
            time.sleep(0.01)

    def check(self) -> None:
        if self.process.poll() is not None:
            raise Failure(f"the switch has ended with status {self.process.returncode}: " +
                          self.log.read_text(errors="replace").strip())

    def wire(self, number: int) -> socket.socket:
        end = socket.socket(socket.AF_UNIX)
        end.connect(str(self.ports[number - 1]))
        return end

    def set_link(self, number: int, state: str) -> None:
        with open(os.open(self.control, os.O_RDWR), "w") as control:
            print(state, self.ports[number - 1], file=control)

    def stop(self) -> None:
        """Let it finish its files."""
        self.process.send_signal(signal.SIGTERM)
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            pass  # start() has arranged to kill it
