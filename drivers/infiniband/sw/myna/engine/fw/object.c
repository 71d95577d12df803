// SPDX-License-Identifier: GPL-2.0
/* The tables that number the adapter's objects, and the page lists that they own. */
#include "fw.h"

void myna_tables_init(struct myna_engine *eng)
{
	for (int kind = 0; kind < MYNA_NUM_KINDS; kind++)
		xa_init_flags(&eng->tables[kind].xa, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
}

static void destroy_unused(struct myna_engine *eng, enum myna_kind kind)
{
	struct myna_obj *obj;
	unsigned long id;

	xa_for_each(&eng->tables[kind].xa, id, obj) {
		myna_obj_destroy(eng, kind, obj);
		cond_resched();
	}
}

void myna_tables_empty(struct myna_engine *eng)
{
	for (int kind = 0; kind < MYNA_NUM_KINDS; kind++) {
		destroy_unused(eng, kind);
		/* A region may have come before a window that held it. */
		if (kind == MYNA_MKEY)
			destroy_unused(eng, kind);
		WARN_ON_ONCE(eng->tables[kind].count);
		xa_destroy(&eng->tables[kind].xa);
	}
}

/* An object that the command's sender may use. The kernel may use any. */
void *myna_cmd_find(const struct myna_cmd *cmd, enum myna_kind kind, u32 id)
{
	struct myna_obj *obj = myna_find(cmd->eng, kind, id);

	if (obj && cmd->uid && obj->uid != cmd->uid && obj->uid != MLX5_SHARED_RESOURCE_UID)
		return NULL;
	return obj;
}

/* As myna_cmd_find(), and the object cannot be destroyed until myna_obj_put(). */
void *myna_cmd_get(const struct myna_cmd *cmd, enum myna_kind kind, u32 id)
{
	return myna_cmd_find(cmd, kind, id) ? myna_obj_get(cmd->eng, kind, id) : NULL;
}

/* An object holds its owner's context and its umems. Number 0 finds neither. */
static void set_owner(const struct myna_cmd *cmd, struct myna_obj *obj)
{
	obj->uid = cmd->shared ? MLX5_SHARED_RESOURCE_UID : cmd->uid;
	myna_obj_get(cmd->eng, MYNA_UCTX, obj->uid);
	for (int i = 0; i < ARRAY_SIZE(obj->umems); i++) {
		obj->umems[i] = cmd->umems[i];
		myna_obj_get(cmd->eng, MYNA_UMEM, obj->umems[i]);
	}
}

static void leave_owner(struct myna_engine *eng, const struct myna_obj *obj)
{
	myna_obj_put(myna_find(eng, MYNA_UCTX, obj->uid));
	for (int i = 0; i < ARRAY_SIZE(obj->umems); i++)
		myna_obj_put(myna_find(eng, MYNA_UMEM, obj->umems[i]));
}

/*
 * Publish @obj and put its number in the reply. Numbers are handed out in a cycle, so
 * that a stale one is slow to be valid again. An @obj that has a number keeps it.
 */
int myna_obj_add(struct myna_cmd *cmd, const struct myna_obj_type *type, struct myna_obj *obj)
{
	struct xa_limit range = XA_LIMIT(type->first, type->last);
	struct myna_table *table = &cmd->eng->tables[type->kind];
	int err;

	if (table->count >= type->limit)
		return MLX5_CMD_STAT_LIM_ERR;

	if (obj->id)
		err = xa_insert(&table->xa, obj->id, obj, GFP_KERNEL_ACCOUNT);
	else
		err = xa_alloc_cyclic(&table->xa, &obj->id, obj, range, &table->next,
				      GFP_KERNEL_ACCOUNT);
	if (err < 0)
		return err == -ENOMEM ? MLX5_CMD_STAT_NO_RES_ERR : MLX5_CMD_STAT_RES_BUSY;

	rcu_assign_pointer(table->newest[obj->id % MYNA_NEWEST], obj);
	set_owner(cmd, obj);
	table->type = type;
	table->count++;
	MLX5_SET(myna_obj_out, cmd->out, id, obj->id);
	return 0;
}

/* Publish @obj under the number that the command names, and destroy what had it. */
int myna_obj_replace(struct myna_cmd *cmd, enum myna_kind kind, struct myna_obj *obj)
{
	struct myna_obj *old = myna_find(cmd->eng, kind, MLX5_GET(myna_obj_in, cmd->in, id));

	if (!old || old->uid)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (atomic_cmpxchg(&old->users, 0, -1))
		return MLX5_CMD_STAT_RES_BUSY;

	obj->id = old->id;
	/* The entry exists, so this allocates nothing and cannot fail. */
	xa_store(&cmd->eng->tables[kind].xa, obj->id, obj, GFP_KERNEL);
	rcu_assign_pointer(cmd->eng->tables[kind].newest[obj->id % MYNA_NEWEST], obj);
	cmd->eng->tables[kind].type->destroy(cmd->eng, old);
	MLX5_SET(myna_obj_out, cmd->out, id, obj->id);
	return 0;
}

int myna_obj_destroy(struct myna_engine *eng, enum myna_kind kind, struct myna_obj *obj)
{
	struct myna_table *table = &eng->tables[kind];

	/* A UMR can take a reference to a PD or a region without the command mutex. */
	if (atomic_cmpxchg(&obj->users, 0, -1))
		return MLX5_CMD_STAT_RES_BUSY;

	if (rcu_access_pointer(table->newest[obj->id % MYNA_NEWEST]) == obj)
		RCU_INIT_POINTER(table->newest[obj->id % MYNA_NEWEST], NULL);
	xa_erase(&table->xa, obj->id);
	table->count--;
	leave_owner(eng, obj);
	table->type->destroy(eng, obj);
	return 0;
}

/* Copy the @count page addresses that start @offset bytes into a command. */
int myna_pages_load(u64 *pages, const struct myna_cmd *cmd, u32 offset, u64 count)
{
	const __be64 *list = cmd->in + offset;

	if (count > (cmd->inlen - offset) / sizeof(*list))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;

	for (u32 i = 0; i < count; i++)
		pages[i] = be64_to_cpu(list[i]) & ~MYNA_MTT_FLAGS;
	return 0;
}
