# SPDX-License-Identifier: GPL-2.0
"""Compare what two drivers sent to myna-card for the same programs, field by field.

Usage: compare.py MLX5_IFC_H FOLDER

FOLDER holds pieces of a recording (myna-card --record), as DRIVER/NN-STEP for the drivers
mlx5_ib and myna_ib. Each difference must be in the file "differences", and each entry there
must occur. Object numbers are compared by what they name, and addresses by whether they are 0.
"""

import re
import sys
from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

from layouts import Fields, Layouts

# What a command creates, and the fields that name such an object
CREATES = {"ALLOC_PD": "pd", "ALLOC_XRCD": "xrcd", "ALLOC_UAR": "uar", "CREATE_CQ": "cq",
           "CREATE_QP": "qp", "CREATE_DCT": "qp", "CREATE_RMP": "srq", "CREATE_XRC_SRQ": "srq",
           "CREATE_MKEY": "mkey", "ALLOC_Q_COUNTER": "counters", "CREATE_UCTX": "uctx"}
NAMES = {"pd": "pd", "xrcd": "xrcd", "uar|uar_page": "uar", "cqn|cqn_snd|cqn_rcv": "cq",
         "qpn|remote_qpn|dctn": "qp", "rmpn|xrc_srqn|srqn_xrqn|srqn_rmpn_xrqn": "srq",
         "mkey_index": "mkey", "counter_set_id": "counters", "uid|reserved_at_10": "uctx"}
ADDRESSES = "dbr_addr|db_record_addr_l|address"
# Random, set by where the pages happen to lie, or taken in turn by ib_alloc_cq_any()
IGNORED = ("mkey_7_0|db_record_addr_h|log_page_size|log_wq_pg_sz|page_offset|page_shift"
           "|c_eqn_or_apu_element")
QP_TYPES = {0: "RC", 1: "UC", 2: "UD", 3: "XRC", 5: "DCI", 8: "GSI", 12: "REG_UMR"}
MKC = "memory_key_mkey_entry."
DESTROY_MKEY = 0x202
# The fields of a key that each bit of a UMR's mask selects
UMR_MASK = {0: "len", 6: "start_addr", 7: "pd", 17: "lr", 18: "lw", 19: "rr", 20: "rw", 21: "a",
            29: "free"}

Message = tuple[str, dict[str, object]]


def source_port(local_qpn: int, remote_qpn: int) -> int:
    """What ib_core derives for a path with no flow label."""
    label = local_qpn * remote_qpn
    label ^= label >> 20
    label = (label ^ label >> 40) & 0xfffff
    return 0xc000 | label & 0x3fff ^ label >> 14


