/* SPDX-License-Identifier: GPL-2.0 */
/* Same-host delivery, as the requester uses it. */
#ifndef MYNA_LOCAL_H
#define MYNA_LOCAL_H

#include "qp.h"

/**
 * struct myna_local - a requester's channel to a responder on this host
 * @rx: the batch that the responder sees
 * @sender: the requester's QP, whose sq.lock is held while the channel is in use
 */
struct myna_local {
	struct myna_rx rx;
	struct myna_qp *sender;
};

bool myna_local_open(struct myna_local *local, struct myna_qp *qp, const struct myna_path *path);
void myna_local_count(const struct myna_local *local, bool inbound, u32 copies, u32 packets,
		      u32 bytes);
int myna_local_deliver(struct myna_local *local, struct myna_pkt *pkt);

#endif
