/* SPDX-License-Identifier: GPL-2.0 */
/*
 * DEVX: commands that users write themselves. See Documentation/security.rst.
 *
 * The firmware decides what a uid may name. The driver stamps the uid, keeps DMA
 * addresses out of the commands, and destroys the objects in an order that works.
 */
#ifndef MYNA_IB_DEVX_H
#define MYNA_IB_DEVX_H

#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <rdma/uverbs_std_types.h>
#include <myna/devx.h>
#include "verbs.h"

#define UVERBS_MODULE_NAME myna_ib
#include <rdma/uverbs_named_ioctl.h>

#define MYNA_DEVX_MAX_NAMED	6

/**
 * struct myna_ib_devx_type - a kind of object that users may create
 * @kind: its kind
 * @create: the opcode that creates one
 * @destroy: the opcode that destroys one
 * @table: where its events are looked up, or MYNA_IB_NUM_TABLES if it has none
 * @inlen: the least length of @create
 * @uar: the dword of @create with a UAR's number, or 0
 * @named: the dwords of @create with other objects' numbers; the list ends at dword 0
 */
struct myna_ib_devx_type {
	enum myna_ib_kind kind;
	u16 create;
	u16 destroy;
	enum myna_ib_table table;
	u16 inlen;
	u16 uar;
	struct {
		u16 dword;
		u16 kind;
	} named[MYNA_DEVX_MAX_NAMED];
};

/* An object that a user's command has created */
struct myna_ib_devx_obj {
	const struct myna_ib_devx_type *type;
	struct myna_ib_ucontext *context;
	u32 id;
	u32 named[MYNA_DEVX_MAX_NAMED];	/* the objects that it holds, as its type lists them */
	struct myna_ib_mapping *uar;
	struct myna_ib_listener listener;
	struct myna_bus_cq cq;
	struct completion drained;	/* of a DCT */
	struct list_head node;		/* a QP's or DCT's, in the device's devx_qps */
	struct pid *creator;
};

/* A user's command in the kernel's memory, which uverbs frees when the method returns */
struct myna_ib_devx_cmd {
	struct myna_ib_ucontext *context;
	struct myna_ib_dev *dev;
	void *in;
	void *out;
	u32 inlen;
	u32 outlen;
	u16 opcode;
};

#define MYNA_ATTR_CMD_IN(id) \
	UVERBS_ATTR_PTR_IN(id, UVERBS_ATTR_MIN_SIZE(MLX5_ST_SZ_BYTES(myna_obj_in)), UA_MANDATORY, \
			   UA_ALLOC_AND_COPY)
#define MYNA_ATTR_CMD_OUT(id) \
	UVERBS_ATTR_PTR_OUT(id, UVERBS_ATTR_MIN_SIZE(MLX5_ST_SZ_BYTES(myna_obj_out)), UA_MANDATORY)
#define MYNA_ATTR_IN(id, type)	UVERBS_ATTR_PTR_IN(id, UVERBS_ATTR_TYPE(type), UA_MANDATORY)
#define MYNA_DEVX_TREE(object) \
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(object, UAPI_DEF_IS_OBJ_SUPPORTED(myna_devx_offered))

/* devx.c */
struct myna_ib_ucontext *myna_devx_context(struct uverbs_attr_bundle *attrs);
bool myna_devx_hold(struct myna_ib_ucontext *context, enum myna_ib_kind kind, u32 id);
void myna_devx_unhold(struct myna_ib_ucontext *context, enum myna_ib_kind kind, u32 id);
int myna_devx_read(struct myna_ib_devx_cmd *cmd, struct uverbs_attr_bundle *attrs, u16 in_attr,
		   int outlen);
int myna_devx_exec(struct myna_ib_devx_cmd *cmd);
int myna_devx_reply(const struct myna_ib_devx_cmd *cmd, struct uverbs_attr_bundle *attrs,
		    u16 out_attr, int err);

/* devx_event.c */
int myna_devx_subscribe(struct uverbs_attr_bundle *attrs);
int myna_devx_queue_reply(struct ib_uobject *file, u64 wr_id, const void *out, u32 outlen);
void myna_devx_unsubscribe(struct myna_ib_dev *dev, struct myna_ib_listener *listener);

/* devx_obj.c */
int myna_devx_create(struct uverbs_attr_bundle *attrs);
int myna_devx_destroy(struct ib_uobject *uobject, enum rdma_remove_reason why,
		      struct uverbs_attr_bundle *attrs);

#endif
