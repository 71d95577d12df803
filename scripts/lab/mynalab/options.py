# SPDX-License-Identifier: GPL-2.0
"""The command line."""
import argparse
import re
from pathlib import Path
from typing import Callable

from . import TOP

MAX_HOSTS = 64
DESCRIPTION = """\
Run COMMAND as root on host1 of a cluster of QEMU guests, each with an RDMA adapter.

Each host sees your files, and keeps its changes to itself, except under $OUT. COMMAND
starts in your folder, with your environment. "ssh host2" and mpirun need no set-up, and
"myna-link host2 down" cuts a host off. The exit status is COMMAND's, 124 after a
time-out, or 125 if the lab or a guest's kernel fails. "myna-lab shell" gives a prompt."""


def quantity(example: str, least: float, most: float,
             units: dict[str, float]) -> Callable[[str], float]:
    """A parser of numbers that may end in one of `units`, each given with its factor."""
    def parse(text: str) -> float:
        match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(.*)", text.lower())
        factor = {"": 1.0, **units}.get(match[2]) if match else None
        if not match or not factor or not least <= float(match[1]) * factor <= most:
            raise argparse.ArgumentTypeError(f"'{text}' is not {example}")
        return float(match[1]) * factor

    return parse


def count(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]+", text) or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to {most}")
        return int(text)

    return parse


def absolute(text: str) -> Path:
    return Path(text).absolute()


def add_machine(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the hosts").add_argument
    add("--hosts", type=count(MAX_HOSTS), default=1, metavar="N",
        help="host1 to hostN, at 10.0.0.1 and up (default 1)")
    add("--cpus", type=count(64), default=2, metavar="N", help="in each host (default 2)")
    add("--memory", default=2048, metavar="MIB", help="in each host, or as 4G (default 2048)",
        type=quantity("a size of 256M or more", 256, 2**20, {"m": 1, "g": 1024}))
    add("--cpu", metavar="MODEL", help="QEMU's name for a CPU (default: all features)")
    add("--kernel", metavar="VERSION", default="default",
        help="Debian's 6.1, 6.12 (default) or later one, newest, host or debug")
    add("--append", action="append", default=[], metavar="TEXT", help="more kernel parameters")
    add("--device", choices=["module", "card", "rxe", "none"], default="module",
        help="myna_nic (default), myna-card, Soft-RoCE, or no adapter and no network")
    add("--driver", choices=["myna", "mlx5"], help="of the card (default mlx5)")


def add_network(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the network").add_argument
    add("--loss", metavar="PERCENT", help="of the frames between hosts",
        type=quantity("a percentage", 0, 100, {"%": 1}))
    add("--delay", metavar="MS", help="one way, or as 500us",
        type=quantity("a delay of up to 10s", 0, 1e4, {"us": 1e-3, "ms": 1, "s": 1e3}))
    add("--rate", metavar="MBIT", help="that each host can receive, or as 1gbit",
        type=quantity("a rate such as 40mbit", 1e-3, 1e6, {"kbit": 1e-3, "mbit": 1, "gbit": 1e3}))
    add("--pcap", type=absolute, metavar="FILE", help="record every frame")


def add_run(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the run").add_argument
    add("--out", type=absolute, metavar="DIR", help="keep what any host writes under $OUT")
    add("--logs", type=absolute, metavar="DIR", help="keep the kernel logs, also on success")
    add("--setup", metavar="COMMAND", help="a shell command that each host runs first")
    add("--timeout", default=0, metavar="SECONDS", help="for COMMAND, or as 10m (default: none)",
        type=quantity("a time such as 90 or 10m", 0, 1e7, {"s": 1, "m": 60, "h": 3600}))


def add_internal(parser: argparse.ArgumentParser) -> None:
    """For scripts/lab/guest, whose suites set up adapters and networks themselves."""
    hidden = argparse.SUPPRESS
    # The environment, in place of the caller's
    parser.add_argument("--set", action="append", help=hidden)
    # Two cables between two hosts. With taps, eth0's leads to tap0 or tap1.
    # With offloads, those taps take unsegmented batches.
    parser.add_argument("--cables", choices=["direct", "taps", "offloads"], help=hidden)
    for flag in "--with-card", "--with-modules", "--iommu":
        parser.add_argument(flag, action="store_true", help=hidden)
    parser.add_argument("--card-option", action="append", default=[], help=hidden)
    # The CPU, unless KVM can lend the real one
    parser.add_argument("--emulated-cpu", default="max,la57=off", help=hidden)


def version() -> str:
    settings = (TOP / "scripts/packaging/dkms.conf").read_text()
    return str(re.findall("^PACKAGE_VERSION=(.*)", settings, re.MULTILINE)[0])


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="myna-lab", description=DESCRIPTION, allow_abbrev=False,
        usage="myna-lab run [OPTION]... -- COMMAND [ARGUMENT]...\n"
              "       myna-lab shell [OPTION]...",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["run", "shell"], help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"myna-lab {version()}")
    for add_group in add_machine, add_network, add_run, add_internal:
        add_group(parser)

    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, unknown = parser.parse_known_args(arguments[:end])
    options.command = arguments[end + 1:]
    if unknown and unknown[0].startswith("-"):
        parser.error(f"there is no option {unknown[0]}")
    if unknown or (options.action == "run" and not options.command):
        parser.error('the command goes after "--"')
    if options.driver not in (None, "myna" * (options.device == "module")) and \
            options.device != "card":
        parser.error(f"--device {options.device} cannot have --driver {options.driver}")

    options.with_card |= options.device == "card"
    options.with_modules |= options.device == "module" or options.driver == "myna"
    options.memory = int(options.memory)
    options.command = options.command or ["bash", "--norc"]
    return options
