// SPDX-License-Identifier: GPL-2.0
/* The driver's half of commands and events. */
#include "driver.h"

#define MAX_COMMAND	(24 * KIB)
#define LOG_RECV_SGE	2
#define MTU_CODE(log)	((log) - 7)

void (*command_hook)(const void *in, u32 inlen);
bool commands_may_fail;

u8 command(struct host *host, const void *in, u32 inlen, void *out, u32 outlen)
{
	struct host *caller = sim_host;

	if (command_hook)
		command_hook(in, inlen);
	sim_host = host;
	expect_true(myna_engine_exec(&host->eng, in, inlen, out, outlen));
	sim_host = caller;
	sim_expect_unlocked(__func__);
	return MLX5_GET(myna_obj_out, out, status);
}

/*
 * Run the @size bytes at @in and, for the kernel, the pages of @mem after them. Returns the
 * reply's number.
 */
static u32 execute(struct host *host, u16 opcode, u32 id, void *in, u32 size, const struct mem *mem)
{
	static u64 buffer[MAX_COMMAND / sizeof(u64)];
	void *whole = buffer;
	DECLARE_COMMAND(out, myna_obj_out);
	u8 status;

	expect(size + (mem ? mem->npages : 0) * sizeof(u64) <= MAX_COMMAND, "too many pages");
	MLX5_SET(myna_obj_in, in, opcode, opcode);
	if (id)
		MLX5_SET(myna_obj_in, in, id, id);
	if (host->uid)
		expect_true(myna_devx_confine(in, size, host->uid));
	memcpy(whole, in, size);
	for (u32 i = 0; mem && !host->uid && i < mem->npages; i++, size += sizeof(u64))
		put_unaligned_be64(mem_page(mem, i), whole + size);
	status = command(host, whole, size, out, sizeof(out));
	expect(!status || commands_may_fail, "opcode %#x fails with status %#x", opcode, status);
	return MLX5_GET(myna_obj_out, out, id);
}

u32 simple_command(struct host *host, u16 opcode, u32 id)
{
	DECLARE_COMMAND(in, myna_obj_in);

	return execute(host, opcode, id, in, sizeof(in), NULL);
}

static void query(struct host *host, u16 opcode, u32 id, void *out, u32 outlen)
{
	DECLARE_COMMAND(in, myna_obj_in);

	MLX5_SET(myna_obj_in, in, opcode, opcode);
	MLX5_SET(myna_obj_in, in, id, id);
	expect_eq(command(host, in, sizeof(in), out, outlen), 0);
}

u64 counter(struct host *host, enum myna_counter which)
{
	DECLARE_COMMAND(out, myna_counters_out);

	query(host, MYNA_CMD_OP_QUERY_COUNTERS, 0, out, sizeof(out));
	return get_unaligned_be64(MLX5_ADDR_OF(myna_counters_out, out, value) + 8 * which);
}

/* From now on, act for a new DEVX user, with a PD and a polled UAR of its own. */
void user_new(struct host *host)
{
	DECLARE_COMMAND(in, create_uctx_in);

	host->uid = 0;
	host->uid = execute(host, MLX5_CMD_OP_CREATE_UCTX, 0, in, sizeof(in), NULL);
	host->uar = NULL;
	host->uarn = simple_command(host, MLX5_CMD_OP_ALLOC_UAR, 0);
	host->pd = simple_command(host, MLX5_CMD_OP_ALLOC_PD, 0);
}

struct umem *umem_new(struct host *host, struct mem mem, bool writable)
{
	u32 size = MLX5_ST_SZ_BYTES(create_umem_in) + mem.npages * sizeof(u64);
	u64 flags = DMA_TAG | MYNA_UMEM_READ | (writable ? MYNA_UMEM_WRITE : 0);
	struct umem *umem = world_alloc(sizeof(*umem));
	void *in = world_alloc(size);

	MLX5_SET(create_umem_in, in, umem.log_page_size, mem.shift - MLX5_ADAPTER_PAGE_SHIFT);
	MLX5_SET64(create_umem_in, in, umem.num_of_mtt, mem.npages);
	for (u32 i = 0; i < mem.npages; i++)
		put_unaligned_be64(mem_page(&mem, i) | flags,
				   in + MLX5_ST_SZ_BYTES(create_umem_in) + i * sizeof(u64));
	*umem = (struct umem){ host->umems, mem, .uid = host->uid, .writable = writable };
	umem->id = execute(host, MLX5_CMD_OP_CREATE_UMEM, 0, in, size, NULL);
	host->umems = umem;
	return umem;
}

