# SPDX-License-Identifier: GPL-2.0
"""What is measured, what it is compared with, and the targets."""
from dataclasses import dataclass, field, replace

LINK_MBIT = 20
UNITS = {"bandwidth": "MiB/s", "rate": "k/s", "median": "us", "p99": "us", "time": "us",
         "memory": "KiB", "cpu": "% CPU", "load": "% of a CPU",
         "among": "k/s", "many": "k/s"}


@dataclass(frozen=True)
class Job:
    """One run of one program. Rows that name the same job share its samples."""

    # myna; rxe; myna-card under mlx5_ib (card) or myna_ib (pci); or none, for TCP and memcpy
    provider: str
    command: str
    local_copy: bool = True
    remote: bool = False  # the server is on the second host
    mtu: int = 0  # of the interface; 0 leaves it alone
    netem: str = ""  # on the side that sends the data, before a link of LINK_MBIT
    bottleneck: bool = False  # LINK_MBIT, at the receiver
    most_runs: int = 1000

    def __str__(self) -> str:
        notes = [self.provider != "none" and self.provider, self.command,
                 not self.local_copy and "local_copy=0", self.remote and "two hosts",
                 self.mtu and f"MTU {self.mtu}", self.netem, self.bottleneck and "bottleneck"]
        return ", ".join(str(note) for note in notes if note)


@dataclass(frozen=True)
class Figure:
    """The median of a job's metric, times `scale`; with `of`, as a percentage of that."""

    job: Job
    metric: str
    of: "Figure | None" = None
    scale: float = 1

    def jobs(self) -> list[Job]:
        return (self.of.jobs() if self.of else []) + [self.job]


@dataclass
class Row:
    """`goals` maps a name in `beside` to the least ratio to it, and "" to the least value.

    Where less is better, they are the greatest.
    """

    name: str
    title: str
    myna: Figure
    beside: dict[str, Figure]
    goals: dict[str, float] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        return "%" if self.myna.of or self.myna.scale != 1 else UNITS[self.myna.metric]

    @property
    def less_is_better(self) -> bool:
        return self.unit in ("us", "KiB", "% CPU", "% of a CPU")

    def jobs(self) -> list[Job]:
        return [job for f in (self.myna, *self.beside.values()) for job in f.jobs()]


def on_rxe(figure: Figure) -> Figure:
    return replace(figure, job=replace(figure.job, provider="rxe", local_copy=True),
                   of=figure.of and on_rxe(figure.of))


def on_tcp(figure: Figure) -> Figure:
    test = {"bandwidth": "65536 tcp_bw", "rate": "64 tcp_bw", "median": "2 tcp_lat"}
    job = replace(figure.job, provider="none", local_copy=True,
                  mtu=figure.job.mtu * figure.job.remote,
                  command="qperf -m " + test[figure.metric])
    return replace(figure, job=job, of=figure.of and on_tcp(figure.of))


def versus(name: str, title: str, figure: Figure, goals: dict[str, float]) -> Row:
    """A row with rxe, and with TCP and memcpy where they can do the like."""
    job = figure.job
    beside = {"rxe": on_rxe(figure)}
    if job.command.startswith(("ib_write", "ib_read_bw", "ib_send")) and figure.metric != "p99":
        beside["TCP"] = on_tcp(figure)
    if figure.metric == "bandwidth" and not job.remote:
        beside["memcpy"] = Figure(Job("none", "bench-load memcpy"), "bandwidth")
    return Row(name, title, figure, beside, goals)


