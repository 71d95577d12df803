// SPDX-License-Identifier: GPL-2.0
/* Destroying DEVX objects: too early, from two threads, and with their process or device. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "devx.h"

#define RACE_ROUNDS	200

static void busy_objects(void)
{
	struct rig *r = RIG(another_context(host(0)), true), mixed = *r;
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 4, .max_sge = 1 } };
	struct ibv_cq *cq = MUST(ibv_create_cq(r->ctx, 4, NULL, NULL, 0));
	struct ibv_srq *srq = MUST(ibv_create_srq(r->host->pd, &init));
	struct ibv_pd *pd = MUST(ibv_alloc_pd(r->ctx));
	struct end *bystander = PAIR();

	mixed.pdn = pdn_of(pd);
	mixed.cq.id = ring_of(cq).cqn;
	mixed.rmp.id = srqn_of(srq);
	for (int dct = 0; dct <= 1; dct++) {
		struct object user = CREATE(r, dct ? dct_command(&mixed) : qp_command(&mixed));

		EQ(ibv_dealloc_pd(pd), EBUSY);
		EQ(ibv_destroy_cq(cq), EBUSY);
		EQ(ibv_destroy_srq(srq), EBUSY);
		OK(mlx5dv_devx_obj_destroy(user.handle));
	}
	OK(ibv_dealloc_pd(pd));
	OK(ibv_destroy_cq(cq));
	OK(ibv_destroy_srq(srq));
	DENIED(r, qp_command(&mixed), BAD_RESOURCE);

	EQ(mlx5dv_devx_obj_destroy(r->cq.handle), EBUSY);
	EQ(mlx5dv_devx_obj_destroy(r->rmp.handle), EBUSY);
	EQ(mlx5dv_devx_umem_dereg(r->umem), EBUSY);
	rig_join(r, r);
	rig_post(r, MLX5_OPCODE_RDMA_WRITE, r->lkey, r->lkey, 8);
	rig_poll(r, MLX5_CQE_REQ);
	rig_free(r);

	RUN(bystander, WRITE, 5000);
	expect_no_event(bystander->host);
}

struct race {
	struct rig *rig;
	struct command pd;
	void *reply;
	u32 pdn;
	bool over;
};

static void *use_each_pd(void *arg)
{
	struct race *race = arg;
	struct rig r = *race->rig;

	while (!__atomic_load_n(&race->over, __ATOMIC_RELAXED)) {
		struct mlx5dv_devx_obj *key;
		struct command c;

		r.pdn = __atomic_load_n(&race->pdn, __ATOMIC_RELAXED) + random_below(2);
		c = key_command(&r);
		key = ISSUE(obj_create, r.ctx, &c);
		if (key)
			OK(mlx5dv_devx_obj_destroy(key));
		else
			EQ(status_of(c.out), BAD_RESOURCE);
	}
	return NULL;
}

/* A destroy that reached the firmware too early would halt the adapter. */
static void racing_threads(void)
{
	struct race race = { rig_memory_only(host(0)) };
	struct end *bystander = PAIR();
	pthread_t thread;

	OK(pthread_create(&thread, NULL, use_each_pd, &race));
	for (int i = 0; i < RACE_ROUNDS; i++) {
		struct ibv_pd *pd = MUST(ibv_alloc_pd(race.rig->ctx));
		int err;

		__atomic_store_n(&race.pdn, pdn_of(pd), __ATOMIC_RELAXED);
		AWAIT((err = ibv_dealloc_pd(pd)) != EBUSY);
		OK(err);
	}
	__atomic_store_n(&race.over, true, __ATOMIC_RELAXED);
	OK(pthread_join(thread, NULL));
	RUN(bystander, WRITE, 5000);
}

static void *create_pd(void *arg)
{
	struct race *race = arg;

	return mlx5dv_devx_obj_create(race->rig->ctx, race->pd.in, race->pd.len, race->reply, PAGE);
}

/* Until its reply is out, a creation can still be undone, so no command may name the object. */
static void unfinished_object(void)
{
	struct race race = { rig_memory_only(host(0)), COMMAND(ALLOC_PD, alloc_pd_in, 0) };
	struct uffdio_register trap = { .range.len = PAGE, .mode = UFFDIO_REGISTER_MODE_MISSING };
	int faults = syscall(SYS_userfaultfd, O_NONBLOCK);
	struct uffdio_api api = { UFFD_API };
	struct rig *r = race.rig;
	u64 objects = resource_count(r->host);
	pthread_t thread;
	void *pd;

	race.reply = map(PAGE, PROT_READ, MAP_PRIVATE, -1);
	REFUSED(create_pd(&race), EFAULT);
	EQ(resource_count(r->host), objects);
	if (faults < 0)
		skip("this kernel has no userfaultfd");

	race.reply = map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
	trap.range.start = (u64)race.reply;
	OK(ioctl(faults, UFFDIO_API, &api));
	OK(ioctl(faults, UFFDIO_REGISTER, &trap));
	r->pdn = CREATE(r, race.pd).id + 1;
	OK(pthread_create(&thread, NULL, create_pd, &race));
	CHECK(readable(faults, PATIENCE));
	DENIED(r, key_command(r), BAD_RESOURCE);

	close(faults);
	OK(pthread_join(thread, &pd));
	CHECK(pd);
	CREATE(r, key_command(r));
}

