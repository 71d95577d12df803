# SPDX-License-Identifier: GPL-2.0
"""One guest: QEMU's command line, its console and monitor, and its saved boot."""
import hashlib
import json
import os
import re
import shlex
import socket
import subprocess
from argparse import Namespace
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from . import Failure, start
from .supplies import Supplies, use

MONITOR_SECONDS = 180

# What a healthy kernel never logs. The DMA checks' add_dma_entry() warns under any RDMA driver
# when two user buffers share a page, since ib_core maps the whole page for each.
TROUBLE = re.compile(
    r"BUG[: ]|WARNING:(?!.* add_dma_entry\+)|Oops|Kernel panic|KASAN:|UBSAN:"
    r"|general protection fault[,:]"
    r"|(soft|hard) (lockup|LOCKUP)|detected (expedited )?stall|blocked for more than"
    r"|INFO: (trying to register|possible)|waiting for .* to become free"
    r"|new suspected memory leaks|list_(add|del) corruption|DMAR: .*[Ff]ault")

# An emulator keys its translations by address, hence norandmaps: with it, each
# program is translated once and not at every start.
PARAMETERS = ("console=ttyS0 loglevel=5 panic=-1 oops=panic sysrq_always_enabled nokaslr "
              "norandmaps mitigations=off tsc=reliable no_timer_check cryptomgr.notests audit=0 "
              "net.ifnames=0")


def escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


