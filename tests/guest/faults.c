// SPDX-License-Identifier: GPL-2.0
/*
 * Fail each step of each create path in turn, and check that it recovers.
 *
 * Usage: faults alloc|command|silent DEVICE GID_INDEX PATH
 *
 * "alloc" fails one kernel allocation and "command" one adapter command, a
 * later one each time, until the path runs to its end. "silent" leaves the
 * path's last command unanswered. With no arguments, it lists the paths.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <infiniband/mlx5dv.h>

#define STATUS_SILENT		0
#define STATUS_NO_RESOURCES	0xf
#define ACCESS			(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define MUST(cond)	do { if (!(cond)) err(1, "line %d: %s", __LINE__, #cond); } while (0)

static struct ibv_device *device;
static struct ibv_context *ctx;
static struct ibv_xrcd *xrcd;
static struct ibv_srq *srq;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_ah_attr route = { .is_global = 1, .port_num = 1, .grh.hop_limit = 1 };
static char memory[5 * 4096];
static bool silent;
static int control;

/* End the injection, so that only the create is disturbed. Returns @object. */
static void *(*disarm)(void *object);
static bool fault_unused;

static void *disarm_alloc(void *object)
{
	char left[16] = "";

	MUST(pread(control, left, sizeof(left) - 1, 0) > 0 && pwrite(control, "0", 1, 0) == 1);
	fault_unused = strtol(left, NULL, 10);
	return object;
}

static void *disarm_command(void *object)
{
	MUST(pwrite(control, "0 0", 3, 0) == 3);
	fault_unused = object;
	return object;
}

/* Each path makes one object and destroys it again, and says whether it got one. */
#define PATH(name, create, destroy)			\
static bool try_##name(void)				\
{							\
	void *object = disarm(create);			\
							\
	MUST(!object || !(destroy)(object));		\
	return object;					\
}

static struct ibv_xrcd *open_xrcd(void)
{
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};

	return ibv_open_xrcd(ctx, &attr);
}

static struct ibv_srq *create_srq(enum ibv_srq_type type)
{
	struct ibv_srq_init_attr_ex attr = {
		.attr = { .max_wr = 16, .max_sge = 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = type,
		.pd = pd,
		.xrcd = xrcd,
		.cq = cq,
	};

	if (type == IBV_SRQT_XRC)
		attr.comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	return ibv_create_srq_ex(ctx, &attr);
}

static struct ibv_qp_init_attr_ex qp_attr(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr_ex) {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 16, .max_send_sge = 1 },
		.qp_type = type,
		.comp_mask = type == IBV_QPT_XRC_RECV ? IBV_QP_INIT_ATTR_XRCD : IBV_QP_INIT_ATTR_PD,
		.pd = pd,
		.xrcd = xrcd,
	};
}

static struct ibv_qp *create_qp(enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex attr = qp_attr(type);

	return ibv_create_qp_ex(ctx, &attr);
}

static struct ibv_qp *create_dc(enum mlx5dv_dc_type type)
{
	struct ibv_qp_init_attr_ex attr = qp_attr(IBV_QPT_DRIVER);
	struct mlx5dv_qp_init_attr dv = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
		.dc_init_attr.dc_type = type,
	};

	if (type == MLX5DV_DCTYPE_DCT)
		attr.srq = srq;
	return mlx5dv_create_qp(ctx, &attr, &dv);
}

/* The fault has been spent by the time that a step fails, so the undoing is safe from it. */
static struct ibv_qp *undo(struct ibv_qp *qp)
{
	MUST(!ibv_destroy_qp(qp) || silent);
	return NULL;
}

/* The adapter learns of a DCT at RTR, and of an RC QP's peer too. */
static struct ibv_qp *to_rtr(struct ibv_qp *qp, int more)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.path_mtu = IBV_MTU_1024,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = route,
		.port_num = 1,
		.dest_qp_num = 2,
	};

	if (!qp)
		return NULL;
	if (ibv_modify_qp(qp, &attr,
			  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS))
		return undo(qp);
	attr.qp_state = IBV_QPS_RTR;
	if (ibv_modify_qp(qp, &attr,
			  IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER | more))
		return undo(qp);
	return qp;
}

static const union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 1, 1 } };

static struct ibv_qp *join(struct ibv_qp *qp)
{
	return qp && ibv_attach_mcast(qp, &group, 0) ? undo(qp) : qp;
}

static int leave(struct ibv_qp *qp)
{
	return ibv_detach_mcast(qp, &group, 0) ?: ibv_destroy_qp(qp);
}

static struct ibv_cq *resize(struct ibv_cq *small)
{
	if (!small || !ibv_resize_cq(small, 256))
		return small;
	MUST(!ibv_destroy_cq(small) || silent);
	return NULL;
}

static struct ibv_mr *rereg(struct ibv_mr *mr)
{
	if (!mr || !ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, memory + 1, 9000, 0))
		return mr;
	MUST(!ibv_dereg_mr(mr) || silent);
	return NULL;
}

#define RC_PEER	(IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC)

