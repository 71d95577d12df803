// SPDX-License-Identifier: GPL-2.0
/* Packets on their way to the wire. */
#include "qp.h"

/* Add the payload to the headers at @packet, and commit it. Returns as myna_copy() does. */
static int commit(struct myna_engine *eng, const struct myna_pkt *pkt, u8 *packet, u8 *payload)
{
	struct myna_buf to = myna_buf_flat(payload);
	u32 pad = -pkt->len & 3, crc;
	int cause;

	if (!myna_crc32_copy_pays(pkt->len)) {
		cause = pkt->len ? myna_copy(&to, &pkt->data, pkt->len) : 0;
		if (!cause)
			myna_env_tx_commit(eng);
		return cause;
	}

	crc = myna_env_tx_seed(eng);
	cause = myna_copy_summed(packet, payload - packet, &pkt->data, pkt->len, &crc);
	if (cause)
		return cause;
	if (pad)
		crc = myna_crc32(crc, payload + pkt->len, pad);
	put_unaligned(cpu_to_le32(~crc), (__le32 *)(payload + pkt->len + pad));
	myna_env_tx_commit_summed(eng);
	return 0;
}

/* Returns 0, MYNA_CAUSE_LINK_MTU, or the cause for which the payload could not be read. */
int myna_transmit(struct myna_engine *eng, struct myna_counter_set *counters,
		  const struct myna_path *path, const struct myna_pkt *pkt)
{
	u32 size = myna_wire_size(pkt);
	u8 *packet;
	int cause;

	/* All else waits for room. A notice is a hint, or is sent again if it is needed. */
	if (pkt->flags & MYNA_PKT_NOTICE && !myna_link_has_reserve(eng)) {
		myna_count(counters, DROP_TX, 1);
		return 0;
	}

	packet = myna_env_tx_begin(eng, path, pkt->psn, size);
	if (IS_ERR_OR_NULL(packet))
		return packet ? MYNA_CAUSE_LINK_MTU : 0;

	cause = commit(eng, pkt, packet, myna_wire_build(pkt, packet));
	if (cause)
		return cause & ~MYNA_SOURCE_FAULT;

	trace_myna_tx(pkt);
	myna_count(counters, TX_PACKETS, 1);
	myna_count(counters, TX_BYTES, size);
	myna_tally_add(&eng->traffic->sent, myna_gid_is_multicast(&path->dgid), 1, size);
	return 0;
}

static int reply_by_wire(struct myna_rx *rx, struct myna_counter_set *counters,
			 const struct myna_path *path, const struct myna_pkt *pkt)
{
	struct myna_path back = *path;

	/* Requesters slow down only for marked READ responses, so only those are ECN-capable. */
	back.tclass &= ~MYNA_ECN_MASK;
	if (pkt->flags & MYNA_PKT_PAYLOAD)
		back.tclass |= MYNA_ECN_CAPABLE;
	return myna_transmit(rx->eng, counters, &back, pkt);
}

/* Start a batch of packets from the wire, whose replies go back by the wire. */
void myna_rx_begin(struct myna_rx *rx, struct myna_engine *eng, const struct myna_path *from,
		   const union ib_gid *to)
{
	*rx = (struct myna_rx){
		.eng = eng, .from = *from, .to = to, .now = myna_now(), .budget = MYNA_QUANTUM,
		.reply = reply_by_wire, .burst = 1,
	};
}
