// SPDX-License-Identifier: GPL-2.0
/*
 * Event queues and their interrupts, which mlx5_core would keep for a PCI function.
 *
 * EQ 0 takes the asynchronous events. Each completion vector has two EQs: one
 * interrupts the CPU that raised the event, and the other, for CQs that ask to be
 * steered, interrupts the vector's own CPU as a card would.
 */
#include <linux/interrupt.h>
#include <linux/smp.h>
#include "nic.h"

/* One page is enough, because the engine holds back the events that do not fit. */
#define EQ_SIZE		(MLX5_ADAPTER_PAGE_SIZE / sizeof(struct mlx5_eqe))
#define MAX_VECTORS	((BIT(MYNA_LOG_MAX_EQ) - 1) / 2)
#define ANY_CPU		(-1)

struct myna_nic_eq {
	call_single_data_t call;
	struct tasklet_struct tasklet;
	struct myna_nic *nic;
	spinlock_t lock;	/* held from a CQ's look-up to the end of its callback */
	struct xarray cqs;	/* by number, each struct myna_bus_cq that completes here */
	struct mlx5_eqe *ring;
	u32 consumer;
	u32 eqn;
	int cpu;
};

static unsigned int count_eqs(const struct myna_nic *nic)
{
	return 1 + 2 * nic->bus.num_vectors;
}

static void dispatch(struct myna_nic_eq *eq, const struct mlx5_eqe *eqe)
{
	struct myna_bus_client *client = eq->nic->client;
	struct myna_bus_cq *cq;

	if (eqe->type != MLX5_EVENT_TYPE_COMP) {
		client->event(client, eq->eqn, eqe);
		return;
	}

	spin_lock(&eq->lock);
	cq = xa_load(&eq->cqs, be32_to_cpu(eqe->data.comp.cqn) & MYNA_24BIT);
	if (cq)
		cq->completion(cq);
	spin_unlock(&eq->lock);
}

static const struct mlx5_eqe *next_eqe(const struct myna_nic_eq *eq)
{
	const struct mlx5_eqe *eqe = &eq->ring[eq->consumer % EQ_SIZE];
	bool odd_pass = eq->consumer & EQ_SIZE;

	/* Pairs with the engine's release of the entry. */
	return (smp_load_acquire(&eqe->owner) & MYNA_EQE_OWNER) == odd_pass ? eqe : NULL;
}

/* Bottom halves are off. */
static void arm(struct myna_nic_eq *eq)
{
	u32 word = FIELD_PREP(MYNA_EQ_DB_EQN, eq->eqn) | (eq->consumer & MYNA_24BIT);

	rcu_read_lock();
	myna_uar_write(&eq->nic->eng, eq->nic->bus.uarn, MYNA_UAR_EQ_ARM,
		       cpu_to_be64((u64)word << 32));
	rcu_read_unlock();
}

/* This ends within one pass, as the engine reuses no entry until the doorbell rings. */
static void consume(struct tasklet_struct *tasklet)
{
	struct myna_nic_eq *eq = container_of(tasklet, struct myna_nic_eq, tasklet);
	const struct mlx5_eqe *eqe;

	for (; (eqe = next_eqe(eq)); eq->consumer++)
		dispatch(eq, eqe);
	arm(eq);
}

static void raise(void *data)
{
	struct myna_nic_eq *eq = data;

	tasklet_schedule(&eq->tasklet);
}

/* An EQ interrupts once for each arm, so its call is never still pending. */
void myna_env_interrupt(struct myna_engine *eng, unsigned int vector)
{
	struct myna_nic_eq *eq = &myna_nic_of(eng)->eqs[vector];

	if (eq->cpu == ANY_CPU || smp_call_function_single_async(eq->cpu, &eq->call))
		raise(eq);
}

static int create_eq(struct myna_nic_eq *eq, unsigned int vector)
{
	u32 in[MLX5_ST_SZ_DW(create_eq_in) + 2] = {};
	void *eqc = MLX5_ADDR_OF(create_eq_in, in, eq_context_entry);
	int err;

	eq->ring = (void *)get_zeroed_page(GFP_KERNEL);
	if (!eq->ring)
		return -ENOMEM;

	for (int i = 0; i < EQ_SIZE; i++)
		eq->ring[i].owner = MYNA_EQE_OWNER;
	MLX5_SET(create_eq_in, in, opcode, MLX5_CMD_OP_CREATE_EQ);
	/* Users' CQs may complete on any but the asynchronous EQ. */
	MLX5_SET(create_eq_in, in, uid, vector ? MLX5_SHARED_RESOURCE_UID : 0);
	MLX5_SET(eqc, eqc, log_eq_size, ilog2(EQ_SIZE));
	MLX5_SET(eqc, eqc, uar_page, eq->nic->bus.uarn);
	MLX5_SET(eqc, eqc, intr, vector);
	put_unaligned_be64(vector ? 0 : MYNA_ASYNC_EVENTS,
			   MLX5_ADDR_OF(create_eq_in, in, event_bitmask));
	put_unaligned_be64((uintptr_t)eq->ring, (void *)in + MLX5_ST_SZ_BYTES(create_eq_in));
	err = myna_nic_run(eq->nic, in, sizeof(in), &eq->eqn);
	if (err)
		return err;

	local_bh_disable();
	arm(eq);
	local_bh_enable();
	return 0;
}

