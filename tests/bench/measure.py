# SPDX-License-Identifier: GPL-2.0
"""Run one job once, and read its figures from what the program prints."""
import json
import math
import re

from bed import DEVICE, Bed, Failure
from rows import Job

Sample = dict[str, float]

PERFTEST_PORT = 18515
LIMIT = "timeout -k 5 60"
MIB = 2**20


class Meter:
    def __init__(self, bed: Bed, load: str) -> None:
        self.bed, self.load = bed, load
        self.iterations: dict[Job, int] = {}

    def sample(self, job: Job) -> Sample:
        self.bed.prepare(job)
        programs = {"qperf": self.qperf, "fio": self.fio, "bench-load": self.bench_load}
        return programs.get(job.command.split()[0], self.perftest)(job)

    def perftest(self, job: Job) -> Sample:
        """perftest's timed mode takes seconds to start, so the count follows the speed."""
        wanted = 1.5 if job.netem or job.bottleneck else 0.8 if job.remote else 0.4
        for _ in range(5):
            count = self.iterations.get(job) or first_count(job)
            sample, seconds = self.perftest_once(job, count)
            # It prints 0 or inf when it fails to calibrate its clock.
            if not 0 < seconds < math.inf:
                continue
            least = 500 if "_lat" in job.command else 5
            self.iterations[job] = max(least, min(int(count * wanted / seconds), 5_000_000))
            if seconds >= wanted / 3:
                return sample
        raise Failure(f"{job.command} gave no usable figure in five tries")

    def perftest_once(self, job: Job, count: int) -> tuple[Sample, float]:
        client, server = self.bed.client, self.bed.server(job)
        command = f"{LIMIT} {job.command} -F -n {count} -d {DEVICE}"
        if "_bw" in job.command:
            command += " --noPeak"
        with self.bed.serving(job, f"{command} -x {server.gid}", PERFTEST_PORT):
            output = client.run(f"{command} -x {client.gid} {server.address}")
        found = re.search(r"^ *\d+ +\d+(\s+([\d.]+|-?inf|-?nan)){3,}", output, re.M)
        if not found:
            raise Failure(f"{job.command} printed no result\n{output[-400:]}")
        size, done, *values = map(float, found[0].split())
        if "_lat" in job.command:
            halves = 1 if "read" in job.command else 2
            return {"median": values[2], "p99": values[5]}, done * halves * values[3] / 1e6
        # Whichever column has more digits
        rate = values[2] * 1e6 if size < 4096 else values[1] * MIB / size
        return {"bandwidth": rate * size / MIB, "rate": rate / 1e3}, rate and done / rate

    def qperf(self, job: Job) -> Sample:
        options = job.command.removeprefix("qperf")
        output = self.bed.client.run(f"{LIMIT} qperf {self.bed.server(job).address}"
                                     f" -t 1 -to 20 -uu -e 5 {options}")
        found = re.search(r"(bw|latency) += +([\d.]+) (bytes/sec|ns)", output)
        if not found:
            raise Failure(f"qperf printed no result\n{output[-400:]}")
        value = float(found[2])
        if found[1] == "latency":
            return {"median": value / 1e3}
        return {"bandwidth": value / MIB, "rate": value / int(options.split()[1]) / 1e3}

    def fio(self, job: Job) -> Sample:
        output = self.bed.client.run(
            f"{LIMIT} {job.command} --name=bench --filename={self.bed.nvme_disk()} --readonly"
            " --direct=1 --ioengine=libaio --iodepth=16 --time_based --runtime=1 --thread"
            " --clocksource=clock_gettime --gtod_reduce=1 --output-format=json")
        read = json.loads(output[output.index("{"):])["jobs"][0]["read"]
        return {"bandwidth": read["bw_bytes"] / MIB, "rate": read["iops"] / 1e3}

    def bench_load(self, job: Job) -> Sample:
        _, mode, *count = job.command.split()
        device = [] if job.provider == "none" else [DEVICE, self.bed.client.gid]
        output = self.bed.client.run(" ".join(["timeout -k 5 600", self.load, mode,
                                               *device, *count]))
        return {name: float(value)
                for name, value in re.findall(r"^(\w+) (-?[\d.]+)$", output, re.M)}


def first_count(job: Job) -> int:
    """A guess that suits an emulated guest, so that most first runs count."""
    if "_lat" in job.command:
        return 1000 if job.provider == "rxe" else 4000
    if job.bottleneck:
        return 7
    if job.netem:
        return 16 if job.provider == "rxe" else 48
    count = 128 if "65536" in job.command else 5000
    if job.provider == "rxe":
        return count
    if job.provider in ("card", "pci"):
        return count * 20
    return count * (2 if job.remote else 20 if job.local_copy else 4)
