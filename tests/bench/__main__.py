# SPDX-License-Identifier: GPL-2.0
"""Measure myna beside rxe, TCP and memcpy, in guests or on real hosts."""
import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

import report
from bed import Bed, Failure, Host
from measure import Meter
from rows import ROWS, Job, Row

TOP = Path(__file__).resolve().parents[2]
LOAD = TOP / "build/bench-load"
PROVIDERS = ["myna", "card", "pci", "rxe", "none"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--rows", default="", help="names, groups or wildcards; 'list' lists them")
    parser.add_argument("--runs", type=int, default=5, help="samples for each median")
    parser.add_argument("--hosts", default="", help="one or two of SSH_DESTINATION,INTERFACE; "
                        "each logs in as root and has myna installed. $RSH replaces ssh")
    parser.add_argument("--only", choices=PROVIDERS, default=os.environ.get("ONLY") or None,
                        help="run one provider's jobs alone (or set $ONLY)")
    parser.add_argument("--offloads", action="store_true",
                        help="join two guests by taps that carry batches whole")
    parser.add_argument("--out", type=Path, default=TOP / "build/bench", help="folder for results")
    parser.add_argument("--in-guest", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.hosts = [host.rsplit(",", 1) for host in arguments.hosts.split()]
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if len(arguments.hosts) > 2 or any(len(host) != 2 or not all(host) for host in arguments.hosts):
        parser.error("--hosts takes one or two of SSH_DESTINATION,INTERFACE")
    return arguments


def choose(patterns: list[str], real_hosts: int) -> list[Row]:
    def matches(row: Row, pattern: str) -> bool:
        return fnmatch(row.name, pattern) or row.name.startswith(pattern + ".")

    for pattern in patterns:
        if not any(matches(row, pattern) for row in ROWS):
            sys.exit(f"bench: no row matches '{pattern}'; ROWS=list lists them")
    rows = [row for row in ROWS if not patterns or any(matches(row, p) for p in patterns)]
    if real_hosts and not patterns:
        # These disturb a host's network or export a disk, so they must be asked for.
        rows = [row for row in rows
                if not row.name.startswith(("loss", "nvme", "card", "pci"))
                and not row.name.endswith("-jumbo") and row.myna.job.remote < real_hosts]
    if real_hosts and any(row.name.startswith(("card", "pci")) for row in rows):
        sys.exit("bench: the card's rows run only in guests")
    if real_hosts == 1 and any(row.myna.job.remote for row in rows):
        sys.exit("bench: those rows need two hosts")
    return rows


def boot(rows: list[Row], arguments: argparse.Namespace) -> None:
    """Become scripts/lab/guest, which runs this program again."""
    guest = [str(TOP / "scripts/lab/guest"), "--timeout", str(900 + 400 * arguments.runs),
             "--out", str(arguments.out)]
    if any(row.myna.job.remote for row in rows):
        guest += ["--offloads"] if arguments.offloads else ["--guests", "2"]
    if any("100k" in row.name for row in rows):
        guest += ["--memory", "4096"]
    providers = {job.provider for row in rows for job in row.jobs()
                 if arguments.only in (None, job.provider)}
    if providers & {"card", "pci"}:
        guest += ["--card-option", "--no-vendor-commands"]
    if not providers & {"myna", "pci"}:
        guest += ["--no-myna"]
    options = ["--only", arguments.only] if arguments.only else []
    options += ["--offloads"] * arguments.offloads
    os.execv(guest[0], [*guest, "--", sys.executable, "-B", str(TOP / "tests/bench"), "--in-guest",
                        "--rows", arguments.rows, "--runs", str(arguments.runs), *options])


def guest_hosts(offloads: bool) -> list[Host]:
    load = "bash -c '. tests/guest/lib.sh && load_myna'"
    hosts = [Host(["sh", "-c"], "eth0", load)]
    if os.environ["GUESTS"] == "2":
        hosts.append(Host([str(TOP / "scripts/lab/guest-peer"), "run", "sh", "-c"], "eth0", load))
    else:
        hosts[0].run("ip link add eth0 type veth peer eth1 && ip link set eth1 up")
    for n, host in enumerate(hosts, 1):
        host.run(f"ip address add 10.0.0.{n}/24 dev eth0 && ip link set eth0 up")
        if offloads:
            host.run("ethtool -K eth0 tx-udp-segmentation on")
    return hosts


def run_jobs(meter: Meter, jobs: list[Job], runs: int) -> report.Samples:
    """Providers alternate run by run, so that a slow spell of the machine hits them all."""
    samples: report.Samples = {job: [] for job in jobs}
    start = time.monotonic()
    for run in range(runs):
        for job in [job for job in samples if run < job.most_runs]:
            began = time.monotonic()
            try:
                samples[job].append(meter.sample(job))
                outcome = ", ".join(f"{name} {report.number(value)}"
                                    for name, value in samples[job][-1].items())
            except Failure as failure:
                del samples[job]
                outcome = f"FAILED: {failure}"
            if run == 0 or job not in samples:
                print(f"{time.monotonic() - began:4.0f} s  {job}: {outcome}", flush=True)
        print(f"run {run + 1} of {runs} done after {time.monotonic() - start:.0f} s", flush=True)
    return samples


def describe(host: Host) -> str:
    release, cpus, *rest = host.run("uname -r; nproc; grep -m1 'model name' /proc/cpuinfo;"
                                    " true").splitlines()
    return ", ".join([f"Linux {release}", f"{cpus} CPUs", *(s.split(": ")[-1] for s in rest)])


def main() -> int:
    arguments = parse_arguments()
    if arguments.rows == "list":
        print("\n".join(f"{row.name:22}{row.title}" for row in ROWS))
        return 0
    rows = choose(arguments.rows.replace(",", " ").split(), len(arguments.hosts))
    load = str(LOAD)
    if arguments.hosts:
        rsh = shlex.split(os.environ.get("RSH", "ssh"))
        hosts = [Host([*rsh, name], shlex.quote(netdev)) for name, netdev in arguments.hosts]
        where = "real hosts"
    elif arguments.in_guest:
        hosts, arguments.out = guest_hosts(arguments.offloads), Path(os.environ["OUT"])
        # scripts/lab/guest gives an emulated guest this CPU, and a KVM guest the host's.
        where = "emulated guests" if "(Nehalem Class" in describe(hosts[0]) else "KVM guests"
    else:
        boot(rows, arguments)

    jobs = sorted(dict.fromkeys(job for row in rows for job in row.jobs()),
                  key=lambda job: (PROVIDERS.index(job.provider), job.remote, job.mtu,
                                   not job.local_copy))
    jobs = [job for job in jobs if arguments.only in (None, job.provider)]
    bed = Bed(hosts)
    machine = f"{where}: {describe(hosts[0])}"
    if arguments.hosts:
        load = hosts[0].run("mktemp -p ~ .bench-load.XXXXXX").strip()
        subprocess.run([*hosts[0].shell, f"cat >{load} && chmod +x {load}"],
                       input=LOAD.read_bytes(), check=True)
    try:
        samples = run_jobs(Meter(bed, load), jobs, arguments.runs)
    finally:
        bed.unwind()
        if arguments.hosts:
            hosts[0].run(f"rm {load}")

    results = [report.evaluate(row, samples) for row in rows]
    caption = f"Medians of up to {arguments.runs} on {machine}"
    text = f"{caption}\n{report.table(results)}\n"
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "bench.txt").write_text(text)
    (arguments.out / "bench.svg").write_text(report.chart(results, caption))
    (arguments.out / "bench.json").write_text(json.dumps(
        {"machine": machine, "rows": [asdict(result) for result in results]}, indent=1) + "\n")
    print(f"\n{text}\nWrote bench.txt, bench.json and bench.svg, by default in build/bench.")
    # rxe giving up under loss is a result. myna doing so is a fault.
    return any(job not in samples for job in jobs if job.provider in ("myna", "card", "pci"))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"bench: {failure}")
