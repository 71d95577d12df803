// SPDX-License-Identifier: GPL-2.0
/* Building and parsing RoCEv2 packets, from the BTH on. */
#include "wire.h"

#define BTH_SOLICITED	BIT(7)		/* byte 1 */
#define BTH_MIGRATED	BIT(6)
#define BTH_PAD		GENMASK(5, 4)
#define BTH_VERSION	GENMASK(3, 0)
#define BTH_BECN	BIT(6)		/* byte 4 */
#define BTH_ACK_REQ	BIT(7)		/* byte 8 */

#define OPCODE_OP	GENMASK(4, 0)
#define OPCODE_CNP	0x81
#define OPCODE_MASKED	0xe0		/* on RC, for MYNA_OP_MASKED_SWAP; the others follow */
#define OPCODE_HOLE	0xe2
#define OPCODE_KEEP	0xe3

#define PKEY_BASE	0x7fff
#define CNP_SIZE	16
#define DC_HEADER_SIZE	32
#define DC_VERSION	1

#define ONLY		(MYNA_PKT_FIRST | MYNA_PKT_LAST)
#define IS_SEND		(MYNA_PKT_SEND | MYNA_PKT_PAYLOAD)
#define IS_WRITE	(MYNA_PKT_WRITE | MYNA_PKT_PAYLOAD)
#define IS_DATA		(MYNA_PKT_RESPONSE | MYNA_PKT_PAYLOAD)

/* The flags that bring a header after the BTH */
#define EXTENDED	(MYNA_PKT_ATOMIC | MYNA_PKT_RETH | MYNA_PKT_AETH | MYNA_PKT_IMM | \
			 MYNA_PKT_INVALIDATE | MYNA_PKT_NOTICE)

const u16 myna_op_flags[MYNA_NUM_OPS] = {
	[IB_OPCODE_SEND_FIRST] = IS_SEND | MYNA_PKT_FIRST,
	[IB_OPCODE_SEND_MIDDLE] = IS_SEND,
	[IB_OPCODE_SEND_LAST] = IS_SEND | MYNA_PKT_LAST,
	[IB_OPCODE_SEND_LAST_WITH_IMMEDIATE] = IS_SEND | MYNA_PKT_LAST | MYNA_PKT_IMM,
	[IB_OPCODE_SEND_LAST_WITH_INVALIDATE] = IS_SEND | MYNA_PKT_LAST | MYNA_PKT_INVALIDATE,
	[IB_OPCODE_SEND_ONLY] = IS_SEND | ONLY,
	[IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE] = IS_SEND | ONLY | MYNA_PKT_IMM,
	[IB_OPCODE_SEND_ONLY_WITH_INVALIDATE] = IS_SEND | ONLY | MYNA_PKT_INVALIDATE,

	[IB_OPCODE_RDMA_WRITE_FIRST] = IS_WRITE | MYNA_PKT_FIRST | MYNA_PKT_RETH,
	[IB_OPCODE_RDMA_WRITE_MIDDLE] = IS_WRITE,
	[IB_OPCODE_RDMA_WRITE_LAST] = IS_WRITE | MYNA_PKT_LAST,
	[IB_OPCODE_RDMA_WRITE_LAST_WITH_IMMEDIATE] = IS_WRITE | MYNA_PKT_LAST | MYNA_PKT_IMM,
	[IB_OPCODE_RDMA_WRITE_ONLY] = IS_WRITE | ONLY | MYNA_PKT_RETH,
	[IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE] = IS_WRITE | ONLY | MYNA_PKT_RETH | MYNA_PKT_IMM,

	[IB_OPCODE_RDMA_READ_REQUEST] = MYNA_PKT_READ | ONLY | MYNA_PKT_RETH,
	[IB_OPCODE_RDMA_READ_RESPONSE_FIRST] = IS_DATA | MYNA_PKT_AETH,
	[IB_OPCODE_RDMA_READ_RESPONSE_MIDDLE] = IS_DATA,
	[IB_OPCODE_RDMA_READ_RESPONSE_LAST] = IS_DATA | MYNA_PKT_AETH,
	[IB_OPCODE_RDMA_READ_RESPONSE_ONLY] = IS_DATA | MYNA_PKT_AETH,

	[IB_OPCODE_COMPARE_SWAP] = MYNA_PKT_ATOMIC | ONLY,
	[IB_OPCODE_FETCH_ADD] = MYNA_PKT_ATOMIC | ONLY,
	[MYNA_OP_MASKED_SWAP] = MYNA_PKT_ATOMIC | ONLY | MYNA_PKT_MASKS,
	[MYNA_OP_MASKED_ADD] = MYNA_PKT_ATOMIC | ONLY | MYNA_PKT_MASKS,
	[MYNA_OP_NARROW_SWAP] = MYNA_PKT_ATOMIC | ONLY | MYNA_PKT_MASKS,
	[MYNA_OP_NARROW_ADD] = MYNA_PKT_ATOMIC | ONLY | MYNA_PKT_MASKS,

	[IB_OPCODE_ACKNOWLEDGE] = MYNA_PKT_RESPONSE | MYNA_PKT_AETH,
	[IB_OPCODE_ATOMIC_ACKNOWLEDGE] = MYNA_PKT_RESPONSE | MYNA_PKT_AETH | MYNA_PKT_ORIGINAL,
	[MYNA_OP_CNP] = MYNA_PKT_NOTICE,
	[MYNA_OP_HOLE] = MYNA_PKT_NOTICE,
	[MYNA_OP_KEEP] = MYNA_PKT_NOTICE,
	[MYNA_OP_DC_CONTROL] = MYNA_PKT_NOTICE,
};