/* The number of a new umem with @mem, or 0 for the kernel, which lists pages instead */
static u32 pin(struct host *host, const struct mem *mem)
{
	return host->uid ? umem_new(host, *mem, true)->id : 0;
}

/* A user can reach all of each page that it pins. */
static struct mem pinnable_alloc(const struct host *host, u64 size, u8 shift)
{
	struct mem mem = mem_alloc(host->uid ? ALIGN(size, BIT(shift)) : size, shift);

	if (host->uid)
		mem_write(&mem, 0, NULL, ALIGN(size, BIT(shift)));
	return mem;
}

/* A ring of @count entries of @stride bytes, each of which ends in @last */
static struct mem ring_alloc(const struct host *host, u32 count, u32 stride, u8 last)
{
	struct mem mem = pinnable_alloc(host, (u64)count * stride, PAGE_SHIFT);

	mem_write(&mem, 0, NULL, (u64)count * stride);
	for (u32 i = 1; last && i <= count; i++)
		*(u8 *)mem_at(&mem, i * stride - 1) = last;
	return mem;
}

/* Where a doorbell record is: at an offset into a umem, or with no umem, at a DMA address */
struct record {
	u64 addr;
	u32 umem;
};

static __be32 *dbr_alloc(struct host *host, struct record *record)
{
	struct mem page;

	if (!host->uid) {
		*record = (struct record){ dma_alloc(2 * sizeof(__be32)) };
		return sim_dma_at(record->addr);
	}
	page = pinnable_alloc(host, PAGE_SIZE, PAGE_SHIFT);
	*record = (struct record){ below(PAGE_SIZE) & ~7, pin(host, &page) };
	return mem_at(&page, record->addr);
}

static void arm_eq(struct host *host)
{
	u32 value = FIELD_PREP(MYNA_EQ_DB_EQN, host->eqn) | (host->eq_consumer & MYNA_24BIT);

	host_store(host, MYNA_UAR_EQ_ARM, (u64)value << 32);
}

static void create_eq(struct host *host)
{
	DECLARE_COMMAND(in, create_eq_in);

	/* So small that events often have to wait for room */
	host->eq_size = BIT(between(1, 4));
	host->eq = ring_alloc(host, host->eq_size, sizeof(struct mlx5_eqe), MYNA_EQE_OWNER);
	MLX5_SET(create_eq_in, in, eq_context_entry.log_eq_size, ilog2(host->eq_size));
	MLX5_SET(create_eq_in, in, eq_context_entry.uar_page, host->kernel_uarn);
	MLX5_ARRAY_SET64(create_eq_in, in, event_bitmask, 0, U64_MAX);
	host->eqn = execute(host, MLX5_CMD_OP_CREATE_EQ, 0, in, sizeof(in), &host->eq);
	arm_eq(host);
}

/* DEVX users need this first. Nobody reads the EQ, so their events end up in its backlog. */
void share_eq(struct host *host)
{
	struct mem ring = ring_alloc(host, 2, sizeof(struct mlx5_eqe), MYNA_EQE_OWNER);
	DECLARE_COMMAND(in, create_eq_in);

	MLX5_SET(myna_obj_in, in, uid, MLX5_SHARED_RESOURCE_UID);
	MLX5_SET(create_eq_in, in, eq_context_entry.log_eq_size, 1);
	MLX5_SET(create_eq_in, in, eq_context_entry.uar_page, host->kernel_uarn);
	host->shared_eqn = execute(host, MLX5_CMD_OP_CREATE_EQ, 0, in, sizeof(in), &ring);
}

static void set_address(struct host *host, unsigned int index)
{
	DECLARE_COMMAND(in, set_roce_address_in);

	MLX5_SET(set_roce_address_in, in, roce_address_index, index);
	MLX5_SET(set_roce_address_in, in, roce_address.roce_version, MLX5_ROCE_VERSION_2);
	MLX5_SET(set_roce_address_in, in, roce_address.roce_l3_type,
		 index == GID_IPV4 ? MLX5_ROCE_L3_TYPE_IPV4 : MLX5_ROCE_L3_TYPE_IPV6);
	memcpy(MLX5_ADDR_OF(set_roce_address_in, in, roce_address.source_l3_address),
	       &host->gids[index], sizeof(union ib_gid));
	execute(host, MLX5_CMD_OP_SET_ROCE_ADDRESS, 0, in, sizeof(in), NULL);
}

