// SPDX-License-Identifier: GPL-2.0
/*
 * The bytes that an adapter has in its interface's queue.
 *
 * A queueing discipline may drop without telling the sender, so the adapter keeps its own
 * count. Its skbs are owned by a socket, which serves no other purpose: segmentation hands
 * on only a socket's charge, and a socket outlives the module if skbs do.
 *
 * The socket's send buffer is the limit. It follows the link's rate, so that the queue lasts
 * a few milliseconds: long enough to refill it in time, and too short for CoDel to drop.
 */
#include <net/neighbour.h>
#include <net/sock.h>
#include "nic.h"

/* In the memory that skbs take, which is more than their length */
#define MIN_LIMIT	SZ_8K
#define FIRST_LIMIT	SZ_16K
#define LIMIT_PER_CPU	SZ_64K	/* one batch, which each CPU may have on its way */

/* The time in which half of the limit should drain */
#define QUICK_DRAIN	(1250 * NSEC_PER_USEC)
#define SLOW_DRAIN	(3 * NSEC_PER_MSEC)
#define LIMIT_LIFE	HZ

static void set_limit(struct myna_backlog *backlog, int limit)
{
	int most = LIMIT_PER_CPU * max(num_online_cpus(), 2U);

	WRITE_ONCE(backlog->owner->sk->sk_sndbuf, clamp(limit, MIN_LIMIT, most));
	WRITE_ONCE(backlog->adapted_at, jiffies);
}

/* An skb has been freed, and less than half of the limit is left. Any context. */
static int drained(wait_queue_entry_t *entry, unsigned int mode, int flags, void *key)
{
	struct myna_nic *nic = container_of(entry, struct myna_nic, backlog.drained);
	struct myna_backlog *backlog = &nic->backlog;
	int limit = READ_ONCE(backlog->owner->sk->sk_sndbuf);
	u64 took = myna_now() - backlog->full_at;

	list_del_init(&entry->entry);
	WRITE_ONCE(backlog->full_at, 0);
	if (took < QUICK_DRAIN)
		limit *= 2;
	for (; took > SLOW_DRAIN && limit > MIN_LIMIT; took /= 2)
		limit /= 2;
	set_limit(backlog, limit);
	myna_link_resume(&nic->eng);
	return 0;
}

/* While a socket has a waiter, each skb that is freed takes the wait queue's lock. */
static void await_drain(struct myna_backlog *backlog)
{
	wait_queue_head_t *waiters = sk_sleep(backlog->owner->sk);
	unsigned long flags;

	spin_lock_irqsave(&waiters->lock, flags);
	if (!backlog->full_at) {
		__add_wait_queue(waiters, &backlog->drained);
		/* Pairs with the barrier of a CPU that sees this, and so relies on the waiter. */
		smp_store_release(&backlog->full_at, myna_now());
	}
	spin_unlock_irqrestore(&waiters->lock, flags);
}

/* As myna_env_tx_room(). This CPU has @unsent bytes that are not charged yet. */
int myna_backlog_room(struct myna_nic *nic, unsigned int unsent)
{
	struct myna_backlog *backlog = &nic->backlog;
	struct sock *sk = backlog->owner->sk;
	int limit, room;

	/* The link may have got slower while the limit was not reached. */
	if (time_after(jiffies, READ_ONCE(backlog->adapted_at) + LIMIT_LIFE))
		set_limit(backlog, min(READ_ONCE(sk->sk_sndbuf), FIRST_LIMIT));

	limit = READ_ONCE(sk->sk_sndbuf);
	room = limit - sk_wmem_alloc_get(sk) - unsent;
	if (likely(room > 0))
		return READ_ONCE(backlog->full_at) && !sock_writeable(sk) ? 0 : room;

	if (!READ_ONCE(backlog->full_at))
		await_drain(backlog);
	/* Pairs with skwq_has_sleeper(): either that sees the waiter, or this sees the room. */
	smp_mb();
	return limit - sk_wmem_alloc_get(sk) - unsent;
}

static bool neighbour_known(const struct dst_entry *dst, const union ib_gid *dgid)
{
	struct neighbour *neighbour;
	bool known;

	neighbour = dst_neigh_lookup(dst, myna_gid_is_ipv4(dgid) ? dgid->raw + 12 : dgid->raw);
	if (!neighbour)
		return false;

	known = READ_ONCE(neighbour->nud_state) & NUD_VALID;
	neigh_release(neighbour);
	return known;
}

/*
 * Count @skb, which has its route. Packets for a host that is down wait seconds for its
 * address, and must not hold up all others. So they get a quarter of the least limit.
 */
void myna_backlog_charge(struct myna_nic *nic, struct sk_buff *skb, const union ib_gid *dgid)
{
	struct sock *sk = nic->backlog.owner->sk;

	if (sk_wmem_alloc_get(sk) + skb->truesize <= MIN_LIMIT / 4 ||
	    skb_dst(skb)->dev->flags & IFF_LOOPBACK || neighbour_known(skb_dst(skb), dgid))
		skb_set_owner_w(skb, sk);
}

int myna_backlog_init(struct myna_nic *nic)
{
	struct myna_backlog *backlog = &nic->backlog;
	int err = myna_socket_unbound(&backlog->owner);

	if (err)
		return err;

	set_limit(backlog, FIRST_LIMIT);
	init_waitqueue_func_entry(&backlog->drained, drained);
	INIT_LIST_HEAD(&backlog->drained.entry);
	return 0;
}

/* The engine sends no more. Also after a failed myna_backlog_init() */
void myna_backlog_cleanup(struct myna_nic *nic)
{
	struct myna_backlog *backlog = &nic->backlog;

	if (backlog->owner) {
		remove_wait_queue(sk_sleep(backlog->owner->sk), &backlog->drained);
		sock_release(backlog->owner);
	}
}