/* The operations that each transport has under its own three bits */
#define STANDARD_OPS	(GENMASK(IB_OPCODE_SEND_ONLY_WITH_INVALIDATE, 0) & ~BIT(0x15))
#define MASKED_OPS	(BIT(MYNA_OP_MASKED_SWAP) | BIT(MYNA_OP_MASKED_ADD) | \
			 BIT(MYNA_OP_NARROW_SWAP) | BIT(MYNA_OP_NARROW_ADD))

static const u32 transport_ops[8] = {
	[MYNA_RC >> 5] = STANDARD_OPS,
	[MYNA_UC >> 5] = GENMASK(IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE, 0),
	[MYNA_UD >> 5] = BIT(IB_OPCODE_SEND_ONLY) | BIT(IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE),
	[MYNA_XRC >> 5] = STANDARD_OPS,
	[MYNA_DC >> 5] = STANDARD_OPS | MASKED_OPS | BIT(MYNA_OP_DC_CONTROL),
};

static bool has_xrceth(const struct myna_pkt *pkt)
{
	return pkt->transport == MYNA_XRC && pkt->flags & MYNA_PKT_REQUEST;
}

/* Most packets of a long message have the BTH alone. */
static bool is_bare(const struct myna_pkt *pkt)
{
	return !(pkt->flags & EXTENDED) && pkt->transport <= MYNA_UC;
}

static u32 extensions_size(const struct myna_pkt *pkt)
{
	u16 flags = pkt->flags;

	return (pkt->op == MYNA_OP_CNP ? CNP_SIZE : 0) +
	       (pkt->op == MYNA_OP_HOLE ? 4 : 0) +
	       (pkt->transport == MYNA_DC ? DC_HEADER_SIZE : 0) +
	       (pkt->transport == MYNA_UD ? 8 : 0) +
	       (has_xrceth(pkt) ? 4 : 0) +
	       (flags & MYNA_PKT_RETH ? 16 : 0) +
	       (flags & MYNA_PKT_ATOMIC ? 28 : 0) +
	       (flags & MYNA_PKT_MASKS ? 16 : 0) +
	       (flags & MYNA_PKT_AETH ? 4 : 0) +
	       (flags & MYNA_PKT_ORIGINAL ? 8 : 0) +
	       (flags & (MYNA_PKT_IMM | MYNA_PKT_INVALIDATE) ? 4 : 0);
}

static __always_inline u32 header_size(const struct myna_pkt *pkt)
{
	return MYNA_BTH_SIZE + (is_bare(pkt) ? 0 : extensions_size(pkt));
}

u32 myna_wire_size(const struct myna_pkt *pkt)
{
	return header_size(pkt) + ALIGN(pkt->len, 4) + MYNA_ICRC_SIZE;
}

static void put32(u8 **pos, u32 value)
{
	put_unaligned_be32(value, *pos);
	*pos += 4;
}

/* A byte and a 24-bit number, as most words of these headers are */
static void put8_24(u8 **pos, u8 top, u32 rest)
{
	put32(pos, (u32)top << 24 | (rest & MYNA_24BIT));
}

static void put64(u8 **pos, u64 value)
{
	put_unaligned_be64(value, *pos);
	*pos += 8;
}

static u32 get32(u8 **pos)
{
	*pos += 4;
	return get_unaligned_be32(*pos - 4);
}