/* Take a new or reset adapter into use. */
void driver_probe(struct host *host)
{
	/* Hosts number their QPs apart, so that a mix-up shows, and alike after a reset. */
	host->eng.tables[MYNA_QP].next = 0x100 * (host->index + 1);
	host->eq_consumer = 0;
	host->cqs = NULL;
	host->uid = 0;
	host->umems = NULL;
	host->pagers = NULL;
	host->kernel_uarn = 0;
	host->kernel_uarn = simple_command(host, MLX5_CMD_OP_ALLOC_UAR, 0);
	create_eq(host);
	for (int i = 0; i < NUM_GIDS; i++)
		set_address(host, i);
	host->uarn = simple_command(host, MLX5_CMD_OP_ALLOC_UAR, 0);
	host->pd = simple_command(host, MLX5_CMD_OP_ALLOC_PD, 0);
	host->xrcd = simple_command(host, MLX5_CMD_OP_ALLOC_XRCD, 0);
}

static void completion_event(struct host *host, u32 cqn)
{
	for (struct cq *cq = host->cqs; cq; cq = cq->next) {
		if (cq->cqn != cqn || !cq->notify)
			continue;
		expect(cq->armed, "CQ %#x has an event, but was not armed", cqn);
		cq->armed = false;
		cq->notify(cq);
	}
}

void driver_interrupt(struct host *host)
{
	for (u32 i = 0; i < host->eq_size; i++) {
		u32 slot = host->eq_consumer % host->eq_size;
		struct mlx5_eqe *eqe = mem_at(&host->eq, slot * sizeof(*eqe));
		/* Pairs with the release with which the adapter writes an EQE. */
		u8 owner = smp_load_acquire(&eqe->owner);

		if ((owner & MYNA_EQE_OWNER) != !!(host->eq_consumer & host->eq_size))
			break;
		host->eq_consumer++;
		host->events[eqe->type % ARRAY_SIZE(host->events)]++;
		if (eqe->type == MLX5_EVENT_TYPE_COMP)
			completion_event(host, be32_to_cpu(eqe->data.comp.cqn));
		else if (eqe->type == MLX5_EVENT_TYPE_PAGE_FAULT)
			pager_event(host, eqe);
	}
	arm_eq(host);
}

/* Returns the key's tag. */
static u8 describe_mkey(struct host *host, void *ctx, u8 access)
{
	u8 tag = rand64();

	MLX5_SET(mkc, ctx, pd, host->pd);
	MLX5_SET(mkc, ctx, mkey_7_0, tag);
	MLX5_SET(mkc, ctx, qpn, MYNA_ANY_QPN);
	MLX5_SET(mkc, ctx, lr, 1);
	MLX5_SET(mkc, ctx, lw, !!(access & MLX5_PERM_LOCAL_WRITE));
	MLX5_SET(mkc, ctx, rr, !!(access & MLX5_PERM_REMOTE_READ));
	MLX5_SET(mkc, ctx, rw, !!(access & MLX5_PERM_REMOTE_WRITE));
	MLX5_SET(mkc, ctx, a, !!(access & MLX5_PERM_ATOMIC));
	return tag;
}

static u32 create_mkey(struct host *host, void *in, u32 size, u8 access, const struct mem *mem)
{
	u8 tag = describe_mkey(host, MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry),
			       access);

	return execute(host, MLX5_CMD_OP_CREATE_MKEY, 0, in, size, mem) << 8 | tag;
}

static struct mr *mr_register(struct host *host, struct mem mem, u32 skip, u64 len, u8 access)
{
	struct mr *mr = world_alloc(sizeof(*mr));
	u32 octwords = DIV_ROUND_UP(mem.npages, 2);
	DECLARE_COMMAND(in, create_mkey_in);
	void *mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);

	*mr = (struct mr){ mem, (rand64() >> 25 << 21) + skip, len, skip };
	MLX5_SET(mkc, mkc, access_mode_1_0, MLX5_MKC_ACCESS_MODE_MTT);
	MLX5_SET(mkc, mkc, log_page_size, mr->mem.shift);
	MLX5_SET(mkc, mkc, umr_en, 1);
	MLX5_SET(mkc, mkc, translations_octword_size, octwords);
	MLX5_SET(create_mkey_in, in, translations_octword_actual_size, octwords);
	MLX5_SET64(mkc, mkc, start_addr, mr->iova);
	MLX5_SET64(mkc, mkc, len, len);
	if (host->uid) {
		MLX5_SET(myna_mkey_umem_in, in, mkey_umem_id, pin(host, &mr->mem));
		MLX5_SET64(myna_mkey_umem_in, in, mkey_umem_offset, skip);
	}
	mr->key = create_mkey(host, in, sizeof(in), access, &mr->mem);
	return mr;
}

