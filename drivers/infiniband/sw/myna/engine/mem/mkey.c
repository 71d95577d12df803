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
void myna_mkey_close(struct myna_engine *eng, struct myna_mkey *mkey)
{
	lockdep_assert_held(&mkey->lock);
	if (!myna_mkey_is_open(mkey))
		return;

	atomic_add(CLOSED, &mkey->state);
	if (!mkey->counted)
		myna_pages_fence(eng);
	/* Pairs with the release in put_key(). */
	while (atomic_read_acquire(&mkey->state) != CLOSED)
		cpu_relax();
}

void myna_mkey_open(struct myna_mkey *mkey)
{
	lockdep_assert_held(&mkey->lock);
	/* Pairs with the acquire in hold(). */
	atomic_set_release(&mkey->state, 0);
}

/* Whether an MTT key's range and page size make sense */
bool myna_mapping_valid(const struct myna_mapping *map)
{
	return map->page_shift >= MLX5_ADAPTER_PAGE_SHIFT && map->page_shift <= 31 &&
	       !(map->offset >> map->page_shift) && !(map->len >> 62) &&
	       (!map->len || map->start + map->len - 1 >= map->start);
}

/* How many pages a valid mapping spans */
u64 myna_mapping_pages(const struct myna_mapping *map)
{
	return (map->offset + map->len + BIT_ULL(map->page_shift) - 1) >> map->page_shift;
}
