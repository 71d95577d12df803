# SPDX-License-Identifier: GPL-2.0
"""Test myna-card from outside, as its user and as a vfio-user client. Prints TAP."""
import errno
import mmap
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

CARD = os.path.abspath(sys.argv[1])
PATIENCE = 60
PAGE = 4096
# Commands of vfio-user, and its regions
VERSION, DMA_MAP, DMA_UNMAP, SET_IRQS, READ, WRITE, RESET = 1, 2, 3, 8, 9, 10, 13
BAR0, CONFIG = 0, 7
# Commands of the firmware, and its statuses
QUERY_ADAPTER, INIT_HCA, ENABLE_HCA, SET_ISSI, NOP, ALLOC_PD = \
    0x101, 0x102, 0x104, 0x10b, 0x80d, 0x800
ALLOC_MEMIC = 0x205
BAD_OPCODE, BAD_STATE, NO_RESOURCES = 0x2, 0x4, 0xf
# The guest's memory: the command queue, a page of mailboxes, and a read-only page
QUEUE, MAILBOX, READ_ONLY, UNMAPPED = range(0x10000, 0x14000, PAGE)
TOKEN = 7


def until(condition: Callable[[], object]) -> None:
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.01)


class Client:
    def __init__(self, path: str, negotiate: bool = True) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(path)
        self.memfd = os.memfd_create("guest")
        os.ftruncate(self.memfd, 3 * PAGE)
        self.memory = mmap.mmap(self.memfd, 3 * PAGE)
        if negotiate:
            assert self.ask(VERSION, bytes(4))[0] == 0

    def send(self, command: int, body: bytes, fds: tuple[int, ...] = ()) -> None:
        message = struct.pack("HHIII", 1, command, 16 + len(body), 0, 0) + body
        socket.send_fds(self.socket, [message], fds)

    def receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            piece = self.socket.recv(size - len(data))
            assert piece, "the server hung up"
            data += piece
        return data

    def reply(self) -> tuple[int, bytes]:
        size, error = struct.unpack("4xI4xI", self.receive(16))
        return error, self.receive(size - 16)

    def ask(self, command: int, body: bytes, fds: tuple[int, ...] = ()) -> tuple[int, bytes]:
        self.send(command, body, fds)
        return self.reply()

    def is_dropped(self) -> bool:
        try:
            return not self.socket.recv(1)
        except ConnectionResetError:
            return True

    def write(self, region: int, offset: int, data: bytes) -> None:
        assert self.ask(WRITE, struct.pack("QII", offset, region, len(data)) + data)[0] == 0

    def map(self, address: int, offset: int, size: int, rights: int = 3) -> int:
        return self.ask(DMA_MAP, struct.pack("IIQQQ", 32, rights, offset, address, size),
                        (self.memfd,))[0]

    def power_on(self) -> None:
        self.write(CONFIG, 4, b"\x06")
        self.write(BAR0, 0x14, struct.pack(">I", QUEUE))

    def attach(self) -> "Client":
        assert self.map(QUEUE, 0, 2 * PAGE) == self.map(READ_ONLY, 2 * PAGE, PAGE, 1) == 0
        self.power_on()
        return self

    def deliver(self, opcode: int, argument: int = 0, inlen: int = 16, outlen: int = 16,
                chain: int = MAILBOX, token: int = TOKEN, block: int = 0) -> int:
        """Ring for a command with one mailbox, and return the slot's last byte."""
        self.memory[:64] = struct.pack(">B3xIQH6xI20xQIBxxB", 7, inlen, chain, opcode, argument,
                                       chain, outlen, TOKEN, 1)
        for page in PAGE, 2 * PAGE:
            self.memory[page:page + 576] = struct.pack(">568xIxB2x", block, token)
        self.write(BAR0, 0x18, struct.pack(">I", 1))
        return self.memory[63]

    def command(self, opcode: int, argument: int = 0, inlen: int = 16, outlen: int = 16) -> int:
        assert self.deliver(opcode, argument, inlen, outlen) == 0
        return self.memory[32]

    def start(self) -> "Client":
        assert self.command(ENABLE_HCA) == self.command(SET_ISSI, 1) == 0
        assert self.command(INIT_HCA, inlen=32) == 0
        return self


class Server:
    def __init__(self, *options: str) -> None:
        self.process = subprocess.Popen([CARD, *options, "a", "b"], stderr=subprocess.PIPE,
                                        text=True)
        self.proc = Path("/proc", str(self.process.pid))
        self.log = ""
        until(self.listens)

    def listens(self) -> bool:
        assert self.process.poll() is None, self.process.communicate()[1]
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex("b") == 0

    def holdings(self) -> tuple[int, int]:
        return (len(os.listdir(self.proc / "fd")),
                (self.proc / "maps").read_text().count("memfd:guest"))