def one_host(path: str, local_copy: bool) -> list[Row]:
    def figure(command: str, metric: str) -> Figure:
        return Figure(Job("myna", command, local_copy, mtu=9000 * ("4096" in command)), metric)

    def row(name: str, title: str, command: str, metric: str, local: float, packets: float) -> Row:
        return versus(f"{path}.{name}", title, figure(command, metric),
                      {"rxe": local if local_copy else packets})

    def bulk(verb: str, mtu: int, local: float, packets: float) -> Row:
        result = row(verb + "-jumbo" * (mtu > 1024), f"{verb} 64 KiB, path MTU {mtu}",
                     f"ib_{verb}_bw -s 65536 -m {mtu}", "bandwidth", local, packets)
        if local_copy and mtu == 1024:
            result.goals["memcpy"] = 0.9 if verb == "write" else 0.7
        return result

    return [
        bulk("write", 1024, 30, 4),
        bulk("read", 1024, 20, 4),
        bulk("send", 1024, 20, 1) if local_copy else bulk("read", 4096, 1, 4),
        bulk("write", 4096, 1, 4),
        row("rate", "write 64 B", "ib_write_bw -s 64 -m 1024", "rate", 15, 3),
        row("atomic", "fetch-and-add", "ib_atomic_bw -m 1024", "rate", 15, 3),
        row("write-lat", "write latency, median", "ib_write_lat -m 1024", "median", 0.25, 0.6),
        row("write-p99", "write latency, 99th percentile", "ib_write_lat -m 1024", "p99", 1, 1),
        row("read-lat", "read latency, median", "ib_read_lat -m 1024", "median", 0.1, 0.6),
    ]


def dc(path: str, local_copy: bool) -> list[Row]:
    def row(name: str, title: str, command: str, metric: str) -> Row:
        return Row(f"dc.{path}-{name}", title,
                   Figure(Job("myna", command + " -c DC", local_copy), metric),
                   {"RC": Figure(Job("myna", command, local_copy), metric)}, {"RC": 0.85})

    spread = Job("myna", "bench-load spread", local_copy)
    return [
        row("write", "DC write 64 KiB", "ib_write_bw -s 65536 -m 1024", "bandwidth"),
        row("rate", "DC write 64 B", "ib_write_bw -s 64 -m 1024", "rate"),
        Row(f"dc.{path}-spread", "DC write 64 B, 64 targets in turn", Figure(spread, "many"),
            {"one target": Figure(spread, "one")}, {"one target": 0.5}),
    ]


def odp(path: str, local_copy: bool) -> list[Row]:
    def write(options: str) -> Figure:
        return Figure(Job("myna", "ib_write_bw -s 65536 -m 1024" + options, local_copy),
                      "bandwidth")

    # rxe has on-demand paging from Linux 6.15 on. With an older kernel its job fails.
    touch = Figure(Job("myna", "bench-load touch", local_copy), "bandwidth")
    return [
        Row(f"odp.{path}-write", "write 64 KiB on demand, pages present", write(" --odp"),
            {"pinned": write("")}, {"pinned": 0.9}),
        Row(f"odp.{path}-touch", "write 64 KiB on demand, first touch", touch,
            {"rxe": on_rxe(touch)}, {"rxe": 1}),
    ]


def scale() -> list[Row]:
    some = Job("myna", "bench-load many 10000", most_runs=3)
    most = Job("myna", "bench-load many 100000", most_runs=1)
    rows = [
        Row("qps.busy", "one busy QP among 10,000 idle", Figure(some, "among"),
            {"rxe": on_rxe(Figure(some, "among")), "alone": Figure(some, "alone")},
            {"alone": 0.8}),
        versus("qps.idle", "100 QPs open, no traffic",
               Figure(Job("myna", "bench-load idle 100", most_runs=3), "cpu"), {"": 0.1}),
        versus("qps.10k-time", "10,000 QPs, time for each", Figure(some, "time"), {}),
        versus("qps.10k-memory", "10,000 QPs, memory for each", Figure(some, "memory"), {"rxe": 1}),
    ]
    return rows + [Row(f"qps.100k-{metric}", f"100,000 QPs, {metric} for each",
                       Figure(most, metric), {"10,000": Figure(some, metric)}, {"10,000": 1.5})
                   for metric in ("time", "memory")]


def scheduler() -> list[Row]:
    def load(mode: str, metric: str) -> Figure:
        return Figure(Job("myna", "bench-load " + mode), metric)

    return [
        versus("sched.quiet", "3 quiet QPs among 2,000, one other busy",
               load("quiet 2000", "median"), {"rxe": 0.5}),
        Row("sched.quiet-10k", "the same among 10,000", load("quiet 10000", "median"),
            {"200": load("quiet 200", "median")}, {"200": 3}),
        versus("sched.beside-bulk", "a 64 B write beside 16 bulk QPs", load("bulk", "median"),
               {"rxe": 0.5}),
        versus("sched.sparse", "one post a millisecond, whole machine", load("sparse", "load"),
               {"rxe": 1.1}),
        versus("mr.register", "register and deregister 64 KiB", load("register", "rate"),
               {"rxe": 1.2}),
    ]


