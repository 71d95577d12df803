// SPDX-License-Identifier: GPL-2.0
/* Address handles. Each WQE carries its own copy, so these need no command and never sleep. */
#include <net/inet_ecn.h>
#include "verbs.h"

#define MYNA_AV_SL	GENMASK(3, 1)	/* in stat_rate_sl */
#define MYNA_AV_HAS_GRH	BIT(30)		/* in grh_gid_fl */
#define MAX_SL		15

/* No static rate is enforced, so any that exists is taken, and reads back as the port's own. */
int myna_check_address(const struct rdma_ah_attr *attr)
{
	u8 rate = rdma_ah_get_static_rate(attr);

	if (!(rdma_ah_get_ah_flags(attr) & IB_AH_GRH) || rdma_ah_get_sl(attr) > MAX_SL ||
	    (rate != IB_RATE_PORT_CURRENT && ib_rate_to_mbps(rate) < 0))
		return -EINVAL;
	return 0;
}

int myna_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	const struct rdma_ah_attr *attr = init->ah_attr;
	struct mlx5_ib_create_ah_resp resp = {};
	struct myna_ib_ah *ah = to_myna_ah(ibah);
	const struct ib_global_route *grh;
	struct mlx5_av *av = &ah->av;
	u32 flow_label;

	if (myna_check_address(attr))
		return -EINVAL;

	grh = rdma_ah_read_grh(attr);
	flow_label = grh->flow_label & IB_GRH_FLOWLABEL_MASK;
	ah->traffic_class = grh->traffic_class;
	ah->sl = rdma_ah_get_sl(attr);
	av->stat_rate_sl = FIELD_PREP(MYNA_AV_SL, ah->sl & MYNA_ETH_PRIO);
	av->tclass = grh->traffic_class;
	av->hop_limit = grh->hop_limit;
	av->grh_gid_fl = cpu_to_be32(MYNA_AV_HAS_GRH | flow_label |
				     FIELD_PREP(MYNA_AV_GID_INDEX, grh->sgid_index));
	if (myna_is_roce_v2(grh)) {
		av->tclass |= INET_ECN_ECT_0;
		av->udp_sport = cpu_to_be16(flow_label ? rdma_flow_label_to_udp_sport(flow_label) :
					    to_myna_dev(ibah->device)->caps.min_udp_sport);
	}
	memcpy(av->rgid, &grh->dgid, sizeof(av->rgid));
	memcpy(av->rmac, attr->roce.dmac, sizeof(av->rmac));
	if (!udata)
		return 0;

	resp.response_length = min(udata->outlen, sizeof(resp));
	memcpy(resp.dmac, av->rmac, sizeof(resp.dmac));
	return myna_udata_write(udata, &resp, sizeof(resp));
}

int myna_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	const struct mlx5_av *av = &to_myna_ah(ibah)->av;
	u32 word = be32_to_cpu(av->grh_gid_fl);

	*attr = (struct rdma_ah_attr){ .type = ibah->type, .port_num = MYNA_PORT };
	rdma_ah_set_sl(attr, to_myna_ah(ibah)->sl);
	rdma_ah_set_grh(attr, NULL, FIELD_GET(MYNA_AV_FLOW_LABEL, word),
			FIELD_GET(MYNA_AV_GID_INDEX, word), av->hop_limit,
			to_myna_ah(ibah)->traffic_class);
	rdma_ah_set_dgid_raw(attr, (void *)av->rgid);
	memcpy(attr->roce.dmac, av->rmac, sizeof(av->rmac));
	return 0;
}

int myna_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	return 0;
}