@contextmanager
def serving(*options: str) -> Iterator[Server]:
    server = Server(*options)
    try:
        yield server
    finally:
        server.process.terminate()
        server.log = server.process.communicate(timeout=PATIENCE)[1]
    assert server.process.returncode == 0 and "internal error" not in server.log, server.log
    assert not os.path.exists("a") and not os.path.exists("b")


def ends(status: int, text: str, *arguments: str) -> None:
    done = subprocess.run([CARD, *arguments], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == status and text in done.stdout + done.stderr, done


def command_line() -> None:
    """--help, and a clear error for each misuse"""
    ends(0, "--tap IF", "--help")
    ends(2, "name at least one socket")
    ends(2, "unrecognized option", "--no-such-option", "a")
    ends(2, "number of MiB", "--memory=1G", "a")
    ends(2, "--loss takes 0 to 100", "--loss=101", "a")
    ends(2, "--rate takes", "--rate=fast", "a")
    ends(1, "File name too long", "a", "x" * 200)
    ends(1, "no/folder: No such file", "--pcap=no/folder", "a")
    ends(1, "Invalid argument", "--tap", "x" * 16, "a")
    assert not os.listdir()


def socket_paths() -> None:
    """a file or a live socket is left alone, and a stale socket is replaced"""
    Path("file").write_text("kept")
    ends(1, "file: Address already in use", "file")
    assert Path("file").read_text() == "kept"
    killed = Server()
    killed.process.kill()
    killed.process.communicate()
    with serving():
        ends(1, "a: Address already in use", "a")
        Client("a").attach().start()


def bad_messages() -> None:
    """a bad request gets an error, and a broken stream drops only its client"""
    with serving() as server:
        client, other = Client("a").attach(), Client("b").attach()
        assert client.ask(99, b"")[0] == errno.EOPNOTSUPP
        assert client.ask(READ, b"short")[0] == errno.EINVAL
        assert client.ask(READ, struct.pack("QII", PAGE - 2, CONFIG, 4))[0] == errno.EINVAL
        assert client.ask(SET_IRQS, struct.pack("5I", 20, 0x24, 2, 60, 5))[0] == errno.EINVAL
        assert client.map(MAILBOX, 0, PAGE) == errno.EEXIST
        assert client.map(UNMAPPED, 2 * PAGE, 2 * PAGE) == errno.EINVAL
        assert client.ask(DMA_UNMAP, struct.pack("IIQQ", 24, 0, QUEUE, PAGE))[0] == errno.EINVAL
        client.start()
        assert Client("a", negotiate=False).is_dropped()
        client.socket.send(struct.pack("HHIII", 1, READ, 1 << 30, 0, 0))
        assert client.is_dropped()
        early = Client("a", negotiate=False)
        early.send(RESET, b"")
        assert early.is_dropped()
        other.start()
    assert "refusing a second client" in server.log and "Message too long" in server.log


def bad_commands() -> None:
    """a bad mailbox chain gets its delivery status, and the command has no effect"""
    with serving():
        client = Client("a").attach()
        assert client.deliver(ENABLE_HCA, outlen=32, token=TOKEN + 1) >> 1 == 2
        assert client.deliver(ENABLE_HCA, outlen=32, block=1) >> 1 == 3
        assert client.deliver(ENABLE_HCA, outlen=32, chain=READ_ONLY) >> 1 == 4
        assert client.deliver(ENABLE_HCA, inlen=32, chain=UNMAPPED) >> 1 == 5
        assert client.deliver(ENABLE_HCA, inlen=32, chain=MAILBOX + 8) >> 1 == 5
        assert client.deliver(ENABLE_HCA, inlen=0xffffffff) >> 1 == 7
        assert client.deliver(ENABLE_HCA, outlen=4) >> 1 == 8
        assert client.command(ALLOC_PD) == BAD_STATE
        assert client.start().command(0x7777) == BAD_OPCODE


def no_dma() -> None:
    """without bus mastering, or once memory is unmapped, nothing is written"""
    with serving() as server:
        client = Client("a").attach().start()
        client.write(CONFIG, 4, b"\x02")
        assert client.deliver(NOP) == 1
        client.write(CONFIG, 4, b"\x06")
        assert client.deliver(NOP) == 0
        assert client.ask(DMA_UNMAP, struct.pack("IIQQ", 24, 0, QUEUE, 2 * PAGE))[0] == 0
        assert client.deliver(NOP) == 1
    assert server.log.count("share=on") == 1


def reboot() -> None:
    """a reset returns the function to its state at power-on"""
    with serving():
        client = Client("a").attach().start()
        assert client.ask(RESET, b"")[0] == 0
        assert client.deliver(NOP) == 1
        client.power_on()
        assert client.command(ALLOC_PD) == BAD_STATE
        client.start()


def faults() -> None:
    """the faults on demand last until a reset"""
    def syndrome() -> int:
        return client.ask(READ, struct.pack("QII", 0x23d, BAR0, 1))[1][16]

    with serving():
        client = Client("a").attach().start()
        client.write(CONFIG, 0xf0, b"\x01")
        assert syndrome() == 1 and client.command(ALLOC_PD) == BAD_STATE
        client.write(CONFIG, 0xf0, b"\x02")
        assert client.deliver(NOP) == 1
        client.power_on()
        assert syndrome() == 0 and client.start().command(ALLOC_PD) == 0


def killed_client() -> None:
    """a client that vanishes leaves nothing behind, and a new one starts afresh"""
    with serving() as server:
        other = Client("b")
        before = server.holdings()
        for _ in range(3):
            client = Client("a").attach().start()
            vector = os.pipe()[1]
            assert client.ask(SET_IRQS, struct.pack("5I", 20, 0x24, 2, 0, 1), (vector,))[0] == 0
            assert client.command(ALLOC_PD) == 0
            assert server.holdings() == (before[0] + 2, 1)
            client.socket.send(b"half a he")
            client.socket.close()
            until(lambda: server.holdings() == before)
        other.attach().start()


def deaf_client() -> None:
    """a client that stops reading holds nobody up, and loses no reply"""
    with serving():
        deaf = Client("a")
        deaf.socket.sendall(struct.pack("HHIIIQII", 1, READ, 32, 0, 0, 0, CONFIG, PAGE) * 1000)
        Client("b").attach().start()
        assert all(deaf.reply()[1][16:18] == b"\xb3\x15" for _ in range(1000))


def shrunk_memory() -> None:
    """a client that truncates its memory harms no other"""
    with serving():
        client, other = Client("a").attach().start(), Client("b").attach()
        os.ftruncate(client.memfd, 0)
        client.write(BAR0, 0x18, struct.pack(">I", 1))
        other.start()


def memory_limit() -> None:
    """--memory limits each function by itself"""
    with serving("--memory=1"):
        greedy = Client("a").attach().start()
        assert NO_RESOURCES in (greedy.command(ALLOC_PD) for _ in range(1 << 15))
        assert Client("b").attach().start().command(ALLOC_PD) == 0


def device_memory() -> None:
    """device memory is offered only with --device-memory"""
    def refused(*options: str) -> bool:
        with serving(*options):
            return Client("a").attach().start().command(ALLOC_MEMIC, inlen=32) == BAD_OPCODE

    assert (refused(), refused("--device-memory")) == (True, False)


def vendor_commands() -> None:
    """--no-vendor-commands takes myna's signature out of QUERY_ADAPTER"""
    def signatures(*options: str) -> int:
        with serving(*options):
            client = Client("a").attach().start()
            assert client.command(QUERY_ADAPTER, outlen=272) == 0
            return client.memory[PAGE:PAGE + 240].count(b"myna")

    assert (signatures(), signatures("--no-vendor-commands")) == (1, 0)


def wires() -> None:
    """a wire that does not read can still send, and one that breaks the framing is dropped"""
    def framed(source: int) -> bytes:
        return struct.pack(">I", 1500) + (b"\xff" * 6 + bytes([2, 0, 0, 0, 0, source])).ljust(1500)

    with serving("--wire=w1", "--wire=w2") as server:
        deaf, other = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        for end, path in (deaf, "w1"), (other, "w2"):
            end.settimeout(PATIENCE)
            until(lambda: end.connect_ex(path) == 0)
        other.sendall(framed(2) * 4000)
        deaf.sendall(framed(1))
        assert other.makefile("rb").read(1504) == framed(1)
        other.sendall(struct.pack(">I", 1 << 30))
        assert other.recv(1) == b""
    assert "ends the connection" in server.log


def idle() -> None:
    """with clients that are idle, the server does not wake"""
    with serving() as server:
        clients = [Client(path).attach().start() for path in "ab"]
        until(lambda: "State:\tS" in (server.proc / "status").read_text())
        before = (server.proc / "status").read_text().split("voluntary_ctxt_switches")[1]
        time.sleep(1)
        assert before == (server.proc / "status").read_text().split("voluntary_ctxt_switches")[1]
        assert clients[0].command(NOP) == 0


def main() -> int:
    tests = [command_line, socket_paths, bad_messages, bad_commands, no_dma, reboot, faults,
             killed_client, deaf_client, shrunk_memory, memory_limit, vendor_commands, wires,
             device_memory, idle]
    failed = False
    print(f"1..{len(tests)}")
    for number, test in enumerate(tests, 1):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            try:
                test()
                print(f"ok {number} - {test.__doc__}", flush=True)
            except Exception:
                failed = True
                print(f"not ok {number} - {test.__doc__}", *traceback.format_exc().splitlines(),
                      sep="\n#   ", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())