def two_hosts() -> list[Row]:
    write = Job("myna", "ib_write_bw -s 65536", remote=True)
    read = replace(write, command="ib_read_bw -s 65536")
    share = 100 * 8 * 2**20 / (LINK_MBIT * 1e6)

    def faults(prefix: str, job: Job, goals: tuple[float, float, float]) -> list[Row]:
        verb = job.command.split("_")[1]
        clean = Figure(replace(job, netem="delay 1ms"), "bandwidth")
        kinds = [("1", "1% loss", "loss 1%"), ("5", "5% loss", "loss 5%"),
                 ("reorder", "5% reordering", "reorder 95%")]
        return [versus(f"loss.{prefix}none", f"{verb} on {LINK_MBIT} Mbit/s, payload share",
                       replace(clean, scale=share), {"": 80})] + [
            versus(f"loss.{prefix}{name}", f"{verb} goodput kept at {title}",
                   Figure(replace(job, netem=f"delay 1ms {netem}"), "bandwidth", clean), {"": goal})
            for (name, title, netem), goal in zip(kinds, goals)]

    incast = Figure(replace(write, command="ib_write_bw -s 65536 -q 8 -t 4", bottleneck=True),
                    "bandwidth", scale=share)
    return [
        versus("hosts.write", "two hosts, write 64 KiB", Figure(write, "bandwidth"), {"rxe": 3}),
        versus("hosts.write-jumbo", "the same at MTU 9000",
               Figure(replace(write, mtu=9000), "bandwidth"), {"rxe": 2}),
        *faults("", write, (70, 50, 60)),
        *faults("read-", read, (70, 50, 60)),
        Row("loss.incast", f"8 QPs into {LINK_MBIT} Mbit/s, payload share", incast,
            {"rxe": on_rxe(incast)}, {"": 80}),
    ]


def nvme(path: str, remote: bool) -> list[Row]:
    def row(name: str, title: str, options: str, metric: str) -> Row:
        return versus(f"nvme.{path}-{name}", title,
                      Figure(Job("myna", "fio " + options, remote=remote), metric), {"rxe": 2})

    return [row("random", "NVMe, 4 KiB random reads", "--rw=randread --bs=4k", "rate"),
            row("bulk", "NVMe, 128 KiB sequential reads", "--rw=read --bs=128k", "bandwidth")]


def card() -> list[Row]:
    def row(name: str, title: str, command: str, metric: str, goals: dict[str, float]) -> Row:
        return versus(f"card.{name}", f"two cards, {title}",
                      Figure(Job("card", command, remote=True), metric), goals)

    return [
        row("write", "write 64 KiB", "ib_write_bw -s 65536", "bandwidth", {"rxe": 20}),
        row("rate", "write 64 B", "ib_write_bw -s 64", "rate", {"rxe": 3}),
        row("read-lat", "read latency, median", "ib_read_lat", "median", {"rxe": 1}),
        row("nvme", "NVMe, 128 KiB sequential reads", "fio --rw=read --bs=128k", "bandwidth", {}),
    ]


def pci() -> list[Row]:
    def row(name: str, title: str, command: str, metric: str) -> Row:
        ours, stock = (Figure(Job(who, command, remote=True), metric) for who in ("pci", "card"))
        return Row(f"pci.{name}", f"myna_ib on two cards, {title}", ours, {"mlx5_ib": stock},
                   {"mlx5_ib": 0.9})

    return [
        row("write", "write 64 KiB", "ib_write_bw -s 65536", "bandwidth"),
        row("rate", "write 64 B", "ib_write_bw -s 64", "rate"),
        row("nvme", "NVMe, 128 KiB reads", "fio --rw=read --bs=128k", "bandwidth"),
        row("nvme-random", "NVMe, 4 KiB reads", "fio --rw=randread --bs=4k", "rate"),
    ]


ROWS = (one_host("local", True) + one_host("packets", False) + dc("local", True) +
        dc("packets", False) + odp("local", True) + odp("packets", False) + scale() + scheduler() +
        two_hosts() + nvme("local", False) + nvme("hosts", True) + card() + pci())
