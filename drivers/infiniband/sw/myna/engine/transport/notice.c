// SPDX-License-Identifier: GPL-2.0
/* DC notices: the packets that open no session and carry no data. */
#include "qp.h"

void myna_notice_init(struct myna_pkt *pkt, u32 from, u32 to, const struct myna_dc_header *hdr,
		      enum myna_dc_notice notice, u64 value)
{
	myna_pkt_init(pkt, MYNA_DC, MYNA_OP_DC_CONTROL, to, 0);
	pkt->sqpn = from;
	pkt->dc = *hdr;
	pkt->dc.notice = notice;
	pkt->dc.key = value;
}

/* Answer the sender of @about, without keeping any state. */
void myna_dc_notify(struct myna_rx *rx, struct myna_counter_set *counters,
		    const struct myna_pkt *about, enum myna_dc_notice notice, u64 value)
{
	struct myna_path back = rx->from;
	struct myna_pkt pkt;

	myna_notice_init(&pkt, about->dqpn, about->sqpn, &about->dc, notice, value);
	back.hop_limit = 0;
	rx->reply(rx, counters, &back, &pkt);
}

/* No QP takes @pkt. A DC sender is told so, which spares it a timeout. */
void myna_unclaimed(struct myna_rx *rx, struct myna_counter_set *counters,
		    const struct myna_pkt *pkt)
{
	if (pkt->transport != MYNA_DC)
		return;

	if (pkt->flags & MYNA_PKT_REQUEST) {
		myna_count(counters, DC_REFUSED, 1);
		myna_dc_notify(rx, counters, pkt, MYNA_DC_NO_TARGET, 0);
	} else if (pkt->dc.notice == MYNA_DC_NUDGE) {
		myna_dc_notify(rx, counters, pkt, MYNA_DC_CLOSE, 0);
	}
}