PATH(context, ibv_open_device(device), ibv_close_device)
PATH(pd, ibv_alloc_pd(ctx), ibv_dealloc_pd)
PATH(xrcd, open_xrcd(), ibv_close_xrcd)
PATH(mr, rereg(ibv_reg_mr(pd, memory, sizeof(memory), ACCESS)), ibv_dereg_mr)
PATH(mw, ibv_alloc_mw(pd, IBV_MW_TYPE_2), ibv_dealloc_mw)
PATH(cq, resize(ibv_create_cq(ctx, 16, NULL, NULL, 0)), ibv_destroy_cq)
PATH(srq, create_srq(IBV_SRQT_BASIC), ibv_destroy_srq)
PATH(xrc_srq, create_srq(IBV_SRQT_XRC), ibv_destroy_srq)
PATH(rc, to_rtr(create_qp(IBV_QPT_RC), RC_PEER), ibv_destroy_qp)
PATH(ud, join(create_qp(IBV_QPT_UD)), leave)
PATH(xrc_target, create_qp(IBV_QPT_XRC_RECV), ibv_destroy_qp)
PATH(dci, create_dc(MLX5DV_DCTYPE_DCI), ibv_destroy_qp)
PATH(dct, to_rtr(create_dc(MLX5DV_DCTYPE_DCT), 0), ibv_destroy_qp)
PATH(ah, ibv_create_ah(pd, &route), ibv_destroy_ah)
PATH(dm, ibv_alloc_dm(ctx, &(struct ibv_alloc_dm_attr) { .length = 64 }), ibv_free_dm)

#define ENTRY(name, commands) { #name, try_##name, commands }

static const struct path {
	const char *name;
	bool (*try)(void);
	bool needs_command;
} paths[] = {
	ENTRY(pd, true), ENTRY(xrcd, true), ENTRY(mr, true),
	ENTRY(mw, true), ENTRY(cq, true), ENTRY(srq, true), ENTRY(xrc_srq, true),
	ENTRY(rc, true), ENTRY(ud, true), ENTRY(xrc_target, true), ENTRY(dci, true),
	ENTRY(dct, true), ENTRY(ah, false), ENTRY(dm, false),
	/* libmlx5 opens a context even if it gets no doorbell page. */
	ENTRY(context, false), {}
};

static void arm(int step, int status)
{
	char text[32];
	int len = sprintf(text, disarm == disarm_alloc ? "%d" : "%d %d", step, status);

	MUST(pwrite(control, text, len, 0) == len);
}

/* Returns the number of steps that the path takes. */
static int fail_each_step(const struct path *path)
{
	int steps = 0, failures = 0;
	bool made;

	do {
		arm(++steps, STATUS_NO_RESOURCES);
		made = path->try();
		failures += !made;
	} while (!fault_unused && steps < 1000);
	if (!made)
		errx(1, "%s fails without a fault, after %d with one", path->name, failures - 1);
	if (!failures)
		errx(1, "%s never noticed a fault", path->name);
	printf("%s: %d of %d faults failed it\n", path->name, failures, steps - 1);
	return steps - 1;
}

static void set_up(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	while (list && *list && strcmp(ibv_get_device_name(*list), name))
		list++;
	MUST(list && *list);
	device = *list;
	ctx = ibv_open_device(device);
	MUST(ctx && !ibv_query_gid(ctx, 1, route.grh.sgid_index, &route.grh.dgid));
	pd = ibv_alloc_pd(ctx);
	cq = ibv_create_cq(ctx, 16, NULL, NULL, 0);
	xrcd = open_xrcd();
	MUST(pd && cq && xrcd);
	srq = create_srq(IBV_SRQT_BASIC);
	MUST(srq);
}

/*
 * ib_core refuses these while a leaked object of its own uses them. If the leak is in the
 * adapter, the destroy returns 0 all the same, but the driver declares the adapter dead.
 */
static void tear_down(void)
{
	struct ibv_port_attr port;

	MUST(!ibv_destroy_srq(srq));
	MUST(!ibv_close_xrcd(xrcd));
	MUST(!ibv_destroy_cq(cq));
	MUST(!ibv_dealloc_pd(pd));
	MUST(!ibv_query_port(ctx, 1, &port) && port.state == IBV_PORT_ACTIVE);
	MUST(!ibv_close_device(ctx));
}

int main(int argc, char **argv)
{
	const struct path *path;
	char file[128];
	int steps;

	for (path = paths; path->name; path++) {
		if (argc != 5)
			printf("%s%s\n", path->name, path->needs_command ? " commands" : "");
		else if (!strcmp(path->name, argv[4]))
			break;
	}
	if (!path->name)
		return argc != 1;

	disarm = strcmp(argv[1], "alloc") ? disarm_command : disarm_alloc;
	snprintf(file, sizeof(file), "/sys/kernel/debug/myna/%s/fail_command", argv[2]);
	if (disarm == disarm_alloc)
		control = open("/proc/thread-self/fail-nth", O_RDWR);
	else
		control = open(file, O_WRONLY);
	MUST(control >= 0);
	route.grh.sgid_index = strtol(argv[3], NULL, 10);
	set_up(argv[2]);

	steps = fail_each_step(path);
	if (!strcmp(argv[1], "silent")) {
		silent = true;
		arm(steps, STATUS_SILENT);
		MUST(!path->try());
		/* Exiting leaves the rest to the kernel, as a program that gives up would. */
		return 0;
	}
	tear_down();
	return 0;
}
