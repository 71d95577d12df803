# SPDX-License-Identifier: GPL-2.0
"""A run: start the hosts, release the command, pass on its output, and judge how it ended.

The hosts and this program talk through files in a folder that all share; see guest-job.
"""
import os
import select
import shlex
import shutil
import signal
import socket
import sys
import tempfile
import termios
import time
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Callable

from . import LAB_FAILED, TIMED_OUT, TOP, Failure, say
from .host import Host, Machine
from .options import parse
from .supplies import PROGRESS_SECONDS, Supplies
from .switch import Switch

POLL_SECONDS = 0.02
START_SECONDS = 180  # for each host
START_ATTEMPTS = 3
PIECES_AT_ONCE = 256


class EmulatorFault(Failure):
    """QEMU 7.2 can run a stale copy of code that the kernel has patched."""


def write_job(path: Path, options: Namespace, supplies: Supplies) -> None:
    environment = options.set or [f"{name}={value}" for name, value in os.environ.items()]
    size = shutil.get_terminal_size()
    settings = {
        "top": TOP, "kernel": supplies.kernel, "modules": supplies.modules, "hosts": options.hosts,
        "device": options.device, "driver": options.driver or "", "folder": os.getcwd(),
        "card": "yes" * options.with_card, "setup": options.setup or "",
        "terminal": f"rows {size.lines} cols {size.columns}" * (options.action == "shell"),
        "one_stream": "yes" * os.path.sameopenfile(1, 2),
    }
    lines = [f"{name}={shlex.quote(str(value))}" for name, value in settings.items()]
    lines += [f"command=({shlex.join(options.command)})",
              f"environment=({shlex.join(environment)})", '. "$top/scripts/lab/guest-job"\n']
    path.write_bytes(os.fsencode("\n".join(lines)))