static u32 get8_24(u8 **pos, u8 *top)
{
	*top = **pos;
	return get32(pos) & MYNA_24BIT;
}

static u64 get64(u8 **pos)
{
	*pos += 8;
	return get_unaligned_be64(*pos - 8);
}

static u8 opcode_of(const struct myna_pkt *pkt)
{
	if (likely(pkt->op < MYNA_OP_MASKED_SWAP))
		return pkt->transport | pkt->op;
	if (pkt->op == MYNA_OP_CNP)
		return OPCODE_CNP;
	if (pkt->op == MYNA_OP_HOLE)
		return OPCODE_HOLE;
	if (pkt->op == MYNA_OP_KEEP)
		return OPCODE_KEEP;
	if (pkt->flags & MYNA_PKT_MASKS && pkt->transport == MYNA_RC)
		return OPCODE_MASKED + pkt->op - MYNA_OP_MASKED_SWAP;
	return pkt->transport | pkt->op;
}

/* Write the headers and the padding. Returns where the payload goes. */
u8 *myna_wire_build(const struct myna_pkt *pkt, u8 *packet)
{
	u32 pad = -pkt->len & 3;
	u8 *pos = packet, bits;

	/* Whole words only: the CRC's load of one stalls if it was stored in parts. */
	bits = (pkt->solicited ? BTH_SOLICITED : 0) | FIELD_PREP(BTH_PAD, pad) |
	       (pkt->op == MYNA_OP_CNP ? 0 : BTH_MIGRATED);
	put8_24(&pos, opcode_of(pkt), bits << 16 | MYNA_DEFAULT_PKEY);
	put8_24(&pos, pkt->op == MYNA_OP_CNP ? BTH_BECN : 0, pkt->dqpn);
	put8_24(&pos, (pkt->ack_req ? BTH_ACK_REQ : 0) | pkt->tag, pkt->psn);
	if (is_bare(pkt) && !pad)
		return pos;

	if (pkt->op == MYNA_OP_CNP) {
		put64(&pos, 0);
		put64(&pos, 0);
	} else if (pkt->op == MYNA_OP_HOLE) {
		put32(&pos, pkt->missing);
	} else if (pkt->transport == MYNA_DC) {
		put64(&pos, pkt->dc.key);
		put64(&pos, pkt->dc.stamp);
		put32(&pos, pkt->dc.nonce);
		put8_24(&pos, pkt->dc.notice, pkt->sqpn);
		put8_24(&pos, DC_VERSION << 4 | pkt->dc.log_mtu, pkt->dc.first_psn);
		put32(&pos, pkt->dc.echo);
	} else if (pkt->transport == MYNA_UD) {
		put32(&pos, pkt->qkey);
		put8_24(&pos, 0, pkt->sqpn);
	} else if (has_xrceth(pkt)) {
		put8_24(&pos, 0, pkt->srqn);
	}

	if (pkt->flags & (MYNA_PKT_RETH | MYNA_PKT_ATOMIC)) {
		put64(&pos, pkt->va);
		put32(&pos, pkt->rkey);
	}
	if (pkt->flags & MYNA_PKT_RETH)
		put32(&pos, pkt->dma_len);
	if (pkt->flags & MYNA_PKT_ATOMIC) {
		put64(&pos, pkt->atomic.swap_add);
		put64(&pos, pkt->atomic.compare);
	}
	if (pkt->flags & MYNA_PKT_MASKS) {
		put64(&pos, pkt->atomic.swap_mask);
		put64(&pos, pkt->atomic.compare_mask);
	}
	if (pkt->flags & MYNA_PKT_AETH)
		put8_24(&pos, pkt->syndrome, pkt->msn);
	if (pkt->flags & MYNA_PKT_ORIGINAL)
		put64(&pos, pkt->original);
	if (pkt->flags & (MYNA_PKT_IMM | MYNA_PKT_INVALIDATE))
		put32(&pos, be32_to_cpu(pkt->imm));

	if (pad)
		memset(pos + pkt->len, 0, pad);
	return pos;
}

