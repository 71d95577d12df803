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
		WARN_ON_ONCE(atomic_read(&eng->tables[kind].count));
		xa_destroy(&eng->tables[kind].xa);
	}
}

/* Under RCU: an object that @uid may use. The kernel may use any. */
static struct myna_obj *find_for(struct myna_engine *eng, u16 uid, enum myna_kind kind, u32 id)
{
	struct myna_obj *obj = myna_find(eng, kind, id);

	/* Pairs with the release in myna_cmd_end(). */
	if (!obj || !smp_load_acquire(&obj->finished))
		return NULL;
	return !uid || obj->uid == uid || obj->uid == MLX5_SHARED_RESOURCE_UID ? obj : NULL;
}

/*
 * An object that the command's sender may use. A user's own objects last while the command
 * holds that user's mutex, and EQs and counter sets last for any command. For other objects,
 * the result only tells whether they exist.
 */
void *myna_cmd_find(const struct myna_cmd *cmd, enum myna_kind kind, u32 id)
{
	struct myna_obj *obj;

	rcu_read_lock();
	obj = find_for(cmd->eng, cmd->uid, kind, id);
	rcu_read_unlock();
	return obj;
}

/* As myna_cmd_find(), and the object cannot be destroyed until myna_obj_put(). */
void *myna_cmd_get(const struct myna_cmd *cmd, enum myna_kind kind, u32 id)
{
	struct myna_obj *obj;

	rcu_read_lock();
	obj = find_for(cmd->eng, cmd->uid, kind, id);
	if (obj && !atomic_inc_unless_negative(&obj->users))
		obj = NULL;
	rcu_read_unlock();
	return obj;
}

static struct mutex *mutex_for(struct myna_engine *eng, u16 uid, u32 id)
{
	return uid ? &eng->user_mutexes[uid % MYNA_COMMAND_MUTEXES] :
		     &eng->object_mutexes[id % MYNA_COMMAND_MUTEXES];
}

/* Until the command ends, hold the mutex of user @uid or, if that is 0, of kernel object @id. */
void myna_cmd_lock(struct myna_cmd *cmd, u16 uid, u32 id)
{
	cmd->mutex = mutex_for(cmd->eng, uid, id);
	mutex_lock(cmd->mutex);
}

/* Take the mutex of the user who sends the command. Returns that user's context, or NULL. */
struct myna_uctx *myna_cmd_lock_sender(struct myna_cmd *cmd)
{
	struct myna_obj *obj;

	myna_cmd_lock(cmd, cmd->uid, 0);
	rcu_read_lock();
	obj = find_for(cmd->eng, 0, MYNA_UCTX, cmd->uid);
	rcu_read_unlock();
	return obj ? container_of(obj, struct myna_uctx, obj) : NULL;
}

/* The mutex of an object, or NULL if there is no such object. *@found is set to the object. */
static struct mutex *find_mutex(struct myna_engine *eng, enum myna_kind kind, u32 id,
				struct myna_obj **found)
{
	struct mutex *mutex = NULL;

	rcu_read_lock();
	*found = find_for(eng, 0, kind, id);
	/* A context is the kernel's, but must outlast the commands of its user. */
	if (*found)
		mutex = mutex_for(eng, kind == MYNA_UCTX ? id : (*found)->uid, id);
	rcu_read_unlock();
	return mutex;
}

/* The object whose number is in myna_obj_in.id, or NULL. The command then holds its mutex. */
void *myna_cmd_lock_named(struct myna_cmd *cmd, enum myna_kind kind)
{
	u32 id = MLX5_GET(myna_obj_in, cmd->in, id);
	struct myna_obj *obj;

	/* A user's command holds the mutex of all that the user can name. */
	if (cmd->uid)
		return myna_cmd_find(cmd, kind, id);

	cmd->mutex = find_mutex(cmd->eng, kind, id, &obj);
	if (!cmd->mutex)
		return NULL;

	mutex_lock(cmd->mutex);
	/* The object may have gone meanwhile, and its number passed to another owner. */
	return find_mutex(cmd->eng, kind, id, &obj) == cmd->mutex ? obj : NULL;
}

/* Let other commands have the objects that this one has created or named. */
void myna_cmd_end(struct myna_cmd *cmd)
{
	if (cmd->created) {
		/* Pairs with the acquire in find_for(). */
		smp_store_release(&cmd->created->finished, true);
	}
	if (cmd->mutex)
		mutex_unlock(cmd->mutex);
}

/* A user's object holds that user's context, and its umems. Number 0 finds no umem. */
static void join_owner(struct myna_engine *eng, const struct myna_obj *obj)
{
	if (!obj->uid)
		return;

	rcu_read_lock();
	myna_obj_get(eng, MYNA_UCTX, obj->uid);
	for (int i = 0; i < ARRAY_SIZE(obj->umems); i++)
		myna_obj_get(eng, MYNA_UMEM, obj->umems[i]);
	rcu_read_unlock();
}