/* It starts anywhere in a page that keeps words aligned. The caller fills it. */
struct mr *mr_new(struct host *host, u64 len, u8 access)
{
	u8 shift = len < MIB ? PAGE_SHIFT : one_of(12, 12, 13, 16);
	u32 skip = SIM_CHECKED ? below(BIT(shift)) & ~7 : 0;

	return mr_register(host, pinnable_alloc(host, skip + len, shift), skip, len, access);
}

/* As mr_new(), for an on-demand key, which gets no page list */
struct mr *mr_unlisted(struct host *host, u64 len)
{
	struct mr *mr = world_alloc(sizeof(*mr));
	DECLARE_COMMAND(in, myna_create_mkey_in);
	void *mkc = MLX5_ADDR_OF(myna_create_mkey_in, in, base.memory_key_mkey_entry);
	u32 skip = below(PAGE_SIZE) & ~7;
	u8 tag = describe_mkey(host, mkc, ALL_ACCESS);

	*mr = (struct mr){ mem_alloc(skip + len, PAGE_SHIFT), (rand64() >> 25 << 21) + skip, len,
			   skip };
	MLX5_SET(mkc, mkc, access_mode_1_0, MLX5_MKC_ACCESS_MODE_MTT);
	MLX5_SET(mkc, mkc, log_page_size, PAGE_SHIFT);
	MLX5_SET64(mkc, mkc, start_addr, mr->iova);
	MLX5_SET64(mkc, mkc, len, len);
	MLX5_SET(myna_create_mkey_in, in, first_byte_offset, skip);
	MLX5_SET(myna_create_mkey_in, in, bind_enable, 1);
	MLX5_SET(myna_create_mkey_in, in, on_demand, 1);
	mr->key = execute(host, MYNA_CMD_OP_CREATE_MKEY, 0, in, sizeof(in), NULL) << 8 | tag;
	return mr;
}

void set_page_table(struct host *host, u32 key, const struct mem *table, u8 log_slots)
{
	DECLARE_COMMAND(in, myna_set_page_table_in);

	MLX5_SET(myna_set_page_table_in, in, log_slots, log_slots);
	execute(host, MYNA_CMD_OP_SET_PAGE_TABLE, key >> 8, in, sizeof(in), table);
}

void resume_fault(struct host *host, u32 qpn, u8 type, bool error)
{
	DECLARE_COMMAND(in, myna_resume_in);

	MLX5_SET(myna_resume_in, in, page_fault_type, type);
	MLX5_SET(myna_resume_in, in, error, error);
	execute(host, MLX5_CMD_OP_PAGE_FAULT_RESUME, qpn, in, sizeof(in), NULL);
}

/* Gigabytes that cost little: one zeroed huge page, over and over */
struct mr *mr_huge(struct host *host, u64 len)
{
	struct mem mem = { dma_alloc(2 * MIB), DIV_ROUND_UP(len, 2 * MIB), ilog2(2 * MIB), true };

	return mr_register(host, mem, 0, len, ALL_ACCESS);
}

/* A DMA key (PA), a key for fast registration (MTT) or a window (KLMS) */
u32 mkey_new(struct host *host, u8 access_mode, bool type2)
{
	bool physical = access_mode == MLX5_MKC_ACCESS_MODE_PA;
	DECLARE_COMMAND(in, create_mkey_in);
	void *mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);

	MLX5_SET(mkc, mkc, access_mode_1_0, access_mode);
	MLX5_SET(mkc, mkc, free, !physical);
	MLX5_SET(mkc, mkc, umr_en, !physical);
	MLX5_SET(mkc, mkc, length64, physical);
	MLX5_SET(mkc, mkc, en_rinval, type2);
	MLX5_SET(mkc, mkc, translations_octword_size, 4);
	return create_mkey(host, in, sizeof(in), MLX5_PERM_LOCAL_WRITE, NULL);
}

