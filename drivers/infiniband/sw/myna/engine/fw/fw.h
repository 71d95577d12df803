/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The firmware: commands that create, modify, query and destroy objects.
 *
 * All of it may sleep. Command handlers and their helpers return a MLX5_CMD_STAT_*, which
 * is 0 for success.
 *
 * Commands run side by side, by these rules:
 *
 * - A command that changes what all owners share (GIDs, multicast groups, EQs and counter
 *   sets) holds the adapter's command_lock for writing, and so runs alone. So do a reset, a
 *   fatal error and the commands of an extension. All others hold it for reading.
 * - A command also holds the mutex of the object that it names. All the objects of a user
 *   have one mutex, which every command of that user holds. The kernel's objects, which
 *   include the regions that verbs register, have a mutex by their number.
 * - The kernel's creates hold no mutex. Instead, no command finds an object before the
 *   command that creates it has ended.
 * - An object under another mutex may be destroyed at any time. A command looks it up under
 *   RCU, and takes a reference if it needs to know more than that the object exists.
 */
#ifndef MYNA_FW_H
#define MYNA_FW_H

#include "transport/transport.h"
#include <myna/devx.h>

/* A command in progress. The dispatcher has checked its lengths, and zeroed the reply. */
struct myna_cmd {
	struct myna_engine *eng;
	const void *in;
	void *out;
	u32 inlen;
	u32 outlen;
	u16 opcode;
	u16 op_mod;
	u16 uid;	/* the DEVX user who sends it, or 0 for the kernel */
	bool shared;	/* the kernel creates an object that every uid may use */
	void *obj;	/* the object that it names */
	u32 umems[2];	/* those that the new object lies in */
	struct myna_obj *created;	/* the new object, once it has a number */
	struct mutex *mutex;		/* the one that it holds, or NULL */
};

enum {
	MYNA_CMD_LIST = BIT(0),		/* a list may follow the fixed part of the request */
	MYNA_CMD_AFTER_FATAL = BIT(1),	/* a failed adapter still lets its owners look and leave */
	MYNA_CMD_VENDOR = BIT(2),
	MYNA_CMD_USER = BIT(3),		/* a uid may send it, for objects of its own */
	MYNA_CMD_SHARED = BIT(4),	/* it may carry MLX5_SHARED_RESOURCE_UID */
	MYNA_CMD_RAW = BIT(5),		/* as MYNA_CMD_USER, if the uid may send raw frames */
	MYNA_CMD_ALONE = BIT(6),	/* no other command runs meanwhile */
};

#define MYNA_NAMES_NOTHING	MYNA_NUM_KINDS

/**
 * struct myna_command - a row of a command table
 * @opcode: MLX5_CMD_OP_* or MYNA_CMD_OP_*
 * @names: the kind of object whose number is in myna_obj_in.id, or MYNA_NAMES_NOTHING
 * @flags: MYNA_CMD_*
 * @inlen: the request's length, without any list
 * @outlen: the least room for the reply
 * @run: the handler
 */
struct myna_command {
	u16 opcode;
	u8 names;
	u8 flags;
	u16 inlen;
	u16 outlen;
	int (*run)(struct myna_cmd *cmd);
};

/**
 * struct myna_extension - firmware that only one environment has
 * @commands: a second command table, which is searched first, and ends with a row of zeroes
 * @caps: add to a group of capabilities; returns false if it does not know the group
 * @reset: return the extension's state to that at power-on, before any object is destroyed
 * @init_memic_key: give a new key of the kernel's the device memory that its context names
 */
struct myna_extension {
	const struct myna_command *commands;
	bool (*caps)(struct myna_engine *eng, u16 group, void *cap);
	void (*reset)(struct myna_engine *eng);
	int (*init_memic_key)(struct myna_engine *eng, struct myna_mkey *mkey);
};

struct myna_uctx {
	struct myna_obj obj;
	bool raw;	/* the driver vouches for CAP_NET_RAW */
};

/* A place in a umem, which a command gives instead of DMA addresses if @valid */
struct myna_umem_place {
	bool valid;
	bool written;	/* by the adapter */
	u32 id;
	u64 offset;
};

/**
 * struct myna_ring_layout - a ring, as a command describes it
 * @list: the byte offset of the page list in the command
 * @log_page_size: from the context, in units of 4 KiB
 * @page_offset: from the context, in 64ths of a page
 * @stride: the longest entry, which must not straddle two pages
 * @bytes: the ring's length
 * @umem: if valid, it replaces @list, @log_page_size and @page_offset
 */
