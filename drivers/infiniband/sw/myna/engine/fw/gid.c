// SPDX-License-Identifier: GPL-2.0
/* The GID table. */
#include "fw.h"

static void clear(struct myna_engine *eng, u8 index)
{
	struct myna_gid *entry = &eng->gids[index];

	if (entry->present)
		myna_env_set_gid(eng, index, &entry->gid, 0, 0);
	WRITE_ONCE(entry->present, false);
}

static bool type_valid(const struct myna_engine *eng, const void *addr, const union ib_gid *gid)
{
	u32 l3_type = myna_gid_is_ipv4(gid) ? MLX5_ROCE_L3_TYPE_IPV4 : MLX5_ROCE_L3_TYPE_IPV6;
	u32 version = MLX5_GET(roce_addr_layout, addr, roce_version);

	if (version == MLX5_ROCE_VERSION_1)
		return eng->roce_v1;
	return version == MLX5_ROCE_VERSION_2 &&
	       MLX5_GET(roce_addr_layout, addr, roce_l3_type) == l3_type;
}

/* A GID of zeroes clears the entry. */
int myna_gid_set(struct myna_cmd *cmd)
{
	const void *addr = MLX5_ADDR_OF(set_roce_address_in, cmd->in, roce_address);
	u32 index = MLX5_GET(set_roce_address_in, cmd->in, roce_address_index);
	struct myna_gid *entry;
	union ib_gid gid;
	bool clears;

	memcpy(&gid, MLX5_ADDR_OF(roce_addr_layout, addr, source_l3_address), sizeof(gid));
	clears = !gid.global.subnet_prefix && !gid.global.interface_id;
	if (index >= MYNA_MAX_GIDS)
		return MLX5_CMD_STAT_IX_ERR;
	if (MLX5_GET(set_roce_address_in, cmd->in, vhca_port_num) > 1 ||
	    (!clears && !type_valid(cmd->eng, addr, &gid)))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	clear(cmd->eng, index);
	if (clears)
		return 0;

	entry = &cmd->eng->gids[index];
	WRITE_ONCE(entry->valid, false);
	entry->gid = gid;
	memcpy(entry->mac, MLX5_ADDR_OF(roce_addr_layout, addr, source_mac_47_32), ETH_ALEN);
	entry->has_vlan = MLX5_GET(roce_addr_layout, addr, vlan_valid);
	entry->vlan_id = MLX5_GET(roce_addr_layout, addr, vlan_id);
	entry->v1 = MLX5_GET(roce_addr_layout, addr, roce_version) == MLX5_ROCE_VERSION_1;
	WRITE_ONCE(entry->present, true);
	WRITE_ONCE(entry->valid, true);
	return 0;
}

int myna_gid_set_interface(struct myna_cmd *cmd)
{
	u64 netns_cookie = MLX5_GET64(myna_set_gid_interface_in, cmd->in, netns_cookie);
	u32 ifindex = MLX5_GET(myna_set_gid_interface_in, cmd->in, ifindex);
	u32 index = MLX5_GET(myna_obj_in, cmd->in, id);
	struct myna_engine *eng = cmd->eng;

	if (index >= MYNA_MAX_GIDS || !eng->gids[index].present)
		return MLX5_CMD_STAT_IX_ERR;
	if (!ifindex)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	return myna_env_set_gid(eng, index, &eng->gids[index].gid, netns_cookie, ifindex) ?
	       MLX5_CMD_STAT_RES_BUSY : 0;
}

void myna_gids_clear(struct myna_engine *eng)
{
	for (int i = 0; i < MYNA_MAX_GIDS; i++) {
		clear(eng, i);
		WRITE_ONCE(eng->gids[i].valid, false);
	}
}