static bool parse_opcode(struct myna_pkt *pkt, u8 opcode)
{
	u8 op = opcode & OPCODE_OP;

	if (transport_ops[opcode >> 5] & BIT(op))
		myna_pkt_init(pkt, opcode - op, op, 0, 0);
	else if (opcode == OPCODE_CNP)
		myna_pkt_init(pkt, MYNA_RC, MYNA_OP_CNP, 0, 0);
	else if (opcode == OPCODE_HOLE)
		myna_pkt_init(pkt, MYNA_RC, MYNA_OP_HOLE, 0, 0);
	else if (opcode == OPCODE_KEEP)
		myna_pkt_init(pkt, MYNA_RC, MYNA_OP_KEEP, 0, 0);
	else if (opcode >= OPCODE_MASKED && MASKED_OPS >> MYNA_OP_MASKED_SWAP & BIT(op))
		myna_pkt_init(pkt, MYNA_RC, MYNA_OP_MASKED_SWAP + op, 0, 0);
	else
		return false;
	return true;
}

static bool parse_dc(struct myna_pkt *pkt, u8 **pos)
{
	struct myna_dc_header *dc = &pkt->dc;
	u8 format;

	dc->key = get64(pos);
	dc->stamp = get64(pos);
	dc->nonce = get32(pos);
	pkt->sqpn = get8_24(pos, &dc->notice);
	dc->first_psn = get8_24(pos, &format);
	dc->log_mtu = format & 0xf;
	dc->echo = get32(pos);

	return format >> 4 == DC_VERSION && dc->stamp < MYNA_DC_MAX_STAMP &&
	       dc->log_mtu >= 8 && BIT(dc->log_mtu) <= MYNA_MAX_MTU &&
	       dc->notice <= MYNA_DC_CLOSE &&
	       (dc->notice != MYNA_DC_DATA) == (pkt->op == MYNA_OP_DC_CONTROL);
}

int myna_wire_parse(struct myna_pkt *pkt, u8 *packet, u32 size)
{
	u8 *pos = packet + 4;
	u32 headers, overhead;
	u8 top;

	if (size < MYNA_BTH_SIZE || packet[1] & BTH_VERSION || !parse_opcode(pkt, packet[0]))
		return MYNA_CNT_DROP_MALFORMED;

	headers = header_size(pkt);
	overhead = headers + FIELD_GET(BTH_PAD, packet[1]) + MYNA_ICRC_SIZE;
	if (size < overhead || size % 4 ||
	    size - overhead > (pkt->flags & MYNA_PKT_PAYLOAD ? MYNA_MAX_MTU : 0))
		return MYNA_CNT_DROP_MALFORMED;
	if ((get_unaligned_be16(packet + 2) & PKEY_BASE) != PKEY_BASE)
		return MYNA_CNT_DROP_PKEY;

	pkt->len = size - overhead;
	pkt->solicited = packet[1] & BTH_SOLICITED;
	pkt->dqpn = get8_24(&pos, &top);
	pkt->psn = get8_24(&pos, &top);
	pkt->ack_req = top & BTH_ACK_REQ;
	pkt->tag = top & MYNA_TAG_MASK;
	pkt->srqn = 0;
	memset(&pkt->data, 0, sizeof(pkt->data));
	pkt->data.flat = packet + headers;
	if (is_bare(pkt))
		return 0;

	if (pkt->op == MYNA_OP_HOLE) {
		pkt->missing = get32(&pos);
	} else if (pkt->transport == MYNA_DC) {
		if (!parse_dc(pkt, &pos))
			return MYNA_CNT_DROP_MALFORMED;
	} else if (pkt->transport == MYNA_UD) {
		pkt->qkey = get32(&pos);
		pkt->sqpn = get8_24(&pos, &top);
	} else if (has_xrceth(pkt)) {
		pkt->srqn = get8_24(&pos, &top);
	}

	if (pkt->flags & (MYNA_PKT_RETH | MYNA_PKT_ATOMIC)) {
		pkt->va = get64(&pos);
		pkt->rkey = get32(&pos);
	}
	if (pkt->flags & MYNA_PKT_RETH)
		pkt->dma_len = get32(&pos);
	if (pkt->flags & MYNA_PKT_ATOMIC) {
		pkt->atomic.swap_add = get64(&pos);
		pkt->atomic.compare = get64(&pos);
	}
	if (pkt->flags & MYNA_PKT_MASKS) {
		pkt->atomic.swap_mask = get64(&pos);
		pkt->atomic.compare_mask = get64(&pos);
	}
	if (pkt->flags & MYNA_PKT_AETH)
		pkt->msn = get8_24(&pos, &pkt->syndrome);
	if (pkt->flags & MYNA_PKT_ORIGINAL)
		pkt->original = get64(&pos);
	if (pkt->flags & (MYNA_PKT_IMM | MYNA_PKT_INVALIDATE))
		pkt->imm = cpu_to_be32(get32(&pos));
	return 0;
}