/* After a failure too, the caller resets the engine and calls myna_eqs_sync() and _free(). */
int myna_eqs_create(struct myna_nic *nic)
{
	u32 vectors = min_t(u32, num_online_cpus(), MAX_VECTORS);
	int err = 0;

	nic->bus.num_vectors = vectors;
	nic->eqs = kcalloc(count_eqs(nic), sizeof(*nic->eqs), GFP_KERNEL);
	if (!nic->eqs)
		return -ENOMEM;

	for (int i = 0; i < count_eqs(nic); i++) {
		struct myna_nic_eq *eq = &nic->eqs[i];

		eq->nic = nic;
		eq->cpu = i > vectors ? i - vectors - 1 : ANY_CPU;
		spin_lock_init(&eq->lock);
		xa_init(&eq->cqs);
		tasklet_setup(&eq->tasklet, consume);
		INIT_CSD(&eq->call, raise, eq);
		if (!err)
			err = create_eq(eq, i);
	}
	return err;
}

/* The engine has been reset. Wait until the interrupts on their way have ended. */
void myna_eqs_sync(struct myna_nic *nic)
{
	kick_all_cpus_sync();
	synchronize_rcu_expedited();
	for (int i = 0; nic->eqs && i < count_eqs(nic); i++)
		tasklet_kill(&nic->eqs[i].tasklet);
}

void myna_eqs_free(struct myna_nic *nic)
{
	for (int i = 0; nic->eqs && i < count_eqs(nic); i++)
		free_page((unsigned long)nic->eqs[i].ring);
	kfree(nic->eqs);
	nic->eqs = NULL;
}

static int destroy_in_engine(struct myna_nic *nic, u32 cqn)
{
	u32 in[MLX5_ST_SZ_DW(destroy_cq_in)] = {};

	MLX5_SET(destroy_cq_in, in, opcode, MLX5_CMD_OP_DESTROY_CQ);
	MLX5_SET(destroy_cq_in, in, cqn, cqn);
	return myna_nic_run(nic, in, sizeof(in), NULL);
}

int myna_nic_vector_eqn(struct myna_bus *bus, u32 vector)
{
	return container_of(bus, struct myna_nic, bus)->eqs[1 + vector].eqn;
}

int myna_nic_create_cq(struct myna_bus *bus, struct myna_bus_cq *cq, void *in, u32 inlen,
		       void *out, u32 outlen)
{
	struct myna_nic *nic = container_of(bus, struct myna_nic, bus);
	struct myna_nic_eq *eq = &nic->eqs[1 + cq->vector + (cq->steer ? bus->num_vectors : 0)];
	int err;

	MLX5_SET(create_cq_in, in, cq_context.c_eqn_or_apu_element, eq->eqn);
	err = myna_nic_exec(nic, in, inlen, out, outlen);
	if (err || MLX5_GET(create_cq_out, out, status))
		return err;

	cq->cqn = MLX5_GET(create_cq_out, out, cqn);
	cq->eqn = eq->eqn;
	cq->provider = eq;
	err = xa_insert(&eq->cqs, cq->cqn, cq, GFP_KERNEL_ACCOUNT);
	/* The driver is about to free the ring. A timeout makes it halt the adapter first. */
	if (err && destroy_in_engine(nic, cq->cqn))
		return -ETIMEDOUT;
	return err;
}

int myna_nic_destroy_cq(struct myna_bus *bus, struct myna_bus_cq *cq)
{
	struct myna_nic_eq *eq = cq->provider;

	/* Leave the table first: the engine may reuse the CQ number at once. */
	xa_erase(&eq->cqs, cq->cqn);
	spin_lock_bh(&eq->lock);
	spin_unlock_bh(&eq->lock);
	return destroy_in_engine(eq->nic, cq->cqn);
}
