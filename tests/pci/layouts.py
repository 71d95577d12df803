# SPDX-License-Identifier: GPL-2.0
"""Split commands and WQEs into named fields. The commands' come from the kernel's header."""

import re
from pathlib import Path

Fields = dict[str, int]
Layout = list[tuple[str, int]]  # names, and widths in bits

MEMBER = re.compile(r"(?:u8|(?:struct|union)\s+mlx5_ifc_(\w+)_bits)\s+(\w+)((?:\[\w*\])*);")
IRREGULAR = {"2RST_QP": "qp_2rst", "2ERR_QP": "qp_2err", "SQD_RTS_QP": "sqd2rts_qp",
             "ACCESS_REG": "access_register", "SET_FLOW_TABLE_ENTRY": "set_fte",
             "DELETE_FLOW_TABLE_ENTRY": "delete_fte"}

CONTROL = "opmod:8 index:16 opcode:8 qpn:24 ds:8 signature:24 fm_ce_se:8"
VECTOR = ("qkey:32 reserved:32 extended:8 remote_qpn:24 stat_rate_sl:8 fl_mlid:8 udp_sport:16 "
          "reserved2:32 rmac:48 tclass:8 hop_limit:8 grh_gid_fl:32 rgid:128")
UMR = "flags:32 octwords:16 offset:16 mkey_mask:64 reserved:256"
REMOTE = "raddr:64 key:32 reserved:32"
DATA = "byte_count:32 key:32 address:64"
SEND_INVALIDATE, UMR_OPCODE = 0x01, 0x25
HAS_REMOTE = (0x08, 0x09, 0x10)
UMR_INLINE = 1 << 31


def parse(text: str) -> Layout:
    return [(name, int(bits)) for name, bits in (word.split(":") for word in text.split())]


def split(data: bytes, layout: Layout, prefix: str = "") -> Fields:
    """Fields beyond the end of the data are left out."""
    whole, left, fields = int.from_bytes(data, "big"), 8 * len(data), {}
    for name, bits in layout:
        left -= bits
        if left >= 0:
            fields[prefix + name] = whole >> left & (1 << bits) - 1
    return fields


class Layouts:
    def __init__(self, header: Path) -> None:
        text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
        self.opcodes = {int(code, 16): name for name, code in
                        re.findall(r"MLX5_CMD_OP_(\w+)\s*= (0x\w+)", text)}
        self.bodies = {name: (kind, body) for kind, name, body in re.findall(
            r"^(struct|union) mlx5_ifc_(\w+)_bits \{(.*?)^\};", text, flags=re.S | re.M)}
        self.known: dict[str, Layout] = {}

    def layout(self, name: str) -> Layout:
        if name not in self.known:
            kind, body = self.bodies[name]
            members = [self.member(*match) for match in MEMBER.findall(body)]
            widest = max(members, key=lambda member: sum(bits for _, bits in member))
            self.known[name] = widest if kind == "union" else sum(members, [])
        return self.known[name]

    def member(self, inner: str, name: str, dimensions: str) -> Layout:
        count = 1
        for size in re.findall(r"\[(\w*)\]", dimensions):
            count *= int(size or "0", 0)
        if inner and inner not in self.bodies:
            return []  # from another header, and only ever a lesser member of a union
        if not inner:
            return [(name, count)] if count else []
        return [(f"{name}.{field}", bits) for field, bits in self.layout(inner)] * count

    def command(self, data: bytes) -> tuple[str, Fields]:
        """A page list is left out, but for whether there is one and its flag bits."""
        name = self.opcodes[int.from_bytes(data[:2], "big")]
        layout = self.layout(IRREGULAR.get(name, name.lower()) + "_in")
        size = sum(bits for _, bits in layout) // 8
        fields = split(data[:size], layout) | {"length": min(len(data), size + 1)}
        if len(data) >= size + 8:
            fields["page_flags"] = data[size + 7]
        return name, fields

    def wqe(self, data: bytes, datagram: bool) -> Fields:
        opcode = data[3]
        last = "key" if opcode in (SEND_INVALIDATE, UMR_OPCODE) else "immediate"
        fields = split(data[:16], parse(f"{CONTROL} {last}:32"), "ctrl.")
        at = 16

        def take(prefix: str, layout: Layout) -> None:
            nonlocal at
            size = sum(bits for _, bits in layout) // 8
            fields.update(split(data[at:at + size], layout, prefix))
            at += size

        if opcode == UMR_OPCODE:
            take("umr.", parse(UMR))
            take("mkc.", self.layout("mkc"))
            fields["mkc.page_shift"] = fields.pop("mkc.log_page_size")
            if fields["umr.flags"] & UMR_INLINE:
                return fields | split(data[at:at + 8], parse("address:56 flags:8"), "page.")
        elif datagram:
            take("av.", parse(VECTOR))
        elif opcode in HAS_REMOTE:
            take("remote.", parse(REMOTE))
        while at < len(data):
            if data[at] & 0x80:
                # The inline bytes themselves are the program's, and random.
                return fields | split(data[at:at + 4], parse("byte_count:32"), "inline.")
            take(f"data{at // 16}.", parse(DATA))
        return fields
