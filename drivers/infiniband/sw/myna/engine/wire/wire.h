/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Packets: their headers on the wire, and the parsed form that the engine uses.
 *
 * This folder is the lowest layer. Its functions are pure: they know no adapter,
 * take no lock, and may be called in any context.
 */
#ifndef MYNA_WIRE_H
#define MYNA_WIRE_H

#include <platform.h>
#include <myna/desc.h>
#include <rdma/ib_pack.h>

#define MYNA_BTH_SIZE		12
#define MYNA_ICRC_SIZE		4
#define MYNA_DEFAULT_PKEY	0xffff
#define MYNA_ROCE_PORT		4791
#define MYNA_MIN_SPORT		0xc000
#define MYNA_MAX_MTU		4096
#define MYNA_MAX_HEADERS	96
#define MYNA_MAX_PACKET		(MYNA_MAX_HEADERS + MYNA_MAX_MTU + MYNA_ICRC_SIZE)

/* The top three bits of an opcode */
enum myna_transport {
	MYNA_RC = 0x00,
	MYNA_UC = 0x20,
	MYNA_UD = 0x60,
	MYNA_XRC = 0xa0,
	MYNA_DC = 0xc0,		/* from the manufacturers' range */
};

/*
 * Operations are the low five bits of an opcode, IB_OPCODE_SEND_FIRST and so
 * on, or one of these, which wire.c gives opcodes of their own.
 */
enum {
	MYNA_OP_MASKED_SWAP = 0x18,
	MYNA_OP_MASKED_ADD,
	MYNA_OP_CNP,
	MYNA_OP_HOLE,
	MYNA_OP_KEEP,
	MYNA_OP_NARROW_SWAP = 0x1d,	/* masked, on 4 bytes */
	MYNA_OP_NARROW_ADD,
	MYNA_OP_DC_CONTROL = 0x1f,
	MYNA_NUM_OPS
};

/* What an operation is, and which headers it has */
enum {
	MYNA_PKT_SEND = BIT(0),
	MYNA_PKT_WRITE = BIT(1),
	MYNA_PKT_READ = BIT(2),
	MYNA_PKT_ATOMIC = BIT(3),
	MYNA_PKT_RESPONSE = BIT(4),
	MYNA_PKT_FIRST = BIT(5),
	MYNA_PKT_LAST = BIT(6),
	MYNA_PKT_PAYLOAD = BIT(7),
	MYNA_PKT_RETH = BIT(8),
	MYNA_PKT_AETH = BIT(9),
	MYNA_PKT_IMM = BIT(10),
	MYNA_PKT_INVALIDATE = BIT(11),
	MYNA_PKT_MASKS = BIT(12),
	MYNA_PKT_ORIGINAL = BIT(13),
	MYNA_PKT_NOTICE = BIT(14),

	MYNA_PKT_REQUEST = MYNA_PKT_SEND | MYNA_PKT_WRITE | MYNA_PKT_READ | MYNA_PKT_ATOMIC,
};

extern const u16 myna_op_flags[MYNA_NUM_OPS];

/* The AETH's syndrome */
#define MYNA_AETH_KIND		GENMASK(7, 5)
#define MYNA_AETH_VALUE		GENMASK(4, 0)

enum {
	MYNA_ACK = 0x1f,		/* with no credit count */
	MYNA_NAK_RNR = 0x20,		/* plus the timer */
	MYNA_NAK_SEQUENCE = 0x60,
	MYNA_NAK_INVALID = 0x61,
	MYNA_NAK_ACCESS = 0x62,
	MYNA_NAK_OPERATION = 0x63,
};

/* What a DC control packet says; Documentation/dc.rst has the protocol. */
enum myna_dc_notice {
	MYNA_DC_DATA,
	MYNA_DC_BUSY,
	MYNA_DC_STALE,
	MYNA_DC_WRONG_KEY,
	MYNA_DC_NO_TARGET,
	MYNA_DC_NUDGE,
	MYNA_DC_CLOSE,
};

/*
 * Seven reserved bits of the BTH, which are 0 unless the peer is known to be myna. A response
 * has its generation there (see transport/kept.c). A duplicate request that asks for its own
 * PSNs alone has the last generation that the requester has seen.
 */
#define MYNA_TAG_MASK		0x7f
#define MYNA_MAX_GENERATION	126
#define MYNA_TAG_KEEP		127	/* as MYNA_OP_KEEP, which cannot name a DC session */

/* Set in the length of a hole report that is a reminder of the first hole */
#define MYNA_HOLE_REMINDER	BIT(31)

#define MYNA_DC_MAX_STAMP	BIT_ULL(62)
#define MYNA_DC_ECHO_SHIFT	20	/* from nanoseconds to about a millisecond */

struct myna_dc_header {
	u64 key;		/* in a STALE notice, the stamp to exceed */
	u64 stamp;
	u32 nonce;
	u32 first_psn;
	u32 echo;
	u8 notice;
	u8 log_mtu;
};

/* How to reach a peer. A received packet's path leads back to its sender. */
struct myna_path {
	union ib_gid dgid;
	u32 flow_label;
	u16 sport;
	u8 dmac[ETH_ALEN];	/* unused where the environment routes by address */
	u8 gid_index;
	u8 tclass;
	u8 hop_limit;
	u8 sl;			/* the priority in a VLAN tag */
};

#define MYNA_ECN_MASK		3
#define MYNA_ECN_CAPABLE	2
#define MYNA_ECN_CONGESTED	3

