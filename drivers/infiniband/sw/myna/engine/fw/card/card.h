/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The firmware that a PCI function has beyond the engine's: what mlx5_core needs to
 * start the function, and what its netdev needs. Only myna-card links this.
 *
 * Handlers return a MLX5_CMD_STAT_*, as in ../fw.h.
 */
#ifndef MYNA_FW_CARD_H
#define MYNA_FW_CARD_H

#include "../../eth/eth.h"
#include "../fw.h"

#define MYNA_FW_MAJOR		1
#define MYNA_FW_MINOR		0
#define MYNA_FW_SUBMINOR	0

#define MYNA_MAX_FLOW_LEVEL	254
#define MYNA_LOG_MAX_FLOW_TABLE	24
#define MYNA_LOG_MAX_UC_LIST	7
#define MYNA_LOG_MAX_MC_LIST	12
#define MYNA_LOG_MAX_VLAN_LIST	12
#define MYNA_NODE_DESC_SIZE	64

/* Device memory, as offsets in BAR 0 */
#define MYNA_MEMIC_START	((MYNA_LAST_UAR + 1) * PAGE_SIZE)
#define MYNA_MEMIC_END		(MYNA_MEMIC_START + MYNA_MEMIC_PAGES * PAGE_SIZE)
#define MYNA_MAX_MEMIC_SIZE	(32 * PAGE_SIZE)

enum myna_hca_state {
	MYNA_HCA_DISABLED,
	MYNA_HCA_ENABLED,	/* capabilities can be read and set */
	MYNA_HCA_RUNNING,	/* after INIT_HCA */
};

/* A PCI function, as its firmware sees it */
struct myna_hca {
	struct myna_engine eng;
	struct myna_eth eth;
	enum myna_hca_state state;
	bool has_memic;		/* the environment may set this after myna_hca_init() */
	bool roce_enabled;
	u8 issi;
	char node_desc[MYNA_NODE_DESC_SIZE];
};

static inline struct myna_hca *myna_hca_of(const struct myna_cmd *cmd)
{
	return container_of(cmd->eng, struct myna_hca, eng);
}

/**
 * myna_hca_init() - bring a function to its state at power-on
 * @hca: zeroed; myna_engine_cleanup() undoes this
 * @mac: its permanent address, from which its GUID is made
 *
 * Return: 0 or a negative errno.
 */
int myna_hca_init(struct myna_hca *hca, const u8 *mac);
/* Destroy every object, and return to the state at power-on. */
void myna_hca_reset(struct myna_hca *hca);
/* Run a command of either table. @inlen is 8 or more, @outlen 16 or more, and @out is zeroed. */
void myna_hca_exec(struct myna_hca *hca, const void *in, u32 inlen, void *out, u32 outlen);

/* caps.c */
bool myna_hca_add_caps(struct myna_engine *eng, u16 group, void *cap);
int myna_hca_set_caps(struct myna_cmd *cmd);

/* memic.c */
void myna_memic_caps(void *cap);
int myna_memic_alloc(struct myna_cmd *cmd);
int myna_memic_dealloc(struct myna_cmd *cmd);
int myna_memic_init_key(struct myna_engine *eng, struct myna_mkey *mkey);
void myna_memic_access(struct myna_engine *eng, u64 addr, u8 *data, u32 len, bool write);

/* port.c, registers.c */
int myna_vport_query(struct myna_cmd *cmd);
int myna_vport_modify(struct myna_cmd *cmd);
int myna_vport_query_state(struct myna_cmd *cmd);
int myna_vport_query_counters(struct myna_cmd *cmd);
int myna_vport_query_pkey(struct myna_cmd *cmd);
int myna_mad_refuse(struct myna_cmd *cmd);
int myna_port_set_mtu(struct myna_eth *eth, u32 mtu);
int myna_register_access(struct myna_cmd *cmd);

/* wq.c */
int myna_eth_sq_create(struct myna_cmd *cmd);
int myna_eth_sq_modify(struct myna_cmd *cmd);
int myna_eth_sq_query(struct myna_cmd *cmd);
int myna_eth_rq_create(struct myna_cmd *cmd);
int myna_eth_rq_modify(struct myna_cmd *cmd);
int myna_eth_rq_query(struct myna_cmd *cmd);

/* interface.c */
int myna_plain_add(struct myna_cmd *cmd, const struct myna_obj_type *type, const void *obj,
		   size_t size);
void myna_plain_destroy(struct myna_engine *eng, struct myna_obj *obj);
int myna_transport_domain_create(struct myna_cmd *cmd);
int myna_tis_create(struct myna_cmd *cmd);
int myna_tir_create(struct myna_cmd *cmd);
int myna_tir_modify(struct myna_cmd *cmd);
int myna_rqt_create(struct myna_cmd *cmd);
int myna_rqt_modify(struct myna_cmd *cmd);

/* flow.c */
int myna_flow_table_create(struct myna_cmd *cmd);
int myna_flow_table_modify(struct myna_cmd *cmd);
int myna_flow_table_set_root(struct myna_cmd *cmd);
int myna_flow_table_destroy(struct myna_cmd *cmd);
int myna_flow_group_create(struct myna_cmd *cmd);
int myna_flow_group_destroy(struct myna_cmd *cmd);
int myna_flow_set(struct myna_cmd *cmd);
int myna_flow_delete(struct myna_cmd *cmd);

/* An Ethernet object's type, for the numbers from @from on */
#define MYNA_ETH_TYPE_OF(which, from, destructor) {				\
	.kind = which, .first = from, .last = MYNA_24BIT,			\
	.limit = BIT(MYNA_LOG_MAX_ETH_OBJECTS), .destroy = destructor,		\
}

#endif
