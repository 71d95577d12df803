// SPDX-License-Identifier: GPL-2.0
/* The tables that number the adapter's objects, and the page lists that they own. */
#include "fw.h"

void myna_tables_init(struct myna_engine *eng)
{
	for (int kind = 0; kind < MYNA_NUM_KINDS; kind++)
		xa_init_flags(&eng->tables[kind].xa, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
}

void myna_tables_empty(struct myna_engine *eng)
{
	struct myna_obj *obj;
	unsigned long id;

	for (int kind = 0; kind < MYNA_NUM_KINDS; kind++) {
		xa_for_each(&eng->tables[kind].xa, id, obj) {
			WARN_ON_ONCE(myna_obj_destroy(eng, kind, obj));
			cond_resched();
		}
		xa_destroy(&eng->tables[kind].xa);
	}
}

/*
 * Publish @obj and put its number in the reply. A QP brings its own number. The
 * others are handed out in a cycle, so that a stale one is slow to be valid again.
 */
int myna_obj_add(struct myna_cmd *cmd, const struct myna_obj_type *type, struct myna_obj *obj)
{
	struct xa_limit range = XA_LIMIT(type->first, type->last);
	struct myna_table *table = &cmd->eng->tables[type->kind];
	int err;

	if (table->count >= type->limit)
		return MLX5_CMD_STAT_LIM_ERR;

	if (type->kind != MYNA_QP)
		err = xa_alloc_cyclic(&table->xa, &obj->id, obj, range, &table->next,
				      GFP_KERNEL_ACCOUNT);
	else if (obj->id >= range.min && obj->id <= range.max)
		err = xa_insert(&table->xa, obj->id, obj, GFP_KERNEL_ACCOUNT);
	else
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	if (err < 0)
		return err == -ENOMEM ? MLX5_CMD_STAT_NO_RES_ERR : MLX5_CMD_STAT_RES_BUSY;

	rcu_assign_pointer(table->newest[obj->id % MYNA_NEWEST], obj);
	table->type = type;
	table->count++;
	MLX5_SET(myna_obj_out, cmd->out, id, obj->id);
	return 0;
}

/* Publish @obj under the number that the command names, and destroy what had it. */
int myna_obj_replace(struct myna_cmd *cmd, enum myna_kind kind, struct myna_obj *obj)
{
	struct myna_obj *old = myna_find(cmd->eng, kind, MLX5_GET(myna_obj_in, cmd->in, id));

	if (!old || old->users)
		return MLX5_CMD_STAT_BAD_RES_ERR;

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

	if (obj->users)
		return MLX5_CMD_STAT_RES_BUSY;

	if (rcu_access_pointer(table->newest[obj->id % MYNA_NEWEST]) == obj)
		RCU_INIT_POINTER(table->newest[obj->id % MYNA_NEWEST], NULL);
	xa_erase(&table->xa, obj->id);
	table->count--;
	table->type->destroy(eng, obj);
	return 0;
}

/* Look an object up and keep it from being destroyed. */
void *myna_obj_get(struct myna_engine *eng, enum myna_kind kind, u32 id)
{
	struct myna_obj *obj = myna_find(eng, kind, id);

	lockdep_assert_held(&eng->mutex);
	if (obj)
		obj->users++;
	return obj;
}

void myna_obj_put(void *obj)
{
	if (obj)
		((struct myna_obj *)obj)->users--;
}

/* Copy the @count page addresses that start @offset bytes into a command. */
int myna_pages_load(u64 **pages, const struct myna_cmd *cmd, u32 offset, u64 count)
{
	const __be64 *list = cmd->in + offset;

	if (count > (cmd->inlen - offset) / sizeof(*list))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;

	*pages = kvmalloc_array(count, sizeof(**pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!*pages)
		return MLX5_CMD_STAT_NO_RES_ERR;

	for (u32 i = 0; i < count; i++)
		(*pages)[i] = be64_to_cpu(list[i]);
	return 0;
}

int myna_ring_load(struct myna_ring *ring, const struct myna_cmd *cmd, u32 offset,
		   u32 log_page_size, u32 bytes)
{
	if (log_page_size > 31 - MLX5_ADAPTER_PAGE_SHIFT)
		return MLX5_CMD_STAT_BAD_PARAM_ERR;

	ring->page_shift = MLX5_ADAPTER_PAGE_SHIFT + log_page_size;
	return myna_pages_load(&ring->pages, cmd, offset,
			       DIV_ROUND_UP((u64)ring->start + bytes, BIT_ULL(ring->page_shift)));
}
