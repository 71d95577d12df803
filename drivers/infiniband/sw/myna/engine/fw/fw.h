/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The firmware: commands that create, modify, query and destroy objects.
 *
 * All of it runs under the command mutex, and may sleep. Command handlers and their
 * helpers return a MLX5_CMD_STAT_*, which is 0 for success.
 */
#ifndef MYNA_FW_H
#define MYNA_FW_H

#include "transport/transport.h"

/* A command in progress. The dispatcher has checked the fixed lengths. */
struct myna_cmd {
	struct myna_engine *eng;
	const void *in;
	void *out;
	u32 inlen;
	u16 opcode;
	u16 op_mod;
	void *obj;	/* the object that it names */
};

/**
 * struct myna_obj_type - how the objects of one kind are numbered and destroyed
 * @kind: their table
 * @first: the lowest number. Number 0 usually means "none".
 * @last: the highest number
 * @limit: how many may exist at once
 * @destroy: frees an object that has left its table. The data path may still hold
 *	the structure until an RCU grace period has passed.
 */
struct myna_obj_type {
	enum myna_kind kind;
	u32 first;
	u32 last;
	u32 limit;
	void (*destroy)(struct myna_engine *eng, struct myna_obj *obj);
};

/* object.c */
void myna_tables_init(struct myna_engine *eng);
void myna_tables_empty(struct myna_engine *eng);
int myna_obj_add(struct myna_cmd *cmd, const struct myna_obj_type *type, struct myna_obj *obj);
int myna_obj_replace(struct myna_cmd *cmd, enum myna_kind kind, struct myna_obj *obj);
int myna_obj_destroy(struct myna_engine *eng, enum myna_kind kind, struct myna_obj *obj);
void *myna_obj_get(struct myna_engine *eng, enum myna_kind kind, u32 id);
void myna_obj_put(void *obj);
int myna_pages_load(u64 **pages, const struct myna_cmd *cmd, u32 offset, u64 count);
int myna_ring_load(struct myna_ring *ring, const struct myna_cmd *cmd, u32 offset,
		   u32 log_page_size, u32 bytes);

/* The handlers, each in the file that is named for its object */
int myna_caps_query(struct myna_cmd *cmd);
int myna_counters_create(struct myna_cmd *cmd);
int myna_counters_query(struct myna_cmd *cmd);
int myna_cq_create(struct myna_cmd *cmd);
int myna_cq_modify(struct myna_cmd *cmd);
int myna_cq_query(struct myna_cmd *cmd);
int myna_dct_create(struct myna_cmd *cmd);
int myna_dct_drain(struct myna_cmd *cmd);
int myna_domain_create(struct myna_cmd *cmd);
int myna_eq_create(struct myna_cmd *cmd);
int myna_gid_set(struct myna_cmd *cmd);
int myna_group_attach(struct myna_cmd *cmd);
int myna_group_detach(struct myna_cmd *cmd);
int myna_mkey_create(struct myna_cmd *cmd);
int myna_mkey_query(struct myna_cmd *cmd);
int myna_qp_create(struct myna_cmd *cmd);
int myna_qp_modify(struct myna_cmd *cmd);
int myna_qp_query(struct myna_cmd *cmd);
int myna_srq_arm(struct myna_cmd *cmd);
int myna_srq_create(struct myna_cmd *cmd);
int myna_srq_query(struct myna_cmd *cmd);
int myna_uar_create(struct myna_cmd *cmd);

/* What those files offer each other */
int myna_counters_init(struct myna_counter_set *set);
struct myna_counter_set *myna_counters_find(struct myna_engine *eng, u32 id);
void myna_gids_clear(struct myna_engine *eng);
void myna_qp_bind_counters(struct myna_qp *qp, struct myna_counter_set *set);
bool myna_uar_usable(struct myna_engine *eng, u32 uarn);

#endif
