# SPDX-License-Identifier: GPL-2.0
"""The hosts under test: run commands there, and set them up as a job needs."""
import re
import shlex
import subprocess
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from rows import LINK_MBIT, Job

DEVICE = "bench0"
NQN = "nqn.2000-01.test:myna-bench"
HOST_ID = "6d796e61-0000-4000-8000-000000000002"
PARAMETERS = "/sys/module/myna_nic/parameters"
CARD_DRIVERS = {"card": ("mlx5_ib", "mlx5_0"), "pci": ("myna_ib", "myna0")}
QPERF_PORT = 19765


class Failure(Exception):
    """A command failed, or did not print what it should."""


@dataclass
class Host:
    shell: list[str]  # runs the shell command that is appended
    netdev: str
    load_myna: str = "modprobe myna_nic"
    address: str = ""
    gid: str = ""

    def start(self, command: str) -> "subprocess.Popen[str]":
        return subprocess.Popen([*self.shell, command], text=True, stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def run(self, command: str) -> str:
        process = self.start(command)
        output = process.communicate()[0]
        if process.returncode:
            tail = "\n".join(output.splitlines()[-6:])
            raise Failure(f"{command}: status {process.returncode}\n{tail}")
        return output

    def wait_until(self, condition: str) -> str:
        return self.run(f"n=0; until {condition}; do "
                        "[ $((n += 1)) -lt 200 ] || exit; sleep 0.1; done")

    def await_listener(self, port: int) -> None:
        self.wait_until(f"grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6")

    def find_address(self) -> None:
        found = re.search(r"inet ([\d.]+)", self.run(f"ip -4 address show dev {self.netdev}"))
        if not found:
            raise Failure(f"{self.netdev} has no IPv4 address")
        self.address = found[1]

    def find_gid(self) -> None:
        line = self.wait_until(f"ibv_devinfo -v -d {DEVICE} | grep -F ':{self.address}, RoCE v2'")
        self.gid = re.findall(r"GID\[ *(\d+)\]", line)[0]


class Bed:
    """Settings are stacked, slowest to change first; each is undone when it is left."""

    def __init__(self, hosts: list[Host]) -> None:
        self.client, self.hosts = hosts[0], hosts
        self.layers: list[tuple[Hashable, ExitStack]] = []
        for host in hosts:
            host.find_address()

    def server(self, job: Job) -> Host:
        return self.hosts[job.remote]

    def prepare(self, job: Job) -> None:
        wanted: list[tuple[Hashable, Callable[[Job], None]]] = [
            (job.provider, self.attach),
            ((job.local_copy, job.mtu, job.netem, job.bottleneck), self.shape),
            ((job.remote, job.command.split()[0]), self.serve),
        ]
        for depth, (key, enter) in enumerate(wanted):
            if depth < len(self.layers) and self.layers[depth][0] == key:
                continue
            self.unwind(depth)
            self.layers.append((key, ExitStack()))
            try:
                enter(job)
            except Failure:
                self.unwind(depth)
                raise

    def unwind(self, depth: int = 0) -> None:
        while len(self.layers) > depth:
            self.layers.pop()[1].close()

    def change(self, host: Host, command: str, undo: str) -> str:
        output = host.run(command)
        self.layers[-1][1].callback(host.run, undo)
        return output

    def parameter(self, host: Host, name: str, value: bool) -> None:
        path = f"{PARAMETERS}/{name}"
        old = host.run(f"cat {path}; echo {value:d} >{path}").strip()
        self.layers[-1][1].callback(host.run, f"echo {shlex.quote(old)} >{path}")

    def attach(self, job: Job) -> None:
        """rxe holds UDP 4791 while it is loaded, so the two providers take turns."""
        for host in self.hosts if job.provider != "none" else []:
            if job.provider in CARD_DRIVERS:
                self.attach_card(host, *CARD_DRIVERS[job.provider])
                continue
            if job.provider == "rxe":
                self.change(host, "modprobe --first-time rdma_rxe", "rmmod rdma_rxe")
            else:
                host.run(f"[ -d {PARAMETERS} ] || {host.load_myna}")
            self.change(host, f"rdma link add {DEVICE} type {job.provider} netdev {host.netdev}",
                        f"rdma link delete {DEVICE}")
            host.find_gid()

    def attach_card(self, host: Host, driver: str, name: str) -> None:
        """The card has an interface of its own, which stands in for the host's meanwhile."""
        library = "bash -c '. tests/guest/lib-pci.sh && {}'".format
        self.change(host, library(f"drive {driver}"), library("undrive && unload_mlx5"))
        self.layers[-1][1].callback(setattr, host, "address", host.address)
        host.address = f"10.0.1.{self.hosts.index(host) + 1}"
        host.run(f"rdma dev set {name} name {DEVICE} && ip address add {host.address}/24 dev card0")
        host.find_gid()

    def shape(self, job: Job) -> None:
        if job.provider == "myna":
            self.parameter(self.client, "local_copy", job.local_copy)
        for host in self.hosts if job.mtu else []:
            self.link_setting(host, "mtu", job.mtu)
        if job.netem:
            # netem takes a batch as one packet, so nobody may send batches.
            host = self.server(job) if job.command.startswith("ib_read") else self.client
            self.link_setting(host, "gso_max_segs", 1)
            if job.provider == "myna":
                self.parameter(host, "gso", False)
            # Where the CPU sets the pace, a packet that is lost costs next to nothing. The
            # rate comes last, since netem lets the packets that it reorders pass a child.
            where = f"dev {host.netdev}"
            self.change(host, f"tc qdisc add {where} root handle 1:"
                        f" tbf rate {LINK_MBIT}mbit burst 16k limit 1m",
                        f"tc qdisc delete {where} root")
            host.run(f"tc qdisc add {where} parent 1: netem limit 100000 {job.netem}")
        if job.bottleneck:
            # At the receiver, so that senders learn of a drop only from the network.
            host = self.server(job)
            self.change(host, "ip link add bench_ifb up type ifb", "ip link delete bench_ifb")
            self.change(host, f"tc qdisc add dev {host.netdev} ingress",
                        f"tc qdisc delete dev {host.netdev} ingress")
            host.run(f"tc qdisc add dev bench_ifb root tbf rate {LINK_MBIT}mbit burst 16k limit 64k"
                     f" && tc filter add dev {host.netdev} ingress matchall"
                     " action mirred egress redirect dev bench_ifb")

    def link_setting(self, host: Host, name: str, value: int) -> None:
        old = re.findall(rf" {name} (\d+)", host.run(f"ip -d link show dev {host.netdev}"))[0]
        command = f"ip link set dev {host.netdev} {name}"
        self.change(host, f"{command} {value}", f"{command} {old}")

    def serve(self, job: Job) -> None:
        server = self.server(job)
        if job.command.startswith("qperf"):
            pid = server.run("qperf >/dev/null 2>&1 & echo $!").strip()
            self.layers[-1][1].callback(server.run, f"kill {pid}")
            server.await_listener(QPERF_PORT)
        elif job.command.startswith("fio"):
            self.connect_nvme(server)

    def connect_nvme(self, server: Host) -> None:
        subsystem = f"/sys/kernel/config/nvmet/subsystems/{NQN}"
        port = "/sys/kernel/config/nvmet/ports/4420"
        disk = f"{subsystem}/namespaces/1"
        self.change(server, "modprobe --first-time brd rd_nr=1 rd_size=65536", "rmmod brd")
        self.change(server, f"""set -e
            modprobe nvmet-rdma
            [ -d /sys/kernel/config/nvmet ] || mount -t configfs configfs /sys/kernel/config
            mkdir {subsystem} {disk} {port}""", f"rmdir {port} {disk} {subsystem}")
        self.change(server, f"""set -e
            echo 1 >{subsystem}/attr_allow_any_host
            echo /dev/ram0 >{disk}/device_path
            echo 1 >{disk}/enable
            cd {port}
            echo rdma >addr_trtype
            echo ipv4 >addr_adrfam
            echo {server.address} >addr_traddr
            echo 4420 >addr_trsvcid
            ln -s {subsystem} subsystems/""", f"rm {port}/subsystems/{NQN}")
        self.change(self.client, "modprobe nvme-rdma && nvme connect -t rdma -s 4420"
                    f" -a {server.address} -n {NQN} -q {NQN}-host -I {HOST_ID} --queue-size 32",
                    f"nvme disconnect -n {NQN}")

    def nvme_disk(self) -> str:
        found = self.client.wait_until(f"grep -lsx {NQN} /sys/block/nvme*/device/subsysnqn |"
                                       " grep -E 'nvme[0-9]+n1/'")
        return "/dev/" + found.split("/")[3]

    @contextmanager
    def serving(self, job: Job, command: str, port: int) -> Iterator[None]:
        """Run a server that ends with its one client."""
        host = self.server(job)
        server = host.start(f"echo $$; exec {command}")
        assert server.stdout
        pid = server.stdout.readline().strip()
        try:
            host.await_listener(port)
            yield
        except BaseException:
            with suppress(Failure):
                host.run(f"kill {shlex.quote(pid)}")
            raise
        finally:
            output = server.communicate()[0]
        if server.returncode:
            raise Failure(f"the server ended with status {server.returncode}\n{output[-400:]}")
