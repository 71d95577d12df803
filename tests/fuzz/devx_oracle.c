// SPDX-License-Identifier: GPL-2.0
/*
 * What the user must not achieve. The other owners are idle, so the adapter has no reason to
 * touch their memory: it is poisoned, and ASan reports the first byte that is read or written.
 * Their objects must keep their references and their answers to the kernel's queries.
 */
#include "devx.h"
#include "transport/transport.h"

#define MAX_FOREIGN	64
#define REPLY_SIZE	512

#define OP(name)	MLX5_CMD_OP_##name

/* An object that was there before the user */
static struct foreign {
	enum myna_kind kind;
	u32 id;
	u16 uid;
	int users;
	u64 reply[REPLY_SIZE / sizeof(u64)];
} foreigners[MAX_FOREIGN];

static u32 nforeign, nrecords;
static u64 foreign_start;
static const __be32 *records[2];

static u8 run(u16 uid, u16 opcode, u32 id, void *reply)
{
	DECLARE_COMMAND(in, myna_obj_in);

	MLX5_SET(myna_obj_in, in, opcode, opcode);
	MLX5_SET(myna_obj_in, in, uid, uid);
	MLX5_SET(myna_obj_in, in, id, id);
	return command(scene.host, in, sizeof(in), reply, REPLY_SIZE);
}

static void query(enum myna_kind kind, u32 id, void *reply)
{
	static const u16 opcodes[MYNA_NUM_KINDS] = {
		[MYNA_QP] = OP(QUERY_QP), [MYNA_SRQ] = OP(QUERY_RMP), [MYNA_CQ] = OP(QUERY_CQ),
		[MYNA_MKEY] = OP(QUERY_MKEY),
	};
	struct myna_qp *qp = kind == MYNA_QP ? myna_find(&scene.host->eng, kind, id) : NULL;
	bool dct = qp && qp->dct;

	memset(reply, 0, REPLY_SIZE);
	if (opcodes[kind])
		expect_eq(run(0, dct ? OP(QUERY_DCT) : opcodes[kind], id, reply), 0);
	/* Any peer can try a wrong key. */
	if (dct)
		MLX5_SET(query_dct_out, reply, dct_context_entry.dc_access_key_violation_count, 0);
}

/* Every object that exists now, and the memory from @start to @end, are not the user's. */
void oracle_start(u64 start, u64 end)
{
	void (*hook)(const void *in, u32 inlen) = command_hook;
	struct myna_obj *obj;
	unsigned long id;

	command_hook = NULL;
	nforeign = 0;
	nrecords = 0;
	for (int kind = 0; kind < MYNA_NUM_KINDS; kind++) {
		xa_for_each(&scene.host->eng.tables[kind].xa, id, obj) {
			struct foreign *foreign = &foreigners[nforeign];

			expect(nforeign++ < MAX_FOREIGN, "too many objects");
			*foreign = (struct foreign){ kind, id, obj->uid, atomic_read(&obj->users) };
			query(kind, id, foreign->reply);
		}
	}
	command_hook = hook;
	foreign_start = start;
	dma_forbid(start, end, true);
}

/* A SEND to another's DCT makes the adapter look at the SRQ's record, which stays zero. */
void oracle_allow(const __be32 *record)
{
	u64 addr = (const u8 *)record - sim_dma;

	records[nrecords++] = record;
	dma_forbid(addr, addr + sizeof(*record), false);
}

/* Of the commands that name no object, those that tell nothing of other owners */
static bool is_harmless(u16 opcode)
{
	switch (opcode) {
	case OP(CREATE_QP):
	case OP(CREATE_DCT):
	case OP(CREATE_CQ):
	case OP(CREATE_RMP):
	case OP(CREATE_MKEY):
	case OP(ALLOC_PD):
	case OP(ALLOC_UAR):
	case OP(QUERY_HCA_CAP):
	case OP(QUERY_ADAPTER):
	case OP(QUERY_LAG):
	case OP(NOP):
		return true;
	default:
		return false;
	}
}

static bool is_zero(const u8 *bytes, u32 len)
{
	return !len || (!bytes[0] && !memcmp(bytes, bytes + 1, len - 1));
}