class Machine:
    """All that the guests of a run have in common, and that a saved boot depends on."""

    def __init__(self, options: Namespace, supplies: Supplies, nics: int) -> None:
        cpuinfo = Path("/proc/cpuinfo").read_text()
        parameters = [PARAMETERS, *options.append]
        # An emulated guest has the host's TSC, whose rate is half the BogoMIPS. A guest that
        # measures the rate on a busy host can be out tenfold, and a saved boot would keep that.
        for bogomips in re.findall(r"^bogomips\s*: (\d+)", cpuinfo, re.MULTILINE)[:1]:
            parameters.append(f"tsc_early_khz={int(bogomips) // 2}000")
        if options.kernel == "debug" and "kmemleak=" not in " ".join(options.append):
            parameters.append("kmemleak=off")
        if options.kernel == "debug":
            parameters.append("lockdep.lock_stat=0")
        if options.iommu:
            parameters.append("intel_iommu=on iommu.strict=1")

        self.command = [
            supplies.qemu, "-machine", "q35,sata=off,smbus=off", "-smp", str(options.cpus),
            "-m", str(options.memory), "-nodefaults", "-no-user-config", "-display", "none",
            "-no-reboot", "-kernel", f"{supplies.image}/kernel", "-append",
            " ".join(parameters) + " i8042.nokbd i8042.noaux"]
        kvm = bool(re.search(r"\b(vmx|svm)\b", cpuinfo)) and self.kvm_works()
        self.command += ["-accel", "kvm" if kvm else "tcg,thread=multi",
                         "-cpu", options.cpu or ("host" if kvm else options.emulated_cpu),
                         "-initrd", f"{supplies.image}/initrd",
                         # This has each copy of a saved boot reseed its random numbers.
                         "-device", "vmgenid"]
        if options.with_card:
            self.add_card_port(options)
        for nic in range(nics):
            self.command += ["-device", f"virtio-net-pci,netdev=net{nic},romfile="]
        self.terminal = options.action == "shell"
        self.saved = None if kvm else supplies.image / f"saved-{self.digest()}"

    def kvm_works(self) -> bool:
        """/dev/kvm can open and still hang a guest. Without a root, a kernel that runs panics."""
        trial = [*self.command, "-accel", "kvm", "-cpu", "host", "-serial", "stdio"]
        if not os.access("/dev/kvm", os.W_OK):
            return False
        with ExitStack() as stack, suppress(subprocess.TimeoutExpired):
            qemu = start(stack, trial, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            return b"Kernel panic" in qemu.communicate(timeout=10)[0]
        return False

    def add_card_port(self, options: Namespace) -> None:
        """A card needs guest RAM that it can map, and a port to be plugged into."""
        self.command += ["-object", f"memory-backend-memfd,id=ram,size={options.memory}M,share=on",
                         "-machine", "memory-backend=ram"]
        if options.iommu:
            self.command += ["-device", "intel-iommu,caching-mode=on,intremap=off"]
        self.command += ["-device",
                         "pcie-root-port,id=card_port,chassis=1,pref64-reserve=512M,io-reserve=0"]

    def digest(self) -> str:
        qemu = subprocess.run([self.command[0], "-version"], capture_output=True).stdout
        return hashlib.sha256(repr((self.command, self.terminal, qemu)).encode()).hexdigest()[:12]


class Host:
    def __init__(self, stack: ExitStack, machine: Machine, number: int, work: Path, out: Path,
                 nics: list[socket.socket | str]) -> None:
        """Start QEMU. Each of `nics` is a stream socket, which this closes, or a tap's options."""
        self.number = number
        self.name = f"host{number}"
        self.log = work / f"{self.name}.log"
        self.errors = work / f"{self.name}.qemu"
        self.saved = machine.saved
        self.resumed = bool(self.saved and self.saved.exists())
        self.console = self.open_console(stack, work / self.name)
        monitor, qemu_end = socket.socketpair()
        monitor.settimeout(MONITOR_SECONDS)
        self.monitor = stack.enter_context(monitor.makefile("rwb", buffering=0))
        self.greeted = False
        monitor.close()

        command = [*machine.command, "-serial", "chardev:console",
                   "-chardev", f"pipe,id=console,mux=on,path={work / self.name}",
                   "-chardev", f"socket,id=qmp,fd={qemu_end.fileno()}",
                   "-mon", "chardev=qmp,mode=control"]
        for tag, path in ("host,readonly=on", Path("/")), ("lab", work / "share"), ("out", out):
            command += ["-virtfs", f"local,path={escaped(path)},security_model=none,"
                                   f"multidevs=remap,mount_tag={tag}"]
        for index, nic in enumerate(nics):
            backend = (f"tap,{nic},script=no,downscript=no"
                       if isinstance(nic, str) else f"socket,fd={nic.fileno()}")
            command += ["-netdev", f"{backend},id=net{index}"]
        terminal = machine.terminal and number == 1
        if machine.terminal:
            command += ["-chardev", "stdio,id=tty,signal=off" if terminal else "null,id=tty",
                        "-serial", "chardev:tty"]
        if self.saved and self.resumed:
            command += ["-incoming", f"exec:cat {shlex.quote(str(use(self.saved)))}"]

        sockets = [qemu_end, *(nic for nic in nics if not isinstance(nic, str))]
        with open(self.errors, "wb") as errors:
            self.process = start(stack, command, terminal, stderr=errors,
                                 pass_fds=[end.fileno() for end in sockets])
        for end in sockets:
            end.close()

    def open_console(self, stack: ExitStack, stem: Path) -> int:
        self.log.touch()
        stem.with_suffix(".out").symlink_to(self.log)
        os.mkfifo(stem.with_suffix(".in"))
        console = os.open(stem.with_suffix(".in"), os.O_RDWR | os.O_NONBLOCK)
        stack.callback(os.close, console)
        return console

    def type(self, text: str) -> None:
        with suppress(BlockingIOError):  # a guest that has hung reads nothing
            os.write(self.console, text.encode())

    def logged(self) -> str:
        return self.log.read_text(errors="replace")

    def trouble(self) -> list[str]:
        """The kernel's first report of a fault, if it has made any"""
        lines = self.logged().splitlines()
        return next((lines[at:at + 40] for at, line in enumerate(lines) if TROUBLE.search(line)),
                    [])

    def ask(self, command: str, **arguments: object) -> Any:
        """Give QEMU a command, and return its answer, or None if QEMU has ended."""
        if not self.greeted:
            self.greeted = True
            self.ask("qmp_capabilities")
        try:
            self.monitor.write(json.dumps({"execute": command, "arguments": arguments}).encode())
            for reply in map(json.loads, self.monitor):
                if "error" in reply:
                    raise Failure(f"QEMU refused {command}: {reply['error']['desc']}")
                if "return" in reply:
                    return reply["return"]
        except ConnectionError:
            pass  # as at the end of the replies
        except TimeoutError:
            raise Failure(f"{self.name}'s QEMU does not answer")
        self.process.wait()
        return None

    def save(self) -> None:
        """An emulated boot takes 6 s or more, and resuming a saved one takes under 1 s."""
        assert self.saved
        part = self.saved.with_suffix(f".{os.getpid()}")
        status = "active"
        self.ask("migrate-set-parameters", **{"max-bandwidth": 10 << 30})
        self.ask("stop")
        self.ask("migrate", uri=f"exec:cat >{shlex.quote(str(part))}")
        while status not in ("completed", "failed"):
            status = (self.ask("query-migrate") or {}).get("status", "failed")
        if status == "completed":
            part.rename(self.saved)
        part.unlink(missing_ok=True)

    def plug_card(self, path: Path) -> None:
        """A guest that was saved with a card would come back with a dead one."""
        self.ask("device_add", driver="vfio-user-pci", bus="card_port",
                 socket={"type": "unix", "path": str(path)})
