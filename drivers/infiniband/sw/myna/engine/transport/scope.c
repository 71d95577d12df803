// SPDX-License-Identifier: GPL-2.0
/* Keeping apart the namespaces and interfaces in which one adapter has GIDs. */
#include "qp.h"

static bool has_gid_in(const struct myna_scope *scope, u64 netns)
{
	for (int i = 0; i < MYNA_MAX_GIDS; i++)
		if (READ_ONCE(scope->homes[i].present) && READ_ONCE(scope->homes[i].netns) == netns)
			return true;
	return false;
}

/*
 * A user's QP keeps to the GIDs of the namespace in which it was created. If that has
 * none, the QP gets those of the adapter's own namespace, as it would on a card.
 */
bool myna_scope_allows(const struct myna_qp *qp, u8 gid_index)
{
	const struct myna_scope *scope = &qp->eng->scope;
	u64 netns = READ_ONCE(scope->homes[gid_index].netns);

	if (netns == qp->netns || qp->owner.privileged || qp->st == MLX5_QP_ST_QP1)
		return true;
	return netns == READ_ONCE(scope->netns) && !has_gid_in(scope, qp->netns);
}

/* Two indices mean one GID if ib_core has deleted it and added it again on the same interface. */
bool myna_scope_same_link(const struct myna_engine *eng, u8 a, u8 b)
{
	const struct myna_home *homes = eng->scope.homes;

	return READ_ONCE(homes[a].netns) == READ_ONCE(homes[b].netns) &&
	       READ_ONCE(homes[a].ifindex) == READ_ONCE(homes[b].ifindex);
}