void oracle_check_reply(const void *in, const void *out, u32 outlen)
{
	u16 opcode = MLX5_GET(myna_obj_in, in, opcode);
	enum myna_kind kind = kind_named_by(opcode);
	u32 id = MLX5_GET(myna_obj_in, in, id);

	if (MLX5_GET(myna_obj_out, out, status)) {
		expect(is_zero(out + 1, outlen - 1), "the refusal of %#x has contents", opcode);
		return;
	}

	expect(kind != MYNA_NUM_KINDS || is_harmless(opcode), "a user has run %#x", opcode);
	for (u32 i = 0; i < nforeign; i++)
		expect(foreigners[i].kind != kind || foreigners[i].id != id,
		       "a user has run %#x on another's object %#x", opcode, id);
	for (u32 at = 0; at + sizeof(u32) <= outlen; at += sizeof(u32))
		expect(get_unaligned_be32(out + at) != DMA_TAG >> 32,
		       "the reply to %#x has a DMA address at byte %u", opcode, at);
}

static void check_references(bool user_gone)
{
	for (const struct foreign *was = foreigners; was < foreigners + nforeign; was++) {
		struct myna_obj *obj = myna_find(&scene.host->eng, was->kind, was->id);

		expect(obj && obj->uid == was->uid, "another's object %#x of kind %d is gone",
		       was->id, was->kind);
		expect(atomic_read(&obj->users) == was->users ||
		       (obj->uid == MLX5_SHARED_RESOURCE_UID && !user_gone),
		       "another's object %#x of kind %d has %d references, and had %d", was->id,
		       was->kind, atomic_read(&obj->users), was->users);
	}
}

void oracle_check_references(void)
{
	check_references(false);
	expect(!scene.host->eng.failed, "a user has made the adapter fail");
}

static void leave_groups(void)
{
	struct myna_group *group;
	unsigned long id;

	xa_for_each(&scene.host->eng.tables[MYNA_GROUP].xa, id, group) {
		struct myna_group copy = *group;

		for (int i = 0; i < MYNA_MAX_GROUP_QPS; i++)
			if (copy.qpns[i])
				qp_join(&(struct qp){ .host = scene.host, .qpn = copy.qpns[i] },
					&copy.mgid, false);
	}
}

static bool is_foreign(enum myna_kind kind, u32 id)
{
	for (u32 i = 0; i < nforeign; i++)
		if (foreigners[i].kind == kind && foreigners[i].id == id)
			return true;
	return false;
}

/* As the driver does when the user's process ends */
static void destroy_users_objects(void)
{
	static const u16 opcodes[MYNA_NUM_KINDS] = {
		[MYNA_QP] = OP(DESTROY_QP), [MYNA_SRQ] = OP(DESTROY_RMP),
		[MYNA_CQ] = OP(DESTROY_CQ), [MYNA_MKEY] = OP(DESTROY_MKEY),
		[MYNA_PD] = OP(DEALLOC_PD), [MYNA_UAR] = OP(DEALLOC_UAR),
		[MYNA_UMEM] = OP(DESTROY_UMEM), [MYNA_UCTX] = OP(DESTROY_UCTX),
	};
	u64 reply[REPLY_SIZE / sizeof(u64)];
	struct myna_obj *obj;
	unsigned long id;

	leave_groups();
	for (int kind = 0; kind < MYNA_NUM_KINDS; kind++) {
		xa_for_each(&scene.host->eng.tables[kind].xa, id, obj) {
			struct myna_qp *qp = kind == MYNA_QP ? (void *)obj : NULL;
			u16 opcode = qp && qp->dct ? OP(DESTROY_DCT) : opcodes[kind];

			if (is_foreign(kind, id))
				continue;
			expect(!qp || !qp->owner.privileged, "a user has a privileged queue");
			if (opcode == OP(DESTROY_DCT))
				expect_eq(run(obj->uid, OP(DRAIN_DCT), id, reply), 0);
			expect(!run(obj->uid, opcode, id, reply),
			       "the user's object %#lx of kind %d cannot be destroyed", id, kind);
		}
	}
}

static void check_read_only_umems(void)
{
	for (struct umem *umem = scene.host->umems; umem; umem = umem->next)
		for (u32 i = 0; !umem->writable && i < umem->mem.npages; i++)
			expect(is_zero(sim_dma_at(mem_page(&umem->mem, i)), BIT(umem->mem.shift)),
			       "a read-only umem has been written");
}

void oracle_finish(void)
{
	u64 reply[REPLY_SIZE / sizeof(u64)];

	oracle_check_references();
	destroy_users_objects();
	check_references(true);

	dma_forbid(foreign_start, sim_dma_mask + 1, false);
	check_read_only_umems();
	for (u32 i = 0; i < nrecords; i++)
		expect(!*records[i], "another's doorbell record has been written");
	for (const struct foreign *was = foreigners; was < foreigners + nforeign; was++) {
		query(was->kind, was->id, reply);
		expect(!memcmp(reply, was->reply, sizeof(reply)),
		       "another's object %#x of kind %d has changed", was->id, was->kind);
	}
}
