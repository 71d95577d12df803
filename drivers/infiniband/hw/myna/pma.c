// SPDX-License-Identifier: GPL-2.0
/* The port's counters/ in sysfs, for which ib_core asks as a performance manager would. */
#include <rdma/ib_pma.h>
#include "verbs.h"

#define VPORT(name, unit)	MLX5_GET64(query_vport_counter_out, vport, name.unit)

/* Data is counted in words of 4 bytes. */
static __be64 words(u64 unicast, u64 multicast)
{
	return cpu_to_be64((unicast + multicast) / 4);
}

static void fill_traffic(struct ib_pma_portcounters_ext *out, const void *vport)
{
	u64 sent = VPORT(transmitted_ib_unicast, packets);
	u64 sent_multicast = VPORT(transmitted_ib_multicast, packets);
	u64 received = VPORT(received_ib_unicast, packets);
	u64 received_multicast = VPORT(received_ib_multicast, packets);

	out->port_xmit_data = words(VPORT(transmitted_ib_unicast, octets),
				    VPORT(transmitted_ib_multicast, octets));
	out->port_rcv_data = words(VPORT(received_ib_unicast, octets),
				   VPORT(received_ib_multicast, octets));
	out->port_xmit_packets = cpu_to_be64(sent + sent_multicast);
	out->port_rcv_packets = cpu_to_be64(received + received_multicast);
	out->port_unicast_xmit_packets = cpu_to_be64(sent);
	out->port_unicast_rcv_packets = cpu_to_be64(received);
	out->port_multicast_xmit_packets = cpu_to_be64(sent_multicast);
	out->port_multicast_rcv_packets = cpu_to_be64(received_multicast);
}

/* These stop at their highest value. The others count what only an InfiniBand link does. */
static void fill_errors(struct ib_pma_portcounters *out, const void *vport,
			const struct net_device *netdev)
{
	out->port_rcv_errors = cpu_to_be16(min_t(u64, VPORT(received_errors, packets), U16_MAX));
	out->port_xmit_discards = cpu_to_be16(min_t(u64, VPORT(transmit_errors, packets), U16_MAX));
	out->link_downed_counter = min_t(u32, atomic_read(&netdev->carrier_down_count), U8_MAX);
}

static int fill_counters(struct myna_ib_dev *dev, __be16 attribute, void *data)
{
	u32 outlen = MLX5_ST_SZ_BYTES(query_vport_counter_out);
	u32 in[MLX5_ST_SZ_DW(query_vport_counter_in)] = {};
	void *vport = kzalloc(outlen, GFP_KERNEL);
	int err;

	if (!vport)
		return -ENOMEM;

	MLX5_SET(query_vport_counter_in, in, opcode, MLX5_CMD_OP_QUERY_VPORT_COUNTER);
	err = myna_cmd_exec(dev, in, sizeof(in), vport, outlen);
	if (!err && attribute == IB_PMA_PORT_COUNTERS_EXT)
		fill_traffic(data, vport);
	else if (!err)
		fill_errors(data, vport, dev->bus->netdev);
	kfree(vport);
	return err;
}

int myna_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
		     const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *pkey_index)
{
	void *data = out->data + IB_MGMT_DEVICE_HDR - IB_MGMT_MAD_HDR;
	__be16 attribute = in->mad_hdr.attr_id;
	struct ib_class_port_info *info = data;

	/* ib_core also offers each datagram from the network, such as the CM's. */
	if (wc || in->mad_hdr.mgmt_class != IB_MGMT_CLASS_PERF_MGMT ||
	    in->mad_hdr.method != IB_MGMT_METHOD_GET)
		return IB_MAD_RESULT_SUCCESS;

	if (attribute == IB_PMA_CLASS_PORT_INFO)
		info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	else if ((attribute != IB_PMA_PORT_COUNTERS && attribute != IB_PMA_PORT_COUNTERS_EXT) ||
		 fill_counters(to_myna_dev(ibdev), attribute, data))
		return IB_MAD_RESULT_FAILURE;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