struct myna_atomic {
	u64 swap_add;
	u64 compare;
	u64 swap_mask;		/* field boundaries, in a masked add */
	u64 compare_mask;
};

static inline u32 myna_atomic_size(u8 op)
{
	return op == MYNA_OP_NARROW_SWAP || op == MYNA_OP_NARROW_ADD ? sizeof(u32) : sizeof(u64);
}

struct myna_owner;

/**
 * struct myna_buf - where a payload is, for myna_copy()
 * @flat: the engine's own memory, or NULL
 * @sge: keyed ranges, which are checked at every use
 * @owner: on whose behalf the keys are used
 * @offset: bytes of the keyed ranges to skip
 * @head: if there are both kinds, the bytes at @flat that come before the ranges
 * @nsge: entries in @sge
 * @access: the one MLX5_PERM_* right that the keys must have
 */
struct myna_buf {
	u8 *flat;
	const struct mlx5_wqe_data_seg *sge;
	const struct myna_owner *owner;
	u32 offset;
	u16 head;
	u8 nsge;
	u8 access;
};

static inline struct myna_buf myna_buf_flat(void *ptr)
{
	return (struct myna_buf){ .flat = ptr };
}

/*
 * A packet. Only the fields of the headers that it has are meaningful.
 *
 * Same-host delivery hands over this structure itself, with @data still in the
 * sender's memory. One structure may then stand for @npsn packets.
 */
struct myna_pkt {
	u8 transport;
	u8 op;
	bool solicited;
	bool ack_req;
	u16 flags;
	u8 syndrome;
	u8 tag;
	u32 dqpn;
	u32 sqpn;
	u32 psn;
	u32 npsn;
	u32 msn;
	u32 qkey;
	u32 srqn;
	u32 rkey;
	u32 dma_len;
	u32 missing;		/* PSNs in a hole */
	u32 len;
	__be32 imm;		/* or the key to invalidate */
	u64 va;
	u64 original;
	struct myna_atomic atomic;
	struct myna_dc_header dc;
	struct myna_buf data;
};

static inline void myna_pkt_init(struct myna_pkt *pkt, u8 transport, u8 op, u32 dqpn, u32 psn)
{
	pkt->transport = transport;
	pkt->op = op;
	pkt->flags = myna_op_flags[op];
	pkt->solicited = false;
	pkt->ack_req = false;
	pkt->tag = 0;
	pkt->dqpn = dqpn;
	pkt->psn = psn;
	pkt->npsn = 1;
	pkt->len = 0;
}

/*
 * The engine counts PSNs in 32 bits, so that even the longest message lies
 * within half the space. This is how far a 24-bit @psn is ahead of @base.
 */
static inline s32 myna_psn_diff(u32 psn, u32 base)
{
	return sign_extend32(psn - base, 23);
}

static inline bool myna_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

static inline u32 myna_packets(u32 len, unsigned int log_mtu)
{
	return len ? ((len - 1) >> log_mtu) + 1 : 1;
}

static inline bool myna_gid_is_ipv4(const union ib_gid *gid)
{
	return !gid->global.subnet_prefix &&
	       be64_to_cpu(gid->global.interface_id) >> 32 == 0xffff;
}

static inline bool myna_gid_is_multicast(const union ib_gid *gid)
{
	return myna_gid_is_ipv4(gid) ? gid->raw[12] >> 4 == 0xe : gid->raw[0] == 0xff;
}

static inline bool myna_gid_equal(const union ib_gid *a, const union ib_gid *b)
{
	return a->global.interface_id == b->global.interface_id &&
	       a->global.subnet_prefix == b->global.subnet_prefix;
}

/*
 * What the ICRC covers before the BTH, with the fields that routers change set
 * to ones. All the packets of a flow share one prefix.
 */
struct myna_icrc_prefix {
	u8 bytes[8 + 40 + 8];
	u8 len;

	/* The previous packet's values, from which myna_icrc() derives the next CRC */
	u32 size;
	u32 variant;
	u32 crc;
};

#define MYNA_ICRC_FLIPS		24
extern const u32 myna_icrc_flips[MYNA_ICRC_FLIPS];

#define MYNA_GRH_SIZE		40
#define MYNA_IP_DONT_FRAGMENT	0x4000

void myna_wire_grh(u8 *grh, const struct myna_path *from, const union ib_gid *to, u32 size);
void myna_icrc_prefix(struct myna_icrc_prefix *prefix, const union ib_gid *sgid,
		      const union ib_gid *dgid, u16 sport, u16 ip_flags);
void myna_wire_grh_v1(u8 *grh, const struct myna_path *from, const union ib_gid *to, u32 size);
void myna_icrc_prefix_v1(struct myna_icrc_prefix *prefix, const union ib_gid *sgid,
			 const union ib_gid *dgid);
u32 myna_icrc_seed(struct myna_icrc_prefix *prefix, u16 ip_id, const u8 *packet, u32 size);
__le32 myna_icrc(struct myna_icrc_prefix *prefix, u16 ip_id, const u8 *packet, u32 size);

u32 myna_wire_size(const struct myna_pkt *pkt);
u8 *myna_wire_build(const struct myna_pkt *pkt, u8 *packet);
/* Returns 0, or the enum myna_counter under which to drop the packet. */
int myna_wire_parse(struct myna_pkt *pkt, u8 *packet, u32 size);

#endif
