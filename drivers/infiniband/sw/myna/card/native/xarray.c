// SPDX-License-Identifier: GPL-2.0
/* The kernel's xarray, as far as the engine uses it: three levels of 256 slots. */
#include <platform.h>

#define LEVEL_BITS	8
#define SLOTS		BIT(LEVEL_BITS)
#define TOP_SHIFT	(2 * LEVEL_BITS)
#define MAX_INDEX	(BIT(TOP_SHIFT + LEVEL_BITS) - 1)

/* A node is freed with its last entry. */
struct xa_node {
	void *slots[SLOTS];
	u32 used;
	struct rcu_head rcu;
};

void *xa_load(struct xarray *xa, unsigned long index)
{
	struct xa_node *node = index <= MAX_INDEX ? rcu_dereference_raw(xa->root) : NULL;

	for (int shift = TOP_SHIFT; node && shift >= 0; shift -= LEVEL_BITS)
		node = rcu_dereference_raw(node->slots[(index >> shift) % SLOTS]);
	return node;
}

static void *first_below(struct xa_node *node, int shift, unsigned long *index)
{
	for (u32 slot = (*index >> shift) % SLOTS; slot < SLOTS; slot++) {
		void *entry = node->slots[slot];

		if (!entry)
			*index = ((*index >> shift) + 1) << shift;
		else if (shift)
			entry = first_below(entry, shift - LEVEL_BITS, index);
		if (entry)
			return entry;
	}
	return NULL;
}

/* The first entry at or after @index, which moves to it */
void *xa_first_from(struct xarray *xa, unsigned long *index)
{
	return xa->root && *index <= MAX_INDEX ? first_below(xa->root, TOP_SHIFT, index) : NULL;
}

/* Set the entry at @index below @link. Returns false if a node could not be made. */
static bool set(void **link, int shift, unsigned long index, void *entry, gfp_t flags)
{
	struct xa_node *node = *link ?: kzalloc(sizeof(*node), flags);
	bool done = true;
	void **slot;

	if (!node)
		return false;

	slot = &node->slots[(index >> shift) % SLOTS];
	node->used -= !!*slot;
	if (shift)
		done = set(slot, shift - LEVEL_BITS, index, entry, flags);
	else
		rcu_assign_pointer(*slot, entry);
	node->used += !!*slot;

	rcu_assign_pointer(*link, node->used ? node : NULL);
	if (!node->used)
		kfree_rcu(node, rcu);
	return done;
}

int xa_insert(struct xarray *xa, unsigned long index, void *entry, gfp_t flags)
{
	if (index > MAX_INDEX)
		return -EINVAL;
	if (xa_load(xa, index))
		return -EBUSY;
	if (xa_insertion_fails(flags) || !set((void **)&xa->root, TOP_SHIFT, index, entry, flags))
		return -ENOMEM;
	return 0;
}

/* The engine stores only over an entry that exists, which needs no memory. */
void *xa_store(struct xarray *xa, unsigned long index, void *entry, gfp_t flags)
{
	void *old = xa_load(xa, index);

	if (!WARN_ON_ONCE(!old))
		set((void **)&xa->root, TOP_SHIFT, index, entry, flags);
	return old;
}

void *xa_erase(struct xarray *xa, unsigned long index)
{
	return xa_load(xa, index) ? xa_store(xa, index, NULL, GFP_ATOMIC) : NULL;
}

int xa_alloc_cyclic(struct xarray *xa, u32 *id, void *entry, struct xa_limit limit, u32 *next,
		    gfp_t flags)
{
	u32 index = max(*next, limit.min);
	int wrapped = 0;
	int err;

	for (;; index++) {
		if (index > limit.max) {
			if (wrapped++)
				return -EBUSY;
			index = limit.min;
		}
		err = xa_insert(xa, index, entry, flags);
		if (err != -EBUSY)
			break;
	}
	if (err)
		return err;
	*id = index;
	*next = index + 1;
	return wrapped;
}

void xa_destroy(struct xarray *xa)
{
	unsigned long index;
	void *entry;

	xa_for_each(xa, index, entry)
		xa_erase(xa, index);
}
