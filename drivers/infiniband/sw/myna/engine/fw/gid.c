// SPDX-License-Identifier: GPL-2.0
/* The GID table. */
#include "fw.h"

int myna_gid_set(struct myna_cmd *cmd)
{
	const void *addr = MLX5_ADDR_OF(set_roce_address_in, cmd->in, roce_address);
	u32 index = MLX5_GET(set_roce_address_in, cmd->in, roce_address_index);
	u32 ifindex = MLX5_GET(myna_set_address_in, cmd->in, ifindex);
	struct myna_gid *entry;
	union ib_gid gid;

	if (index >= MYNA_MAX_GIDS)
		return MLX5_CMD_STAT_IX_ERR;

	entry = &cmd->eng->gids[index];
	if (ifindex)
		WRITE_ONCE(entry->valid, false);
	memcpy(&gid, MLX5_ADDR_OF(roce_addr_layout, addr, source_l3_address), sizeof(gid));
	if (myna_env_set_gid(cmd->eng, index, &gid,
			     MLX5_GET64(myna_set_address_in, cmd->in, netns_cookie), ifindex))
		return MLX5_CMD_STAT_RES_BUSY;
	if (!ifindex)
		return 0;

	entry->gid = gid;
	entry->has_vlan = MLX5_GET(roce_addr_layout, addr, vlan_valid);
	entry->vlan_id = MLX5_GET(roce_addr_layout, addr, vlan_id);
	WRITE_ONCE(entry->valid, true);
	return 0;
}

void myna_gids_clear(struct myna_engine *eng)
{
	for (int i = 0; i < MYNA_MAX_GIDS; i++) {
		if (eng->gids[i].valid)
			myna_env_set_gid(eng, i, &eng->gids[i].gid, 0, 0);
		WRITE_ONCE(eng->gids[i].valid, false);
	}
}
