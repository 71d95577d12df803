// SPDX-License-Identifier: GPL-2.0
/*
 * Copies of READ responses, from which a lost one is sent again.
 *
 * If one lost packet were read from memory again, its READ could see newer memory than
 * a later READ has. A copy has the bytes of the first time. Copies cost time and memory,
 * so a responder keeps them only while its requester reports losses.
 *
 * Responses then carry a generation. Within one, memory is read once for each PSN and
 * in PSN order, so the requester may take its packets in any order. To read an earlier
 * PSN again starts the next generation.
 */
#include "responder.h"

#define KEEP_TIME	NSEC_PER_SEC			/* after the last loss */
#define MAX_KEPT_BYTES	(MYNA_MAX_EARLY_BYTES / 4 * 3)	/* leaves room for held packets */

static void drop(struct myna_conn *conn, struct myna_copy *copy)
{
	list_del(&copy->node);
	conn->kept.count--;
	conn->kept.requests -= copy->first;
	atomic_sub(sizeof(*copy) + copy->len, &conn->qp->eng->early_bytes);
	kfree(copy);
}

static struct myna_copy *oldest(struct myna_kept *kept)
{
	return list_first_entry(&kept->packets, struct myna_copy, node);
}

static struct myna_copy *newest(struct myna_kept *kept)
{
	return list_last_entry(&kept->packets, struct myna_copy, node);
}

static void next_generation(struct myna_kept *kept)
{
	kept->generation = kept->generation % MYNA_MAX_GENERATION + 1;
}

void myna_kept_start(struct myna_conn *conn, u64 now)
{
	if (!conn->kept.until) {
		next_generation(&conn->kept);
		/* The task frees the copies if the requester falls silent. */
		myna_task_wake(&conn->qp->task);
	}
	WRITE_ONCE(conn->kept.until, now + KEEP_TIME);
}

void myna_kept_stop(struct myna_conn *conn)
{
	while (conn->kept.count)
		drop(conn, oldest(&conn->kept));
	WRITE_ONCE(conn->kept.until, 0);
}

/* A requester has at most MYNA_MAX_RD_ATOMIC requests in flight, and needs no older one. */
static void make_room(struct myna_conn *conn)
{
	struct myna_kept *kept = &conn->kept;

	while (kept->count >= MYNA_MAX_WINDOW || kept->requests > MYNA_MAX_RD_ATOMIC + 1)
		drop(conn, oldest(kept));
}

/*
 * The response @pkt is about to be read from memory. Give it its generation and, if there
 * is room, a copy as its payload. Returns 0, or the cause for which it could not be read.
 */
int myna_kept_add(struct myna_conn *conn, const struct myna_rx *rx, struct myna_pkt *pkt,
		  bool first)
{
	struct myna_kept *kept = &conn->kept;
	struct myna_copy *copy;
	struct myna_buf to;
	int cause;

	if (rx->now >= kept->until || rx->in_order) {
		myna_kept_stop(conn);
		return 0;
	}
	if (myna_before(pkt->psn, kept->next_psn)) {
		while (kept->count && !myna_before(newest(kept)->psn, pkt->psn))
			drop(conn, newest(kept));
		next_generation(kept);
	}
	pkt->tag = kept->generation;

	make_room(conn);
	copy = myna_held_alloc(rx->eng, sizeof(*copy) + pkt->len, MAX_KEPT_BYTES);
	if (!copy) {
		if (kept->count)
			drop(conn, oldest(kept));
		return 0;
	}

	*copy = (struct myna_copy){ .psn = pkt->psn, .len = pkt->len, .first = first };
	list_add_tail(&copy->node, &kept->packets);
	kept->count++;
	kept->requests += first;

	to = myna_buf_flat(copy->payload);
	cause = pkt->len ? myna_copy(&to, &pkt->data, pkt->len) : 0;
	if (cause)
		drop(conn, copy);
	else
		pkt->data = to;
	return cause & ~MYNA_SOURCE_FAULT;
}

struct myna_copy *myna_kept_find(struct myna_conn *conn, u32 psn)
{
	struct myna_copy *copy;

	list_for_each_entry_reverse(copy, &conn->kept.packets, node)
		if (!myna_before(psn, copy->psn))
			return copy->psn == psn ? copy : NULL;
	return NULL;
}
