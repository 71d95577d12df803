// SPDX-License-Identifier: GPL-2.0
/* ACCESS_REG: the registers that describe the port. */
#include "card.h"

/* These numbers are in <linux/mlx5/driver.h> and port.h, which need the whole kernel. */
enum {
	REG_PMTU = 0x5003,
	REG_PTYS = 0x5004,
	REG_PAOS = 0x5006,
	REG_PFCC = 0x5007,
	REG_PPCNT = 0x5008,
	REG_NODE_DESC = 0x6001,
};

enum { PORT_UP = 1, PORT_DOWN = 2 };

#define PROTOCOL_ETHERNET	BIT(2)
#define LINK_100GBASE_CR4	BIT(20)

/* Each handler reads @in only if @write, and then fills @out with the register. */

static int port_mtu(struct myna_hca *hca, const void *in, void *out, bool write)
{
	int status = write ? myna_port_set_mtu(&hca->eth, MLX5_GET(pmtu_reg, in, admin_mtu)) : 0;

	MLX5_SET(pmtu_reg, out, local_port, 1);
	MLX5_SET(pmtu_reg, out, max_mtu, MYNA_MAX_PORT_MTU);
	MLX5_SET(pmtu_reg, out, admin_mtu, hca->eth.mtu);
	MLX5_SET(pmtu_reg, out, oper_mtu, hca->eth.mtu);
	return status;
}

/* The link has one nominal speed, which limits nothing. */
static int port_speed(struct myna_hca *hca, const void *in, void *out, bool write)
{
	if (MLX5_GET(ptys_reg, in, proto_mask) != PROTOCOL_ETHERNET ||
	    (write && MLX5_GET(ptys_reg, in, eth_proto_admin) != LINK_100GBASE_CR4))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	MLX5_SET(ptys_reg, out, local_port, 1);
	MLX5_SET(ptys_reg, out, proto_mask, PROTOCOL_ETHERNET);
	MLX5_SET(ptys_reg, out, eth_proto_capability, LINK_100GBASE_CR4);
	MLX5_SET(ptys_reg, out, eth_proto_admin, LINK_100GBASE_CR4);
	MLX5_SET(ptys_reg, out, eth_proto_oper, hca->eth.up ? LINK_100GBASE_CR4 : 0);
	return 0;
}

static int port_status(struct myna_hca *hca, const void *in, void *out, bool write)
{
	u32 wanted = MLX5_GET(paos_reg, in, admin_status);
	bool up = wanted == PORT_UP;

	if (write && MLX5_GET(paos_reg, in, ase)) {
		if (wanted != PORT_UP && wanted != PORT_DOWN)
			return MLX5_CMD_STAT_BAD_PARAM_ERR;
		if (up != hca->eth.up)
			myna_port_event(&hca->eng, up);
		hca->eth.up = up;
	}
	MLX5_SET(paos_reg, out, local_port, 1);
	MLX5_SET(paos_reg, out, admin_status, hca->eth.up ? PORT_UP : PORT_DOWN);
	MLX5_SET(paos_reg, out, oper_status, hca->eth.up ? PORT_UP : PORT_DOWN);
	return 0;
}

/* The port sends no pause frames, and cannot be made to. */
static int flow_control(struct myna_hca *hca, const void *in, void *out, bool write)
{
	MLX5_SET(pfcc_reg, out, local_port, 1);
	return write && (MLX5_GET(pfcc_reg, in, pptx) || MLX5_GET(pfcc_reg, in, pprx) ||
			 MLX5_GET(pfcc_reg, in, pfctx) || MLX5_GET(pfcc_reg, in, pfcrx)) ?
	       MLX5_CMD_STAT_BAD_PARAM_ERR : 0;
}

static struct myna_traffic total(const struct myna_port_counters *counters, int first, int last)
{
	struct myna_traffic sum = {};

	for (int cast = first; cast <= last; cast++) {
		sum.frames += counters->eth[cast].frames + counters->roce[cast].frames;
		sum.bytes += counters->eth[cast].bytes + counters->roce[cast].bytes;
	}
	return sum;
}