class Cluster:
    def __init__(self, stack: ExitStack, options: Namespace, supplies: Supplies) -> None:
        self.stack = stack
        self.options = options
        # A socket's path must be short, which $TMPDIR need not be.
        self.work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="myna-lab-",
                                                                         dir="/tmp")))
        self.share = self.work / "share"
        self.out = options.out or self.work / "out"
        self.hosts: list[Host] = []
        self.share.mkdir()
        self.out.mkdir(parents=True, exist_ok=True)
        write_job(self.share / "job", options, supplies)
        self.streams = {target: stack.enter_context(open(self.share / name, "w+b"))
                        for target, name in ((1, "stdout"), (2, "stderr"))}

        self.wired = options.device in ("module", "rxe")
        self.machine = Machine(options, supplies, 2 if options.cables else int(self.wired))
        self.switch = (Switch(stack, options, supplies, self.work, self.out)
                       if self.wired or options.with_card else None)
        self.cables = [socket.socketpair() for _ in range(2 * bool(options.cables))]

    def nics(self, number: int) -> list[socket.socket | str]:
        if self.switch and self.wired:
            return [self.switch.wire(number)]
        nics: list[socket.socket | str] = [ends[number - 1] for ends in self.cables]
        if self.options.cables in ("taps", "offloads"):
            header = "on" if self.options.cables == "offloads" else "off"
            nics[0] = f"ifname=tap{number - 1},vnet_hdr={header}"
        return nics

    def check(self, starting: bool) -> None:
        """Raise a Failure if a part of the lab has ended. A command may power other hosts off."""
        if self.switch:
            self.switch.check()
        for host in self.hosts:
            failed = self.share / f"failed.{host.number}"
            if starting and failed.exists():
                raise Failure(f"{host.name} could not be set up:\n" +
                              failed.read_text(errors="replace").strip())
            if host.process.poll() is None:
                continue
            if starting and "int3" in "".join(host.trouble()[:1]):
                raise EmulatorFault(f"QEMU keeps failing {host.name} with 'Oops: int3'")
            self.check_kernel(host)
            if host.process.returncode:
                raise Failure(f"{host.name}'s QEMU ended with status {host.process.returncode}: " +
                              host.errors.read_text(errors="replace").strip())
            if starting or host.number == 1:
                raise Failure(f"{host.name} went down before the command ended")

    def check_kernel(self, host: Host) -> None:
        if report := host.trouble():
            print(*report, sep="\n", file=sys.stderr)
            raise Failure(f"{host.name}'s kernel reported the fault above")

    def until(self, what: str, done: Callable[[], bool]) -> None:
        began = told = time.monotonic()
        while not done():
            self.check(starting=True)
            if time.monotonic() - began > START_SECONDS * self.options.hosts:
                raise Failure(f"{what} takes too long")
            if time.monotonic() - told > PROGRESS_SECONDS and not self.options.set:
                told = time.monotonic()
                say(f"{what} ({told - began:.0f} s)")
            time.sleep(POLL_SECONDS)

    def release(self, host: Host) -> None:
        """Have the host leave the point at which a boot is saved. Input before then is lost."""
        def running() -> bool:
            host.ask("cont")  # a saved boot arrives stopped
            host.type(f"\nstart {host.number}\n")
            return "guest running" in host.logged()

        self.until(f"starting {host.name}", running)
        if self.switch and self.options.with_card:
            host.plug_card(self.switch.ports[host.number - 1])

    def start(self) -> None:
        for number in range(1, self.options.hosts + 1):
            host = Host(self.stack, self.machine, number, self.work, self.out, self.nics(number))
            self.hosts.append(host)
            if host.saved and not host.resumed:
                self.until(f"booting {host.name}", lambda: "guest ready" in host.logged())
                host.save()
        for host in self.hosts:
            self.release(host)
        self.until("setting up the hosts",
                   lambda: len(list(self.share.glob("ready.*"))) == len(self.hosts))

    def pass_output(self) -> None:
        """A bounded amount, and without waiting, so that a slow reader holds up no time-out"""
        for target, stream in self.streams.items():
            for _ in range(PIECES_AT_ONCE):
                writable = select.select([], [target], [], POLL_SECONDS)[1]
                if not writable or not (piece := stream.read(select.PIPE_BUF)):
                    break
                os.write(target, piece)

    def drain_output(self) -> None:
        for target, stream in self.streams.items():
            with open(target, "wb", closefd=False) as ours:
                shutil.copyfileobj(stream, ours)

    def stop_hosts(self) -> None:
        for host in self.hosts:
            host.process.kill()
            host.process.wait()

    def serve_links(self) -> None:
        """myna-link asks by a file's name, and waits for the file to go."""
        for request in self.share.glob("link.*"):
            _, number, state, *_ = request.name.split(".")
            if self.switch:
                self.switch.set_link(int(number), state)
            request.unlink()

    def dump_tasks(self) -> None:
        """A break on the console is SysRq: show the CPUs, blocked tasks, then all tasks."""
        for key in "lwt":
            for host in self.hosts:
                host.type(f"\x01b{key}")
            time.sleep(1)

    def run(self) -> int:
        began = time.monotonic()
        status = self.share / "status"
        self.hosts[0].type("\ngo\n")
        try:
            while not (status.exists() and status.read_text().endswith("\n")):
                self.pass_output()
                self.serve_links()
                self.check(starting=False)
                if 0 < self.options.timeout < time.monotonic() - began:
                    self.dump_tasks()
                    raise Failure(f"the command timed out after {self.options.timeout:g} s; "
                                  "the kernel logs list each host's tasks", TIMED_OUT)
                time.sleep(POLL_SECONDS)
        finally:
            self.stop_hosts()
            self.drain_output()

        for host in self.hosts:
            self.check_kernel(host)
        if self.switch:
            self.switch.stop()
            if self.switch.process.returncode:
                self.switch.check()
        return int(status.read_text())

    def keep_logs(self, folder: Path) -> None:
        """A guest may have left a link to one of the user's files under a log's name."""
        self.stop_hosts()
        folder.mkdir(parents=True, exist_ok=True)
        for log in self.work.glob("*.log"):
            (folder / log.name).unlink(missing_ok=True)
            shutil.copy(log, folder)


def attempt(options: Namespace, supplies: Supplies, last: bool) -> int | None:
    """Returns the status, or None to be tried again."""
    with ExitStack() as stack:
        cluster = Cluster(stack, options, supplies)
        logs = options.logs
        try:
            cluster.start()
            return cluster.run()
        except Failure as failure:
            if isinstance(failure, EmulatorFault) and not last:
                say("QEMU failed a guest as it started, with 'Oops: int3'; starting again")
                return None
            say(str(failure))
            if any(host.logged() for host in cluster.hosts):
                logs = logs or options.out or Path(tempfile.mkdtemp(prefix="myna-lab-logs-"))
                say(f"the kernel logs are in {logs}")
            return failure.status
        finally:
            if logs:
                cluster.keep_logs(logs)
    return None


def keep_terminal(stack: ExitStack) -> None:
    """QEMU makes the terminal raw, and is then killed."""
    if not os.isatty(0):
        raise Failure('"shell" needs a terminal; use "run"')
    stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))


def main() -> int:
    options = parse(sys.argv[1:])
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        with ExitStack() as stack:
            if options.action == "shell":
                keep_terminal(stack)
            supplies = Supplies(options)
            for tries in range(1, START_ATTEMPTS + 1):
                status = attempt(options, supplies, tries == START_ATTEMPTS)
                if status is not None:
                    return status
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (Failure, OSError) as failure:
        say(str(failure))
    return LAB_FAILED