/* An indirect key with room for any layout. Only a user's can be valid from the start. */
u32 indirect_new(struct host *host, const struct layout *layout)
{
	u32 size = MLX5_ST_SZ_BYTES(create_mkey_in), octwords;
	void *in = world_alloc(size + (MAX_PIECES + 1) * sizeof(struct mlx5_klm));
	void *mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);

	octwords = layout_build(layout, in + size);
	MLX5_SET(mkc, mkc, access_mode_1_0,
		 layout->page_shift ? MLX5_MKC_ACCESS_MODE_KSM : MLX5_MKC_ACCESS_MODE_KLMS);
	MLX5_SET(mkc, mkc, free, !layout->count);
	MLX5_SET(mkc, mkc, umr_en, 1);
	MLX5_SET(mkc, mkc, log_page_size, layout->page_shift);
	MLX5_SET(mkc, mkc, translations_octword_size, ALIGN(MAX_PIECES + 1, 4));
	MLX5_SET(create_mkey_in, in, translations_octword_actual_size, octwords);
	MLX5_SET64(mkc, mkc, start_addr, layout->start);
	MLX5_SET64(mkc, mkc, len, layout->len);
	return create_mkey(host, in, size + octwords * sizeof(struct mlx5_klm), layout->access,
			   NULL);
}

struct cq *cq_new(struct host *host, u8 log_size, bool kernel)
{
	struct cq *cq = world_alloc(sizeof(*cq));
	bool wide = SIM_CHECKED && chance(200);
	DECLARE_COMMAND(in, create_cq_in);
	struct record dbr;

	*cq = (struct cq){
		.host = host, .next = host->cqs, .log_size = log_size, .log_stride = 6 + wide,
		.kernel = kernel,
	};
	host->cqs = cq;
	cq->dbr = dbr_alloc(host, &dbr);
	cq->ring = ring_alloc(host, BIT(log_size), BIT(cq->log_stride), MLX5_CQE_INVALID << 4);
	MLX5_SET(create_cq_in, in, cq_context.log_cq_size, log_size);
	MLX5_SET(create_cq_in, in, cq_context.cqe_sz, wide);
	MLX5_SET(create_cq_in, in, cq_context.uar_page, kernel ? host->kernel_uarn : host->uarn);
	MLX5_SET(create_cq_in, in, cq_context.c_eqn_or_apu_element,
		 host->uid ? host->shared_eqn : host->eqn);
	MLX5_SET64(create_cq_in, in, cq_context.dbr_addr, dbr.addr);
	MLX5_SET(myna_create_cq_in, in, dbr_umem_id, dbr.umem);
	MLX5_SET(myna_create_cq_in, in, cq_umem_id, pin(host, &cq->ring));
	cq->cqn = execute(host, MLX5_CMD_OP_CREATE_CQ, 0, in, sizeof(in), &cq->ring);
	return cq;
}

void cq_moderate(struct cq *cq, u16 period_us, u16 count)
{
	DECLARE_COMMAND(in, modify_cq_in);

	put_unaligned_be32(MLX5_CQ_MODIFY_PERIOD | MLX5_CQ_MODIFY_COUNT,
			   MLX5_ADDR_OF(modify_cq_in, in, modify_field_select_resize_field_select));
	MLX5_SET(modify_cq_in, in, cq_context.cq_period, period_us);
	MLX5_SET(modify_cq_in, in, cq_context.cq_max_count, count);
	execute(cq->host, MLX5_CMD_OP_MODIFY_CQ, cq->cqn, in, sizeof(in), NULL);
}