#define PUT(name, value) \
	put_unaligned_be64(value, MLX5_ADDR_OF(eth_802_3_cntrs_grp_data_layout, set, name##_high))

/* The other groups count what a physical layer or pause frames do, and stay at zero. */
static int port_counters(struct myna_hca *hca, const void *in, void *out, bool write)
{
	const struct myna_port_counters *rx = &hca->eth.received, *tx = &hca->eth.sent;
	void *set = MLX5_ADDR_OF(ppcnt_reg, out, counter_set);

	if (write || MLX5_GET(ppcnt_reg, in, clr))
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	memcpy(out, in, MLX5_BYTE_OFF(ppcnt_reg, counter_set));
	if (MLX5_GET(ppcnt_reg, in, grp) != MLX5_IEEE_802_3_COUNTERS_GROUP)
		return 0;

	PUT(a_frames_transmitted_ok, total(tx, MYNA_UNICAST, MYNA_BROADCAST).frames);
	PUT(a_octets_transmitted_ok, total(tx, MYNA_UNICAST, MYNA_BROADCAST).bytes);
	PUT(a_multicast_frames_xmitted_ok, total(tx, MYNA_MULTICAST, MYNA_MULTICAST).frames);
	PUT(a_broadcast_frames_xmitted_ok, total(tx, MYNA_BROADCAST, MYNA_BROADCAST).frames);
	PUT(a_frames_received_ok, total(rx, MYNA_UNICAST, MYNA_BROADCAST).frames);
	PUT(a_octets_received_ok, total(rx, MYNA_UNICAST, MYNA_BROADCAST).bytes);
	PUT(a_multicast_frames_received_ok, total(rx, MYNA_MULTICAST, MYNA_MULTICAST).frames);
	PUT(a_broadcast_frames_received_ok, total(rx, MYNA_BROADCAST, MYNA_BROADCAST).frames);
	PUT(a_frame_too_long_errors, rx->too_long.frames);
	return 0;
}

static int node_description(struct myna_hca *hca, const void *in, void *out, bool write)
{
	if (write)
		memcpy(hca->node_desc, in, sizeof(hca->node_desc));
	memcpy(out, hca->node_desc, sizeof(hca->node_desc));
	return 0;
}

static const struct {
	u16 id;
	u16 size;
	int (*access)(struct myna_hca *hca, const void *in, void *out, bool write);
} registers[] = {
	{ REG_PMTU, MLX5_ST_SZ_BYTES(pmtu_reg), port_mtu },
	{ REG_PTYS, MLX5_ST_SZ_BYTES(ptys_reg), port_speed },
	{ REG_PAOS, MLX5_ST_SZ_BYTES(paos_reg), port_status },
	{ REG_PFCC, MLX5_ST_SZ_BYTES(pfcc_reg), flow_control },
	{ REG_PPCNT, MLX5_ST_SZ_BYTES(ppcnt_reg), port_counters },
	{ REG_NODE_DESC, MYNA_NODE_DESC_SIZE, node_description },
};

int myna_register_access(struct myna_cmd *cmd)
{
	const u32 header = MLX5_ST_SZ_BYTES(access_register_in);

	if (cmd->op_mod > MLX5_ACCESS_REGISTER_IN_OP_MOD_READ)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	for (u32 i = 0; i < ARRAY_SIZE(registers); i++) {
		if (registers[i].id != MLX5_GET(access_register_in, cmd->in, register_id))
			continue;
		if (cmd->inlen < header + registers[i].size)
			return MLX5_CMD_STAT_BAD_INP_LEN_ERR;
		if (cmd->outlen < header + registers[i].size)
			return MLX5_CMD_STAT_BAD_OUTP_LEN_ERR;
		return registers[i].access(myna_hca_of(cmd), cmd->in + header, cmd->out + header,
					   cmd->op_mod == MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE);
	}
	return MLX5_CMD_STAT_BAD_PARAM_ERR;
}