static int events_of(struct ibv_context *ctx, struct object obj)
{
	struct mlx5dv_devx_event_channel *channel = MUST(mlx5dv_devx_create_event_channel(ctx, 0));
	u16 type = MLX5_EVENT_TYPE_CODING_LOCAL_SRQ_CATASTROPHIC_ERROR;

	OK(mlx5dv_devx_subscribe_devx_event(channel, obj.handle, sizeof(type), &type, 0));
	return channel->fd;
}

static void *read_to_the_end(void *fd)
{
	u8 message[KIB];

	EQ(read((intptr_t)fd, message, sizeof(message)), -1);
	EQ(errno, EIO);
	return NULL;
}

/* Objects of every kind that hold each other and verbs objects, with requests in flight */
static struct rig *entangle(void)
{
	struct rig *a = RIG(host(0), true), *b = RIG(host(0), true), mixed = *a;
	struct end *e = end_new(a->host, OPTS(.target = true, .use_srq = true));
	struct command c = COMMAND(QUERY_QP, query_qp_in, a->qp.id);
	struct mlx5_wqe_data_seg klm;

	mixed.pdn = CREATE(a, COMMAND(ALLOC_PD, alloc_pd_in, 0)).id;
	mixed.cq.id = ring_of(e->cq).cqn;
	mixed.rmp.id = srqn_of(e->srq);
	mixed.umem = b->umem;
	CREATE(a, qp_command(&mixed));
	CREATE(a, dct_command(&mixed));
	mlx5dv_set_data_seg(&klm, PAGE, e->mr->lkey, (u64)e->buf);
	CREATE(a, list_command(a, &klm, 1));
	events_of(a->ctx, a->rmp);
	OK(mlx5dv_devx_obj_query_async(a->qp.handle, c.in, c.len, sizeof(c.out), 0,
				       MUST(mlx5dv_devx_create_cmd_comp(a->ctx))));

	rig_join(a, b);
	rig_write(a, b);
	/* With no receive, this is sent again and again. */
	rig_post(a, MLX5_OPCODE_SEND, a->lkey, 0, DATA_SIZE);
	return a;
}

static void entangle_and_die(void *arg)
{
	entangle();
	raise(SIGKILL);
}

static void killed(void)
{
	u64 objects = resource_count(&hosts[0]);
	int status;

	CHECK(waitpid(spawn_unprivileged(entangle_and_die, NULL, 4 * MIB), &status, 0) > 0);
	EQ(status, SIGKILL);
	AWAIT(resource_count(&hosts[0]) == objects);
	RUN(PAIR(), WRITE, 100);
}

/* A channel outlives its context. */
static void closed(void)
{
	u64 objects = resource_count(&hosts[0]);
	struct rig *r = rig_memory_only(another_context(&hosts[0]));
	intptr_t fd = events_of(r->ctx, CREATE(r, rmp_command(r)));

	CREATE(r, key_command(r));
	CHECK(resource_count(&hosts[0]) > objects);
	OK(ibv_close_device(r->ctx));
	EQ(resource_count(&hosts[0]), objects);
	EQ(proc_value("/proc/self/status", "VmPin:"), 0);
	read_to_the_end((void *)fd);
	OK(close(fd));
}

static void link_deleted(void)
{
	struct rig *r = entangle();
	intptr_t events = events_of(r->ctx, r->rmp);
	intptr_t replies = MUST(mlx5dv_devx_create_cmd_comp(r->ctx))->fd;
	struct command c = key_command(r);
	pthread_t reader;
	char line[128];

	OK(pthread_create(&reader, NULL, read_to_the_end, (void *)events));
	snprintf(line, sizeof(line), "rdma link delete %s", r->host->name);
	OK(system(line));
	OK(pthread_join(reader, NULL));
	CHECK(readable(replies, 0));
	read_to_the_end((void *)replies);

	EQ(proc_value("/proc/self/status", "VmPin:"), 0);
	REFUSED(ISSUE(obj_create, r->ctx, &c), EIO);
	/* The doorbell page is still mapped, and nothing is behind it. */
	rig_post(r, MLX5_OPCODE_SEND, r->lkey, 0, DATA_SIZE);
	OK(close(events));
}

const struct test devx_life_tests[] = {
	{ "busy_objects", busy_objects, RC | DEVX | UNPRIVILEGED },
	{ "racing_threads", racing_threads, RC | DEVX | UNPRIVILEGED },
	{ "unfinished_object", unfinished_object, RC | DEVX },
	{ "killed", killed, RC | DEVX },
	{ "closed", closed, RC | DEVX },
	{ "link_deleted", link_deleted, RC | DEVX | NAMED },
	{}
};
