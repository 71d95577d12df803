// SPDX-License-Identifier: GPL-2.0
/* Closing a memory key to the copies that use it, and opening it again. */
#include "mem.h"

#define CLOSED		INT_MIN

/* A new key is closed, and dead until the firmware has given it a number. */
void myna_mkey_init(struct myna_mkey *mkey)
{
	spin_lock_init(&mkey->lock);
	atomic_set(&mkey->state, CLOSED);
	mkey->dead = true;
}

/* Refuse new copies, and wait for those in flight, which take no lock and cannot sleep. */
void myna_mkey_close(struct myna_mkey *mkey)
{
	lockdep_assert_held(&mkey->lock);
	if (!myna_mkey_is_open(mkey))
		return;

	atomic_add(CLOSED, &mkey->state);
	/* Pairs with the release in put_key(). */
	while (atomic_read_acquire(&mkey->state) != CLOSED)
		cpu_relax();
}

void myna_mkey_open(struct myna_mkey *mkey)
{
	lockdep_assert_held(&mkey->lock);
	/* Pairs with the increment in get_key(). */
	atomic_set_release(&mkey->state, 0);
}

/* How many pages the range of a closed key spans. Returns 0 or a command status. */
int myna_mkey_pages(const struct myna_mkey *mkey, u64 *count)
{
	if (mkey->page_shift < MLX5_ADAPTER_PAGE_SHIFT || mkey->page_shift > 31 ||
	    mkey->offset >> mkey->page_shift || mkey->len >> 62 ||
	    (mkey->len && mkey->start + mkey->len - 1 < mkey->start))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	*count = (mkey->offset + mkey->len + BIT_ULL(mkey->page_shift) - 1) >> mkey->page_shift;
	return 0;
}
