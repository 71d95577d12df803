// SPDX-License-Identifier: GPL-2.0
/* Commands for the function's one vport: its addresses, state and counters. */
#include "card.h"

#define MIN_PORT_MTU		(ETH_MIN_MTU + ETH_HLEN + ETH_FCS_LEN)
#define FULL_MEMBER_PKEY	0xffff
#define MAD_METHOD		3	/* offsets in a management datagram */
#define MAD_STATUS		4
#define MAD_RESPONSE		0x80
#define MAD_UNSUPPORTED		0x000c	/* the combination of method and attribute */

/* Each vport command has this bit in the same place. */
static bool names_other_vport(const struct myna_cmd *cmd)
{
	return MLX5_GET(query_nic_vport_context_in, cmd->in, other_vport);
}

/* As on a ConnectX, the halves of the MAC address with 0x0300 in between */
static u64 guid_of(const u8 *mac)
{
	return (u64)get_unaligned_be24(mac) << 40 | 0x0300ULL << 24 | get_unaligned_be24(mac + 3);
}

int myna_vport_query(struct myna_cmd *cmd)
{
	void *ctx = MLX5_ADDR_OF(query_nic_vport_context_out, cmd->out, nic_vport_context);
	struct myna_hca *hca = myna_hca_of(cmd);
	u64 guid = guid_of(hca->eth.mac);

	if (names_other_vport(cmd))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	MLX5_SET(nic_vport_context, ctx, roce_en, hca->roce_enabled);
	MLX5_SET(nic_vport_context, ctx, mtu, hca->eth.mtu);
	MLX5_SET64(nic_vport_context, ctx, system_image_guid, guid);
	MLX5_SET64(nic_vport_context, ctx, port_guid, guid);
	MLX5_SET64(nic_vport_context, ctx, node_guid, guid);
	MLX5_SET(nic_vport_context, ctx, qkey_violation_counter,
		 min_t(u64, hca->eng.counters.values[MYNA_CNT_DROP_QKEY], U16_MAX));
	memcpy(MLX5_ADDR_OF(nic_vport_context, ctx, permanent_address.mac_addr_47_32), hca->eth.mac,
	       ETH_ALEN);
	return 0;
}

int myna_port_set_mtu(struct myna_eth *eth, u32 mtu)
{
	if (mtu < MIN_PORT_MTU || mtu > MYNA_MAX_PORT_MTU)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	eth->mtu = mtu;
	return 0;
}

#define SELECTS(cmd, field)	MLX5_GET(modify_nic_vport_context_in, (cmd)->in, field_select.field)

/*
 * Address lists and promiscuity tell a ConnectX's switch what to send to a vport. This
 * switch learns and floods, and the function's flow tables filter, so they need no keeping.
 */
int myna_vport_modify(struct myna_cmd *cmd)
{
	const void *ctx = MLX5_ADDR_OF(modify_nic_vport_context_in, cmd->in, nic_vport_context);
	struct myna_hca *hca = myna_hca_of(cmd);
	int status = 0;

	if (names_other_vport(cmd) || SELECTS(cmd, affiliation) || SELECTS(cmd, node_guid) ||
	    SELECTS(cmd, port_guid) || SELECTS(cmd, permanent_address) ||
	    SELECTS(cmd, min_inline) || SELECTS(cmd, disable_uc_local_lb) ||
	    SELECTS(cmd, disable_mc_local_lb))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	if (SELECTS(cmd, mtu))
		status = myna_port_set_mtu(&hca->eth, MLX5_GET(nic_vport_context, ctx, mtu));
	if (!status && SELECTS(cmd, roce_en))
		hca->roce_enabled = MLX5_GET(nic_vport_context, ctx, roce_en);
	return status;
}

int myna_vport_query_state(struct myna_cmd *cmd)
{
	if (names_other_vport(cmd) || cmd->op_mod != MLX5_VPORT_STATE_OP_MOD_VNIC_VPORT)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	MLX5_SET(query_vport_state_out, cmd->out, admin_state, MLX5_VPORT_ADMIN_STATE_AUTO);
	MLX5_SET(query_vport_state_out, cmd->out, state,
		 myna_hca_of(cmd)->eth.up ? VPORT_STATE_UP : VPORT_STATE_DOWN);
	return 0;
}

static void put_traffic(void *counter, const struct myna_traffic *traffic)
{
	MLX5_SET64(traffic_counter, counter, packets, traffic->frames);
	MLX5_SET64(traffic_counter, counter, octets, traffic->bytes);
}

#define PUT(name, traffic) \
	put_traffic(MLX5_ADDR_OF(query_vport_counter_out, cmd->out, name), &(traffic))

int myna_vport_query_counters(struct myna_cmd *cmd)
{
	const struct myna_eth *eth = &myna_hca_of(cmd)->eth;

	PUT(received_errors, eth->received.too_long);
	PUT(received_eth_unicast, eth->received.eth[MYNA_UNICAST]);
	PUT(received_eth_multicast, eth->received.eth[MYNA_MULTICAST]);
	PUT(received_eth_broadcast, eth->received.eth[MYNA_BROADCAST]);
	PUT(transmit_errors, eth->sent.too_long);
	PUT(transmitted_eth_unicast, eth->sent.eth[MYNA_UNICAST]);
	PUT(transmitted_eth_multicast, eth->sent.eth[MYNA_MULTICAST]);
	PUT(transmitted_eth_broadcast, eth->sent.eth[MYNA_BROADCAST]);
	return myna_traffic_query(cmd);
}

/* RoCE has one partition. */
int myna_vport_query_pkey(struct myna_cmd *cmd)
{
	if (cmd->outlen < MLX5_ST_SZ_BYTES(query_hca_vport_pkey_out) + MLX5_ST_SZ_BYTES(pkey))
		return MLX5_CMD_STAT_BAD_OUTP_LEN_ERR;
	if (names_other_vport(cmd))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	if (!MLX5_GET(query_hca_vport_pkey_in, cmd->in, pkey_index))
		MLX5_SET(pkey, cmd->out + MLX5_ST_SZ_BYTES(query_hca_vport_pkey_out), pkey,
			 FULL_MEMBER_PKEY);
	return 0;
}

/* An Ethernet port has no subnet management agent, so each datagram gets that answer. */
int myna_mad_refuse(struct myna_cmd *cmd)
{
	u8 *reply = MLX5_ADDR_OF(mad_ifc_out, cmd->out, response_mad_packet);

	memcpy(reply, MLX5_ADDR_OF(mad_ifc_in, cmd->in, mad), MLX5_FLD_SZ_BYTES(mad_ifc_in, mad));
	reply[MAD_METHOD] |= MAD_RESPONSE;
	put_unaligned_be16(MAD_UNSUPPORTED, reply + MAD_STATUS);
	return 0;
}