class Recording:
    """One driver's commands and WQEs, in terms that do not depend on the run."""

    def __init__(self, layouts: Layouts) -> None:
        self.layouts = layouts
        self.objects: dict[tuple[str, int], str] = {}
        self.qp_types: dict[int, str] = {}
        self.keys: dict[int, dict[str, object]] = {}

    def step(self, path: Path) -> list[Message]:
        # An object from an earlier step is known by the command that made it.
        self.objects = {key: name.split("#")[0] for key, name in self.objects.items()}
        self.created: Counter[str] = Counter()
        messages: list[Message] = []
        for line in path.read_text().splitlines():
            _, sort, number, sent, *reply = line.split()
            if sort == "command":
                messages += self.command(bytes.fromhex(sent), bytes.fromhex(reply[0]))
            elif self.qp_types.get(int(number, 0)) == "REG_UMR":
                messages.append(self.cached_key(self.layouts.wqe(bytes.fromhex(sent), False)))
            elif int(number, 0) in self.qp_types:
                messages.append(self.wqe(int(number, 0), bytes.fromhex(sent)))
        return messages

    def symbolic(self, fields: Fields) -> dict[str, object]:
        result: dict[str, object] = {}
        for path, value in fields.items():
            name = path.split(".")[-1]
            kinds = [kind for names, kind in NAMES.items() if re.fullmatch(names, name)]
            if kinds and value not in (0, 0xffffff):
                result[path] = self.objects.get((kinds[0], value), "mlx5_core's")
            elif re.fullmatch(ADDRESSES, name):
                result[path] = bool(value)
            elif name == "key" and value:
                result[path] = self.objects.get(("mkey", value >> 8), value)
            elif not re.fullmatch(IGNORED, name):
                result[path] = value
        return result

    def command(self, sent: bytes, reply: bytes) -> list[Message]:
        name, fields = self.layouts.command(sent)
        # mlx5_core's Ethernet side sends these when it likes.
        if name.endswith(("QUERY_Q_COUNTER", "VPORT_COUNTER")) or (
                name == "MODIFY_NIC_VPORT_CONTEXT" and not fields["field_select.roce_en"]):
            return []
        result = self.symbolic(fields) | {"status": reply[0]}
        port = "qpc.primary_address_path.udp_sport"
        if fields.get(port) and fields[port] == source_port(fields["qpn"],
                                                            fields["qpc.remote_qpn"]):
            result[port] = "from the QP numbers"

        number = int.from_bytes(reply[9:12], "big")
        if name == "CREATE_MKEY":
            self.keys[number] = result
            # An empty key in a PD from an earlier step is for mlx5_ib's cache.
            if fields[MKC + "free"] and result[MKC + "pd"] == "ALLOC_PD":
                return []
        if name in CREATES and not reply[0]:
            self.name_object(name, number)
        if name == "CREATE_QP":
            self.qp_types[number] = QP_TYPES[fields["qpc.st"]]
        if name.endswith("_QP"):
            name += ":" + self.qp_types.get(number if name == "CREATE_QP" else fields["qpn"], "?")
        return [(name, result)]

    def name_object(self, command: str, number: int) -> None:
        self.created[command] += 1
        self.objects[CREATES[command], number] = f"{command}#{self.created[command]}"

    def wqe(self, qpn: int, sent: bytes) -> Message:
        fields = self.layouts.wqe(sent, self.qp_types[qpn] in ("UD", "GSI"))
        return f"WQE_{fields['ctrl.opcode']:02x}:{self.qp_types[qpn]}", self.symbolic(fields)

    def cached_key(self, umr: Fields) -> Message:
        """mlx5_ib keeps empty keys, and fills and frees them by UMR. Give the equal command."""
        number = umr["ctrl.key"] >> 8
        if umr["mkc.free"]:
            request = (DESTROY_MKEY << 112 | number << 32).to_bytes(16, "big")
            name, fields = self.layouts.command(request)
            return name, self.symbolic(fields) | {"status": 0}
        self.name_object("CREATE_MKEY", number)
        changed = self.symbolic(umr)
        return "CREATE_MKEY", self.keys[number] | {
            MKC + name: changed["mkc." + name]
            for bit, name in UMR_MASK.items() if umr["umr.mkey_mask"] >> bit & 1}


def compare(stock: list[Message], ours: list[Message], found: dict[str, str], step: str) -> int:
    """Pair the messages of each name in order. Returns the number of fields compared."""
    by_name: list[dict[str, list[dict[str, object]]]] = [defaultdict(list), defaultdict(list)]
    compared = 0
    for side, messages in zip(by_name, (stock, ours)):
        for name, fields in messages:
            side[name].append(fields)
    for name in sorted({*by_name[0], *by_name[1]}):
        theirs, mine = by_name[0][name], by_name[1][name]
        if len(theirs) != len(mine):
            more = "mlx5_ib" if len(theirs) > len(mine) else "myna_ib"
            found.setdefault(f"{step} {name} more-from-{more}", f"{len(theirs)}, {len(mine)}")
        for one, other in zip(theirs, mine):
            compared += len(one)
            for field in sorted({*one, *other}):
                if one.get(field) != other.get(field):
                    found.setdefault(f"{step} {name} {field}",
                                     f"{one.get(field)}, {other.get(field)}")
    return compared


def main() -> int:
    layouts, folder = Layouts(Path(sys.argv[1])), Path(sys.argv[2])
    stock, ours = Recording(layouts), Recording(layouts)
    found: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for path in sorted((folder / "mlx5_ib").iterdir()):
        theirs, mine = stock.step(path), ours.step(folder / "myna_ib" / path.name)
        step = path.name.split("-", 1)[1]
        if step == "warm-up":
            continue
        if not theirs or not mine:
            sys.exit(f"nothing was recorded for {step}")
        counts["fields"] += compare(theirs, mine, found, step)
        counts.update("WQEs" if name.startswith("WQE") else "commands" for name, _ in mine)

    lines = Path(__file__).with_name("differences").read_text().splitlines()
    listed = [line for line in lines if line and not line.startswith("#")]
    faults = [f"not listed: {key} (mlx5_ib, myna_ib: {values})" for key, values in found.items()
              if not any(fnmatchcase(key, line.removeprefix("sometimes ")) for line in listed)]
    faults += [f"listed, but not seen: {pattern}" for pattern in listed
               if not pattern.startswith("sometimes ")
               and not any(fnmatchcase(key, pattern) for key in found)]
    print(*faults, f"{counts['commands']} commands, {counts['WQEs']} WQEs, "
          f"{counts['fields']} fields; {len(listed)} kinds of difference are listed", sep="\n")
    return bool(faults) or not counts["WQEs"]


if __name__ == "__main__":
    sys.exit(main())