static void leave_owner(struct myna_engine *eng, const struct myna_obj *obj)
{
	if (!obj->uid)
		return;

	rcu_read_lock();
	myna_obj_put(myna_find(eng, MYNA_UCTX, obj->uid));
	for (int i = 0; i < ARRAY_SIZE(obj->umems); i++)
		myna_obj_put(myna_find(eng, MYNA_UMEM, obj->umems[i]));
	rcu_read_unlock();
}

/*
 * Publish @obj and put its number in the reply. Numbers are handed out in a cycle, so
 * that a stale one is slow to be valid again. An @obj that has a number keeps it.
 * After a success, only myna_obj_take_back() lets the command destroy @obj.
 */
int myna_obj_add(struct myna_cmd *cmd, const struct myna_obj_type *type, struct myna_obj *obj)
{
	struct xa_limit range = XA_LIMIT(type->first, type->last);
	struct myna_table *table = &cmd->eng->tables[type->kind];
	int err;

	if (atomic_inc_return(&table->count) > type->limit) {
		atomic_dec(&table->count);
		return MLX5_CMD_STAT_LIM_ERR;
	}

	obj->uid = cmd->shared ? MLX5_SHARED_RESOURCE_UID : cmd->uid;
	memcpy(obj->umems, cmd->umems, sizeof(obj->umems));
	if (obj->id)
		err = xa_insert(&table->xa, obj->id, obj, GFP_KERNEL_ACCOUNT);
	else
		err = xa_alloc_cyclic(&table->xa, &obj->id, obj, range, &table->next,
				      GFP_KERNEL_ACCOUNT);
	if (err < 0) {
		atomic_dec(&table->count);
		return err == -ENOMEM ? MLX5_CMD_STAT_NO_RES_ERR : MLX5_CMD_STAT_RES_BUSY;
	}

	rcu_assign_pointer(table->newest[obj->id % MYNA_NEWEST], obj);
	join_owner(cmd->eng, obj);
	WRITE_ONCE(table->type, type);
	cmd->created = obj;
	MLX5_SET(myna_obj_out, cmd->out, id, obj->id);
	return 0;
}

/* Publish @obj under the number that the command names, and destroy what had it. */
int myna_obj_replace(struct myna_cmd *cmd, enum myna_kind kind, struct myna_obj *obj)
{
	struct myna_obj *old = myna_cmd_lock_named(cmd, kind);

	if (!old || old->uid)
		return MLX5_CMD_STAT_BAD_RES_ERR;
	if (atomic_cmpxchg(&old->users, 0, -1))
		return MLX5_CMD_STAT_RES_BUSY;

	obj->id = old->id;
	/* A command that names the number must wait for the mutex, and not be refused. */
	obj->finished = true;
	/* The entry exists, so this allocates nothing and cannot fail. */
	xa_store(&cmd->eng->tables[kind].xa, obj->id, obj, GFP_KERNEL);
	rcu_assign_pointer(cmd->eng->tables[kind].newest[obj->id % MYNA_NEWEST], obj);
	READ_ONCE(cmd->eng->tables[kind].type)->destroy(cmd->eng, old);
	MLX5_SET(myna_obj_out, cmd->out, id, obj->id);
	return 0;
}

/*
 * Keys that come and go one at a time would each build a path of xarray nodes down to the next
 * number, and tear it down again. So one number in the leaf that is being handed out stays
 * reserved, and keeps that path. Keys have numbers to spare, which some other kinds have not.
 */
static void give_up_number(struct myna_table *table, enum myna_kind kind, u32 id)
{
	u32 leaf = id / XA_CHUNK_SIZE;

	if (kind != MYNA_MKEY || leaf != READ_ONCE(table->next) / XA_CHUNK_SIZE ||
	    leaf == READ_ONCE(table->kept) / XA_CHUNK_SIZE) {
		xa_erase(&table->xa, id);
		return;
	}

	/* In an allocating xarray, NULL reserves the entry. It exists, so this cannot fail. */
	xa_store(&table->xa, id, NULL, GFP_KERNEL);
	xa_release(&table->xa, xchg(&table->kept, id));
}

int myna_obj_destroy(struct myna_engine *eng, enum myna_kind kind, struct myna_obj *obj)
{
	struct myna_table *table = &eng->tables[kind];

	/* UMRs and other commands take references without the object's mutex. */
	if (atomic_cmpxchg(&obj->users, 0, -1))
		return MLX5_CMD_STAT_RES_BUSY;

	/* If this races with a create and clears its entry, lookups fall back on the xarray. */
	if (rcu_access_pointer(table->newest[obj->id % MYNA_NEWEST]) == obj)
		RCU_INIT_POINTER(table->newest[obj->id % MYNA_NEWEST], NULL);
	give_up_number(table, kind, obj->id);
	atomic_dec(&table->count);
	leave_owner(eng, obj);
	READ_ONCE(table->type)->destroy(eng, obj);
	return 0;
}

/* The command has run out of memory after it added its object, which no other can have named. */
int myna_obj_take_back(struct myna_cmd *cmd, enum myna_kind kind)
{
	myna_obj_destroy(cmd->eng, kind, cmd->created);
	cmd->created = NULL;
	MLX5_SET(myna_obj_out, cmd->out, id, 0);
	return MLX5_CMD_STAT_NO_RES_ERR;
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