static u32 create_rmp(struct host *host, const struct rq *srq, const struct record *dbr)
{
	DECLARE_COMMAND(in, create_rmp_in);
	void *wq = MLX5_ADDR_OF(create_rmp_in, in, ctx.wq);

	MLX5_SET(create_rmp_in, in, ctx.state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(create_rmp_in, in, ctx.wq.log_wq_sz, ilog2(srq->size));
	MLX5_SET(create_rmp_in, in, ctx.wq.log_wq_stride, ilog2(MLX5_SEND_WQE_DS) + LOG_RECV_SGE);
	MLX5_SET(create_rmp_in, in, ctx.wq.pd, host->pd);
	MLX5_SET64(create_rmp_in, in, ctx.wq.dbr_addr, dbr->addr);
	MLX5_SET(myna_wq, wq, dbr_umem_id, dbr->umem);
	MLX5_SET(myna_wq, wq, wq_umem_id, pin(host, &srq->ring));
	return execute(host, MLX5_CMD_OP_CREATE_RMP, 0, in, sizeof(in), &srq->ring);
}

static u32 create_xrc_srq(const struct cq *cq, const struct rq *srq, u64 dbr, u32 user_index)
{
	DECLARE_COMMAND(in, create_xrc_srq_in);
	void *ctx = MLX5_ADDR_OF(create_xrc_srq_in, in, xrc_srq_context_entry);

	MLX5_SET(xrc_srqc, ctx, log_xrc_srq_size, ilog2(srq->size));
	MLX5_SET(xrc_srqc, ctx, log_rq_stride, LOG_RECV_SGE);
	MLX5_SET(xrc_srqc, ctx, pd, cq->host->pd);
	MLX5_SET(xrc_srqc, ctx, xrcd, cq->host->xrcd);
	MLX5_SET(xrc_srqc, ctx, cqn, cq->cqn);
	MLX5_SET(xrc_srqc, ctx, user_index, user_index);
	/* mlx5_ib writes the record's address through the older context's layout. */
	MLX5_SET64(srqc, ctx, dbr_addr, dbr);
	return execute(cq->host, MLX5_CMD_OP_CREATE_XRC_SRQ, 0, in, sizeof(in), &srq->ring);
}

/* One entry stays free, as the end of the list. */
struct rq *srq_new(struct host *host, u8 log_size, struct cq *xrc_cq, u32 user_index)
{
	struct rq *srq = world_alloc(sizeof(*srq));
	struct record dbr;

	srq->size = BIT(log_size);
	srq->dbr = dbr_alloc(host, &dbr);
	srq->ring = ring_alloc(host, srq->size, MLX5_SEND_WQE_DS << LOG_RECV_SGE, 0);
	for (u32 i = 1; i < srq->size; i++)
		srq_release(srq, i);
	srq->srqn = xrc_cq ? create_xrc_srq(xrc_cq, srq, dbr.addr, user_index) :
			     create_rmp(host, srq, &dbr);
	return srq;
}

struct qp_attr qp_defaults(u8 st, struct cq *cq)
{
	return (struct qp_attr){
		.st = st, .log_sq = 6, .log_rq = 4, .send_cq = cq, .recv_cq = cq, .log_mtu = 10,
		.access = MYNA_PERM_REMOTE, .timeout = 14, .retry_count = 7, .rnr_retry = 7,
		.min_rnr = 8, .rd_atomic = 16,
		/* Often just short of wrapping */
		.psn = chance(300) ? MYNA_24BIT - below(200) : below(MYNA_24BIT),
	};
}

static void create_dct(struct qp *qp)
{
	DECLARE_COMMAND(in, create_dct_in);
	void *dctc = MLX5_ADDR_OF(create_dct_in, in, dct_context_entry);
	const struct qp_attr *attr = &qp->attr;

	MLX5_SET(dctc, dctc, pd, qp->host->pd);
	MLX5_SET(dctc, dctc, cqn, attr->recv_cq->cqn);
	MLX5_SET(dctc, dctc, srqn_xrqn, attr->srq->srqn);
	MLX5_SET(dctc, dctc, user_index, attr->user_index);
	MLX5_SET(dctc, dctc, mtu, MTU_CODE(attr->log_mtu));
	MLX5_SET(dctc, dctc, min_rnr_nak, attr->min_rnr);
	MLX5_SET(dctc, dctc, rre, !!(attr->access & MLX5_PERM_REMOTE_READ));
	MLX5_SET(dctc, dctc, rwe, !!(attr->access & MLX5_PERM_REMOTE_WRITE));
	MLX5_SET(dctc, dctc, rae, !!(attr->access & MLX5_PERM_ATOMIC));
	MLX5_SET(dctc, dctc, my_addr_index, attr->gid_index);
	MLX5_SET(dctc, dctc, atomic_mode, MLX5_QPC_ATOMIC_MODE_UP_TO_8B);
	MLX5_SET(dctc, dctc, port, 1);
	MLX5_SET(dctc, dctc, hop_limit, 64);
	MLX5_SET64(dctc, dctc, dc_access_key, DC_KEY);
	qp->qpn = execute(qp->host, MLX5_CMD_OP_CREATE_DCT, 0, in, sizeof(in), NULL);
}

struct qp *qp_new(struct host *host, const struct qp_attr *attr)
{
	bool receives = attr->st != MLX5_QP_ST_XRC && attr->st != MLX5_QP_ST_DCI;
	struct qp *qp = world_alloc(sizeof(*qp));
	DECLARE_COMMAND(in, create_qp_in);
	struct record dbr;
	void *qpc;

	*qp = (struct qp){ .host = host, .attr = *attr };
	if (attr->st == MLX5_QP_ST_DCT) {
		create_dct(qp);
		return qp;
	}

	qp->rq.size = receives && !attr->srq ? BIT(attr->log_rq) : 0;
	qp->sq_offset = qp->rq.size * MLX5_SEND_WQE_DS << LOG_RECV_SGE;
	qp->rq.dbr = dbr_alloc(host, &dbr);
	qp->rq.ring = ring_alloc(host, qp->rq.size + BIT(attr->log_sq), MLX5_SEND_WQE_BB, 0);

	qpc = MLX5_ADDR_OF(create_qp_in, in, qpc);
	MLX5_SET(qpc, qpc, pm_state, MLX5_QPC_PM_STATE_MIGRATED);
	MLX5_SET(qpc, qpc, st, attr->st);
	MLX5_SET(qpc, qpc, pd, host->pd);
	MLX5_SET(qpc, qpc, xrcd, attr->target ? host->xrcd : 0);
	MLX5_SET(qpc, qpc, no_sq, attr->target);
	MLX5_SET(qpc, qpc, rlky, attr->kernel);
	MLX5_SET(qpc, qpc, uar_page, attr->kernel ? host->kernel_uarn : host->uarn);
	MLX5_SET(qpc, qpc, user_index, attr->user_index);
	MLX5_SET(qpc, qpc, log_sq_size, attr->log_sq);
	MLX5_SET(qpc, qpc, log_num_dci_errored_streams, attr->log_failed_streams);
	MLX5_SET(qpc, qpc, log_rq_size, attr->log_rq);
	MLX5_SET(qpc, qpc, log_rq_stride, LOG_RECV_SGE);
	MLX5_SET(qpc, qpc, rq_type,
		 !receives ? MLX5_ZERO_LEN_RQ : attr->srq ? MLX5_SRQ_RQ : MLX5_NON_ZERO_RQ);
	MLX5_SET(qpc, qpc, srqn_rmpn_xrqn, attr->srq ? attr->srq->srqn : 0);
	MLX5_SET(qpc, qpc, cqn_snd, attr->send_cq->cqn);
	MLX5_SET(qpc, qpc, cqn_rcv, attr->recv_cq->cqn);
	MLX5_SET64(qpc, qpc, dbr_addr, dbr.addr);
	MLX5_SET(myna_create_qp_in, in, dbr_umem_id, dbr.umem);
	MLX5_SET(myna_create_qp_in, in, wq_umem_id, pin(host, &qp->rq.ring));
	qp->qpn = execute(host, MLX5_CMD_OP_CREATE_QP, 0, in, sizeof(in), &qp->rq.ring);
	return qp;
}

static void modify(struct qp *qp, u16 opcode, const struct qp *peer)
{
	const struct qp_attr *attr = &qp->attr;
	DECLARE_COMMAND(in, rts2rts_qp_in);
	void *ctx, *path;

	if (opcode == MYNA_CMD_OP_RTS2SQD_QP)
		MLX5_SET(myna_obj_in, in, op_mod, MYNA_QP_OPMOD_DRAINED_EVENT);
	ctx = MLX5_ADDR_OF(rts2rts_qp_in, in, qpc);
	MLX5_SET(qpc, ctx, atomic_mode, MLX5_QPC_ATOMIC_MODE_UP_TO_8B);
	MLX5_SET(qpc, ctx, log_msg_max, MYNA_LOG_MAX_SGE_LEN);
	MLX5_SET(qpc, ctx, rre, !!(attr->access & MLX5_PERM_REMOTE_READ));
	MLX5_SET(qpc, ctx, rwe, !!(attr->access & MLX5_PERM_REMOTE_WRITE));
	MLX5_SET(qpc, ctx, rae, !!(attr->access & MLX5_PERM_ATOMIC));
	MLX5_SET(qpc, ctx, q_key, QKEY);
	MLX5_SET(qpc, ctx, mtu, MTU_CODE(attr->log_mtu));
	MLX5_SET(qpc, ctx, min_rnr_nak, attr->min_rnr);
	MLX5_SET(qpc, ctx, retry_count, attr->retry_count);
	MLX5_SET(qpc, ctx, rnr_retry, attr->rnr_retry);
	MLX5_SET(qpc, ctx, next_send_psn, attr->psn);
	MLX5_SET(qpc, ctx, log_sra_max, ilog2(attr->rd_atomic ?: 1));
	MLX5_SET(qpc, ctx, log_rra_max, ilog2(attr->rd_atomic ?: 1));

	path = MLX5_ADDR_OF(qpc, ctx, primary_address_path);
	MLX5_SET(ads, path, ack_timeout, attr->timeout);
	MLX5_SET(ads, path, src_addr_index, attr->gid_index);
	MLX5_SET(ads, path, vhca_port_num, 1);
	MLX5_SET(ads, path, hop_limit, 64);
	if (peer) {
		MLX5_SET(qpc, ctx, remote_qpn, peer->qpn);
		MLX5_SET(qpc, ctx, next_rcv_psn, peer->attr.psn);
		MLX5_SET(ads, path, udp_sport, rdma_get_udp_sport(0, qp->qpn, peer->qpn));
		memcpy(MLX5_ADDR_OF(ads, path, rgid_rip), &peer->host->gids[attr->gid_index],
		       sizeof(union ib_gid));
	}
	execute(qp->host, opcode, qp->qpn, in, sizeof(in), NULL);
}

/* A transition with no optional attribute, or any other command that names only the QP */
void qp_move(struct qp *qp, u16 opcode)
{
	if (opcode == MYNA_CMD_OP_RTS2SQD_QP || opcode == MLX5_CMD_OP_SQD_RTS_QP ||
	    opcode == MLX5_CMD_OP_SQERR2RTS_QP)
		modify(qp, opcode, NULL);
	else
		simple_command(qp->host, opcode, qp->qpn);
}

/* From reset to RTS, or to RTR for an XRC target. UD QPs and DCIs have no @peer. */
void qp_connect(struct qp *qp, const struct qp *peer)
{
	modify(qp, MLX5_CMD_OP_RST2INIT_QP, NULL);
	modify(qp, MLX5_CMD_OP_INIT2RTR_QP, peer);
	if (!qp->attr.target)
		modify(qp, MLX5_CMD_OP_RTR2RTS_QP, NULL);
}

void qp_reset(struct qp *qp)
{
	qp_move(qp, MLX5_CMD_OP_2RST_QP);
	qp->producer = 0;
	qp->rq.producer = 0;
	memset(qp->rq.dbr, 0, 2 * sizeof(*qp->rq.dbr));
}

void qp_join(struct qp *qp, const union ib_gid *group, bool join)
{
	DECLARE_COMMAND(in, attach_to_mcg_in);

	memcpy(MLX5_ADDR_OF(attach_to_mcg_in, in, multicast_gid), group, sizeof(*group));
	execute(qp->host, join ? MLX5_CMD_OP_ATTACH_TO_MCG : MLX5_CMD_OP_DETACH_FROM_MCG, qp->qpn,
		in, sizeof(in), NULL);
}

/* Returns the status. Only a user's command can be so long. */
u8 qp_reset_stream(struct qp *qp, u16 stream)
{
	DECLARE_COMMAND(in, myna_reset_stream_in);
	DECLARE_COMMAND(out, myna_obj_out);

	MLX5_SET(myna_obj_in, in, opcode, MLX5_CMD_OP_RTS2RTS_QP);
	MLX5_SET(myna_obj_in, in, uid, qp->host->uid);
	MLX5_SET(myna_obj_in, in, id, qp->qpn);
	MLX5_SET(myna_reset_stream_in, in, qpc_ext, 1);
	MLX5_SET64(myna_reset_stream_in, in, opt_param_mask_95_32, MYNA_OPTPAR_32_STREAM);
	MLX5_SET(myna_reset_stream_in, in, dci_stream_channel_id, stream);
	return command(qp->host, in, sizeof(in), out, sizeof(out));
}

u8 qp_state(struct qp *qp)
{
	DECLARE_COMMAND(out, query_qp_out);

	query(qp->host, MLX5_CMD_OP_QUERY_QP, qp->qpn, out, sizeof(out));
	return MLX5_GET(query_qp_out, out, qpc.state);
}

u8 qp_wait(struct qp *qp)
{
	DECLARE_COMMAND(out, myna_query_qp_out);

	query(qp->host, MYNA_CMD_OP_QUERY_QP, qp->qpn, out, sizeof(out));
	return MLX5_GET(myna_query_qp_out, out, wait);
}
