// SPDX-License-Identifier: GPL-2.0
/*
 * Fuzzes a DEVX user, who shares an adapter with the kernel and with another uid. An input
 * is that user's program of commands, work requests and doorbells.
 */
#include "devx.h"

#define MAX_STEPS	100
#define MAX_EVENTS	40	/* for each step, since a QP may retry for ever */
#define ADDRESS_SPACE	MIB

struct scene scene;

/* Mostly the number of one of the user's objects, but also of anyone's, or of none */
u32 take_number(enum myna_kind kind)
{
	u32 numbers[64], count = 0;
	struct myna_obj *obj;
	u8 how = take8();
	unsigned long id;

	if (how >= 0xf0)
		return take16() << how % 16;

	xa_for_each(&scene.host->eng.tables[kind].xa, id, obj)
		if (count < ARRAY_SIZE(numbers) && (how >= 0xa0 || obj->uid == scene.uid))
			numbers[count++] = id;
	/* Count from the newest, which is most likely what the input has just created. */
	return count ? numbers[count - 1 - how % count] : 0;
}

void add_key(u32 key, u64 addr)
{
	scene.keys[1 + scene.nkeys++ % (NUM_KEYS - 1)] = (struct target){ key, addr };
}

struct sge take_sge(void)
{
	u8 how = take8();
	struct target target = scene.keys[how < 96 ? 0 : 1 + how % min(scene.nkeys, NUM_KEYS - 1)];
	struct sge sge = { .addr = target.addr + take8() * 4, .key = target.key };

	sge.len = take16();
	sge.len >>= sge.len % 16;
	return sge;
}

/* The user's umem of this number, unless it has been destroyed */
struct umem *pinned_umem(u32 id)
{
	for (struct umem *umem = scene.host->umems; umem; umem = umem->next)
		if (umem->id == id && umem->uid == scene.uid && !(scene.unpinned & BIT_ULL(id)))
			return umem;
	return NULL;
}

static struct qp *add_qp(u8 st, struct cq *cq, struct rq *srq)
{
	struct qp_attr attr = qp_defaults(st, cq);
	bool own = scene.host->uid && scene.host->uid == scene.uid;
	struct qp *qp;

	attr.log_sq = 4;
	attr.log_rq = 2;
	attr.log_mtu = 8;
	attr.retry_count = 1;
	attr.rnr_retry = 1;
	attr.psn = 0;
	attr.srq = srq;
	attr.kernel = !scene.host->uid;
	attr.access = own || st != MLX5_QP_ST_DCT ? attr.access : 0;
	qp = qp_new(scene.host, &attr);
	if (own && st != MLX5_QP_ST_DCT)
		queue_add(last_sample(), qp->qpn);
	return qp;
}

static struct mr *add_region(u8 access)
{
	struct mr *mr = mr_new(scene.host, REGION_SIZE, access);

	mr_write(mr, 0, NULL, REGION_SIZE);
	add_key(mr->key, mr->iova);
	return mr;
}

static u32 add_indirect(const struct layout *layout)
{
	u32 key = indirect_new(scene.host, layout);

	add_key(key, layout->start);
	return key;
}

/*
 * Anyone may send packets to these QPs, which is no matter of ownership. So the RC QP takes
 * them only from an absent host, and the DCT has no rights and no receives.
 */
static struct rq *add_bystander(void)
{
	static struct host absent = { .gids[GID_IPV4].raw = { [10] = 0xff, 0xff, 192, 0, 2, 99 } };
	struct host *host = scene.host;
	struct cq *cq = cq_new(host, 3, !host->uid);
	struct rq *srq = srq_new(host, 2, NULL, 0);
	struct mr *mr = add_region(ALL_ACCESS);
	struct layout layout = {
		.access = ALL_ACCESS, .len = REGION_SIZE, .count = host->uid ? 1 : 0,
		.pieces = { mr_sge(mr, 0, REGION_SIZE) },
	};

	scene.foreign_page = mem_page(&mr->mem, 0);
	add_indirect(&layout);
	qp_connect(add_qp(MLX5_QP_ST_RC, cq, NULL), &(struct qp){ .host = &absent, .qpn = 2 });
	add_qp(MLX5_QP_ST_UD, cq, NULL);
	add_qp(MLX5_QP_ST_DCT, cq, srq);
	return srq;
}

