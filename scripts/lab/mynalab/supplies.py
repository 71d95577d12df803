# SPDX-License-Identifier: GPL-2.0
"""What a run needs beforehand: a kernel, its image, modules, programs and a QEMU."""
import fcntl
import hashlib
import os
import shutil
import subprocess
import time
from argparse import Namespace
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

from . import CACHE, TOP, Failure, say, start

PROGRESS_SECONDS = 10
KEEP_DAYS = 7
IN_CHECKOUT = (TOP / "Makefile").exists()
WITH_TESTS = bool(os.environ.get("TEST_MODULES"))


def step(what: str, *command: object, **environment: str) -> str:
    """Run one of the project's scripts, which says why if it fails, and return its output."""
    began = time.monotonic()
    with ExitStack() as stack:
        process = start(stack, command, stdout=subprocess.PIPE,
                        env={**os.environ, "MAKEFLAGS": "", **environment})
        while True:
            try:
                output = process.communicate(timeout=PROGRESS_SECONDS)[0]
                break
            except subprocess.TimeoutExpired:
                say(f"{what} ({time.monotonic() - began:.0f} s)")
    if process.returncode:
        raise Failure(f"{what} failed")
    return os.fsdecode(output).strip()


@contextmanager
def locked(name: str) -> Iterator[None]:
    with open(CACHE / f"{name}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another run to build the {name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def use(path: Path) -> Path:
    """Mark an entry of the cache as used, and remove its kin that no run has used lately."""
    os.utime(path)
    for other in path.parent.glob(path.name.split("-")[0] + "-" + "[0-9a-f]" * 12 + "*"):
        try:
            if time.time() - other.stat().st_mtime > KEEP_DAYS * 86400:
                shutil.rmtree(other) if other.is_dir() else other.unlink()
        except FileNotFoundError:
            continue  # another run is doing the same
    return path


def modules_folder(kernel: Path, with_tests: bool = WITH_TESTS) -> Path:
    """Where the cache keeps the modules that this source gives for this kernel."""
    digest = hashlib.sha256(os.fsencode((kernel / "modules").resolve()))
    parts = ["Kbuild", "scripts/build/probe", "drivers/**/*", "include/**/*"]
    if with_tests:
        parts += ["tests/ktest/**/*", "tests/kunit/**/*"]
    for path in sorted(path for part in parts for path in TOP.glob(part) if path.is_file()):
        if not {"card", "eth"} & set(path.relative_to(TOP).parts):  # only myna-card has these
            digest.update(os.fsencode(path.relative_to(TOP)) + b"\0" + path.read_bytes())
    return CACHE / f"modules-{digest.hexdigest()[:16]}"


def build_modules(kernel: Path, folder: Path) -> None:
    say(f"building myna for Linux {(kernel / 'modules').resolve().name}, once")
    built = step("building the modules", TOP / "scripts/build/build-modules",
                 kernel / "modules/build",
                 MYNA_BUILD=str(TOP / "build" if IN_CHECKOUT else CACHE / "build"))
    if folder != modules_folder(kernel):
        raise Failure("the source changed while it was being built")

    part = folder.with_suffix(".part")
    part.mkdir(exist_ok=True)
    for module in Path(built).glob("*.ko"):
        step("copying the modules", "strip", "--strip-debug", "-o", part / module.name, module)
    part.rename(folder)
    # These serve a run that needs no test module just as well.
    if not (plain := modules_folder(kernel, with_tests=False)).exists():
        shutil.copytree(folder, part)
        part.rename(plain)


def modules(kernel: Path) -> Path:
    folder = modules_folder(kernel)
    if not folder.exists():
        with locked("modules"):
            if not folder.exists():
                build_modules(kernel, folder)
    return use(folder)


class Supplies:
    def __init__(self, options: Namespace) -> None:
        lab = TOP / "scripts/lab"
        networked = options.device != "none"

        CACHE.mkdir(parents=True, exist_ok=True)
        step("looking for the lab's programs", TOP / "scripts/build/packages", "--only-check",
             "guest", *["lab"] * networked, *["debug"] * (options.kernel == "debug"))
        self.kernel = Path(step("getting the kernel", lab / "kernel", options.kernel))
        self.image = Path(step("making the guests' image", lab / "guest-image", self.kernel))
        self.modules = modules(self.kernel) if options.with_modules else ""
        self.qemu = (step("getting a newer QEMU", lab / "new-qemu")
                     if options.with_card or options.cables == "offloads" else "qemu-system-x86_64")
        self.card = os.environ.get("MYNA_CARD") or TOP / "build/myna-card"
        if IN_CHECKOUT and (networked or options.with_card):
            with locked("programs"):
                step("building myna and myna-card", "make", "-s", "-C", TOP, "tool", "card")