struct myna_ring_layout {
	u32 list;
	u32 log_page_size;
	u32 page_offset;
	u32 stride;
	u32 bytes;
	struct myna_umem_place umem;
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
void myna_cmd_lock(struct myna_cmd *cmd, u16 uid, u32 id);
struct myna_uctx *myna_cmd_lock_sender(struct myna_cmd *cmd);
void *myna_cmd_lock_named(struct myna_cmd *cmd, enum myna_kind kind);
void myna_cmd_end(struct myna_cmd *cmd);
void *myna_cmd_find(const struct myna_cmd *cmd, enum myna_kind kind, u32 id);
void *myna_cmd_get(const struct myna_cmd *cmd, enum myna_kind kind, u32 id);
int myna_obj_add(struct myna_cmd *cmd, const struct myna_obj_type *type, struct myna_obj *obj);
int myna_obj_replace(struct myna_cmd *cmd, enum myna_kind kind, struct myna_obj *obj);
int myna_obj_destroy(struct myna_engine *eng, enum myna_kind kind, struct myna_obj *obj);
int myna_obj_take_back(struct myna_cmd *cmd, enum myna_kind kind);
int myna_pages_load(u64 *pages, const struct myna_cmd *cmd, u32 offset, u64 count);

/* ring.c */
int myna_ring_load(struct myna_ring *ring, struct myna_cmd *cmd,
		   const struct myna_ring_layout *layout);

/* The handlers, each in the file that is named for its object */
int myna_adapter_query(struct myna_cmd *cmd);
int myna_caps_query(struct myna_cmd *cmd);
int myna_counters_bind(struct myna_cmd *cmd);
int myna_counters_create(struct myna_cmd *cmd);
int myna_counters_query(struct myna_cmd *cmd);
int myna_counters_query_vendor(struct myna_cmd *cmd);
int myna_cq_create(struct myna_cmd *cmd);
int myna_cq_modify(struct myna_cmd *cmd);
int myna_cq_query(struct myna_cmd *cmd);
int myna_dct_create(struct myna_cmd *cmd);
int myna_dct_create_vendor(struct myna_cmd *cmd);
int myna_dct_destroy(struct myna_cmd *cmd);
int myna_dct_drain(struct myna_cmd *cmd);
int myna_dct_query(struct myna_cmd *cmd);
int myna_domain_create(struct myna_cmd *cmd);
int myna_eq_create(struct myna_cmd *cmd);
int myna_gid_set(struct myna_cmd *cmd);
int myna_gid_set_interface(struct myna_cmd *cmd);
int myna_group_attach(struct myna_cmd *cmd);
int myna_group_detach(struct myna_cmd *cmd);
int myna_mkey_create(struct myna_cmd *cmd);
int myna_mkey_create_vendor(struct myna_cmd *cmd);
int myna_mkey_query(struct myna_cmd *cmd);
int myna_mkey_set_table(struct myna_cmd *cmd);
int myna_qp_create(struct myna_cmd *cmd);
int myna_qp_destroy(struct myna_cmd *cmd);
int myna_qp_modify(struct myna_cmd *cmd);
int myna_qp_query(struct myna_cmd *cmd);
int myna_qp_query_vendor(struct myna_cmd *cmd);
int myna_qp_resume(struct myna_cmd *cmd);
int myna_rmp_create(struct myna_cmd *cmd);
int myna_rmp_modify(struct myna_cmd *cmd);
int myna_rmp_query(struct myna_cmd *cmd);
int myna_special_keys_query(struct myna_cmd *cmd);
int myna_srq_destroy(struct myna_cmd *cmd);
int myna_srq_query_vendor(struct myna_cmd *cmd);
int myna_traffic_query(struct myna_cmd *cmd);
int myna_uar_create(struct myna_cmd *cmd);
int myna_uctx_create(struct myna_cmd *cmd);
int myna_umem_create(struct myna_cmd *cmd);
int myna_xrc_srq_arm(struct myna_cmd *cmd);
int myna_xrc_srq_create(struct myna_cmd *cmd);
int myna_xrc_srq_query(struct myna_cmd *cmd);

/* What those files offer each other */
int myna_counters_init(struct myna_counter_set *set);
struct myna_counter_set *myna_counters_find(const struct myna_cmd *cmd, u32 id);
void myna_gids_clear(struct myna_engine *eng);
void myna_qp_bind_counters(struct myna_qp *qp, struct myna_counter_set *set);
struct myna_qp *myna_qp_alloc(struct myna_engine *eng);
int myna_qp_publish(struct myna_qp *qp, struct myna_cmd *cmd, int status);
void myna_qp_reset(struct myna_qp *qp);
int myna_umem_load(struct myna_ring *ring, struct myna_cmd *cmd,
		   const struct myna_umem_place *place, u64 bytes);
int myna_record_locate(u64 *addr, struct myna_cmd *cmd, const struct myna_umem_place *place,
		       u32 size);

/* Verbs give a traffic class, and DEVX users may give only its DSCP. */
#define MYNA_GET_TCLASS(layout, ctx) \
	(MLX5_GET(layout, ctx, tclass) ?: MLX5_GET(layout, ctx, dscp) << 2)

/* The remote rights in a QP's or a DCT's context */
#define MYNA_GET_RIGHTS(layout, ctx)					\
	((MLX5_GET(layout, ctx, rre) ? MLX5_PERM_REMOTE_READ : 0) |	\
	 (MLX5_GET(layout, ctx, rwe) ? MLX5_PERM_REMOTE_WRITE : 0) |	\
	 (MLX5_GET(layout, ctx, rae) ? MLX5_PERM_ATOMIC : 0))

/* Atomics need a mode, and the adapter has none for operands above 8 bytes. */
static inline bool myna_atomic_mode_valid(u8 rights, u32 mode)
{
	return mode <= MLX5_QPC_ATOMIC_MODE_UP_TO_8B && (mode || !(rights & MLX5_PERM_ATOMIC));
}

static inline bool myna_mtu_valid(u32 code)
{
	return code >= MLX5_QPC_MTU_256_BYTES && code <= MLX5_QPC_MTU_4K_BYTES;
}

#endif