static void add_user_keys(void)
{
	struct host *host = scene.host;
	struct mr *mr = add_region(ALL_ACCESS);
	struct layout layout = {
		.access = ALL_ACCESS, .len = 2 * KIB, .count = 2, .strides = { 300, 64 },
		.pieces = { mr_sge(mr, 8, 200), mr_sge(mr, 4 * KIB, 2 * KIB) },
	};

	scene.keys[0] = (struct target){ mr->key, mr->iova };
	layout.pieces[0] = (struct sge){ 0, 200, add_indirect(&layout) };
	layout.pieces[1].len = 56;
	layout.repetitions = 8;
	add_indirect(&layout);
	add_indirect(&(struct layout){
		.access = ALL_ACCESS, .page_shift = 31, .start = 8, .len = BIT(31), .count = 1,
		.pieces = { mr_sge(mr, 0, 0) },
	});
	add_indirect(&(struct layout){});

	/* For verbs, the kernel creates keys in the user's PD. */
	host->uid = 0;
	add_region(ALL_ACCESS);
	add_key(mkey_new(host, MLX5_MKC_ACCESS_MODE_KLMS, false), 0);
	add_key(mkey_new(host, MLX5_MKC_ACCESS_MODE_MTT, false), 0);
	host->uid = scene.uid;
}

static void add_user_queues(void)
{
	struct sge sge = { scene.keys[0].addr, REGION_SIZE, scene.keys[0].key };
	struct cq *cq = cq_new(scene.host, 6, false);
	struct rq *srq = srq_new(scene.host, 4, NULL, 0);
	struct qp *a = add_qp(MLX5_QP_ST_RC, cq, NULL);
	struct qp *b = add_qp(MLX5_QP_ST_RC, cq, srq);

	qp_connect(a, b);
	qp_connect(b, a);
	qp_connect(add_qp(MLX5_QP_ST_DCI, cq, NULL), NULL);
	qp_connect(add_qp(MLX5_QP_ST_UD, cq, NULL), NULL);
	scene.dctn = add_qp(MLX5_QP_ST_DCT, cq, srq)->qpn;
	cq_moderate(cq, 20, 3);
	for (int i = 0; i < 8; i++)
		post_recv(srq, &sge, 1);
}

static void add_spare_umem(bool writable)
{
	struct mem mem = mem_alloc(REGION_SIZE, PAGE_SHIFT);

	mem_write(&mem, 0, NULL, REGION_SIZE);
	umem_new(scene.host, mem, writable);
}

static void build(void)
{
	struct host *host = host_new();
	struct rq *srqs[2];
	u64 start;

	scene = (struct scene){ .host = host };
	/* Whatever address the adapter is led to, it falls into memory that is accounted for. */
	sim_dma_mask = ADDRESS_SPACE - 1;
	host->local_copy = take8() & 1;
	share_eq(host);
	samples_start();
	queues_start();

	start = dma_alloc(0);
	srqs[0] = add_bystander();
	add_key(mkey_new(host, MLX5_MKC_ACCESS_MODE_PA, false), scene.foreign_page);
	simple_command(host, MLX5_CMD_OP_ALLOC_Q_COUNTER, 0);
	user_new(host);
	srqs[1] = add_bystander();
	oracle_start(start, dma_alloc(0));
	for (int i = 0; i < ARRAY_SIZE(srqs); i++)
		oracle_allow(srqs[i]->dbr);

	user_new(host);
	scene.uid = host->uid;
	add_user_keys();
	add_user_queues();
	add_spare_umem(false);
	add_spare_umem(true);
	command_hook = NULL;
	dma_forbid(dma_alloc(0), ADDRESS_SPACE, true);
}

void run_until(u64 deadline)
{
	for (int n = MAX_EVENTS; n && sim_step(deadline); n--)
		;
}

static void pass_time(void)
{
	u8 how = take8();

	sim_alloc_faults = how >= 0xf0 ? 300 : 0;
	run_until(sim_now + (16 * US << how % 24));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static void (*const steps[])(void) = {
		send_command, send_command, send_command, send_command, send_command,
		post_request, post_request, post_request, post_receive,
		pass_time, pass_time, scribble, ring_anything,
	};

	input_start(data, size);
	tracing = getenv("TRACE");
	sim_start(1);
	build();
	for (int n = MAX_STEPS; n && input_left(); n--) {
		steps[take8() % ARRAY_SIZE(steps)]();
		oracle_check_references();
	}
	run_until(sim_now + SECONDS);
	oracle_finish();
	sim_finish();
	return 0;
}
