/* SPDX-License-Identifier: GPL-2.0 */
/* The device, and the layers beneath the verbs: commands, events and queue memory. */
#ifndef MYNA_IB_H
#define MYNA_IB_H

#include <linux/interrupt.h>
#include <linux/semaphore.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>
#include <myna/bus.h>
#include <myna/compat.h>

#define MYNA_PORT		1
#define MYNA_MAX_SGE		30
#define MYNA_MAX_DM_SIZE	SZ_128K

/**
 * struct myna_ib_buf - memory that the adapter reads or writes
 * @umem: a user's pinned pages, or
 * @cpu: the kernel's own
 * @npages: entries in its page list
 * @page_shift: log2 of the bytes that each entry covers
 */
struct myna_ib_buf {
	struct ib_umem *umem;
	void *cpu;
	size_t npages;
	u8 page_shift;
};

/**
 * struct myna_ib_record - a doorbell record: two counters that the adapter watches
 * @umem: a user's pinned page, or
 * @cpu: the kernel's own
 * @dma: where the adapter finds it
 */
struct myna_ib_record {
	struct ib_umem *umem;
	__be32 *cpu;
	u64 dma;
};

/**
 * struct myna_ib_cmdq - the command ring
 * @ring: MYNA_CMD_SLOTS entries
 * @credits: counts the clear bits of @busy
 * @busy: the slots that have a caller
 * @done: woken by a command event, and when the device dies
 * @timeout: in jiffies
 */
struct myna_ib_cmdq {
	struct mlx5_cmd_layout *ring;
	struct semaphore credits;
	DECLARE_BITMAP(busy, MYNA_CMD_SLOTS);
	wait_queue_head_t done;
	unsigned long timeout;
};

struct myna_ib_eq {
	struct myna_ib_dev *dev;
	struct tasklet_struct tasklet;
	/* Held from an event's look-up to the end of its handler: see myna_eq_sync(). */
	spinlock_t lock;
	struct xarray cqs;	/* by number, the CQs whose events come here */
	struct myna_ib_buf buf;
	u32 eqn;
	u32 consumer;
};

/* The adapter's limits that struct ib_device_attr has no place for */
struct myna_ib_limits {
	u32 max_eqs;
	u32 max_gids;
	u32 max_msg;
	u32 max_rd_atomic;	/* that a QP may be given, as perftest copies its peer's */
	u32 max_send_wqe;	/* bytes */
	u32 max_recv_wqe;
};

struct myna_ib_dev {
	struct ib_device ibdev;
	struct myna_bus *bus;
	struct list_head node;		/* among all of gid.c's devices */
	struct ib_device_attr attr;
	struct myna_ib_limits limits;
	struct myna_ib_cmdq cmdq;
	struct myna_ib_eq async_eq;
	struct myna_ib_eq *comp_eqs;	/* ibdev.num_comp_vectors of them */

	/* Where events and completions find their objects, by number */
	struct xarray qps;
	struct xarray srqs;
	struct ida qpns;
	u32 next_qpn;			/* only a hint, so it has no lock */
	unsigned long drain_timeout;	/* of a DCT, in jiffies */

	u32 clock_uarn;
	struct page *clock_info;

	/* Makes everyone who reports a failure wait for the one reset. */
	struct mutex reset_mutex;
	bool dead;
	bool removing;
};

static inline struct myna_ib_dev *to_myna_dev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct myna_ib_dev, ibdev);
}

/* A dead adapter has been reset: it holds no object and touches no memory. */
static inline bool myna_is_dead(const struct myna_ib_dev *dev)
{
	/* Pairs with the release in myna_dev_fail(). */
	return smp_load_acquire(&dev->dead);
}

/* device.c */
int myna_dev_start(struct myna_ib_dev *dev, struct myna_bus *bus);
void myna_dev_stop(struct myna_ib_dev *dev);
int myna_query_device(struct ib_device *ibdev, struct ib_device_attr *attr, struct ib_udata *udata);

/* health.c */
void myna_dev_fail(struct myna_ib_dev *dev);
void myna_dev_event(struct myna_ib_dev *dev, enum ib_event_type type);

/* cmdq.c */
int myna_cmdq_init(struct myna_ib_cmdq *cmdq);
void myna_cmdq_cleanup(struct myna_ib_cmdq *cmdq);
int myna_cmd_errno(u8 status);
int myna_cmd_exec(struct myna_ib_dev *dev, const void *in, u32 inlen, void *out, u32 outlen);

/* cmd.c */
void myna_cmd_header(void *in, u16 opcode, u16 op_mod, u32 id);
int myna_cmd_run(struct myna_ib_dev *dev, const void *in, u32 inlen, u32 *id);
int myna_cmd_run_pages(struct myna_ib_dev *dev, const void *in, u32 inlen,
		       const struct myna_ib_buf *buf, u32 *id);
int myna_cmd_alloc(struct myna_ib_dev *dev, u16 opcode, u16 op_mod, u32 *id);
int myna_cmd_query(struct myna_ib_dev *dev, u16 opcode, u32 id, void *out, u32 outlen);
void myna_cmd_undo(struct myna_ib_dev *dev, const void *in, u32 inlen);
void myna_cmd_destroy(struct myna_ib_dev *dev, u16 opcode, u32 id);

/* eq.c */
void myna_interrupt(void *data, unsigned int vector);
int myna_eqs_create(struct myna_ib_dev *dev);
void myna_eqs_free(struct myna_ib_dev *dev);
void myna_eq_sync(struct myna_ib_eq *eq);

/* buf.c */
int myna_buf_alloc(struct myna_ib_buf *buf, size_t size);
int myna_buf_pin(struct myna_ib_dev *dev, struct myna_ib_buf *buf, u64 addr, u64 size, int access);
int myna_buf_pin_ring(struct myna_ib_dev *dev, struct myna_ib_buf *buf, u64 addr, size_t size,
		      u32 align);
void myna_buf_list_pages(const struct myna_ib_buf *buf, __be64 *list);
void myna_buf_release(struct myna_ib_buf *buf);
int myna_record_alloc(struct myna_ib_record *record);
int myna_record_pin(struct myna_ib_dev *dev, struct myna_ib_record *record, u64 addr);
void myna_record_release(struct myna_ib_record *record);

/* The log_page_size of a queue's context */
static inline u8 myna_buf_log_page_size(const struct myna_ib_buf *buf)
{
	return buf->page_shift - MLX5_ADAPTER_PAGE_SHIFT;
}

/* port.c */
enum ib_mtu myna_active_mtu(const struct myna_ib_dev *dev);
void myna_port_catch_up(struct myna_ib_dev *dev);
int myna_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);
int myna_get_port_immutable(struct ib_device *ibdev, u32 port, struct ib_port_immutable *immutable);
enum rdma_link_layer myna_get_link_layer(struct ib_device *ibdev, u32 port);
int myna_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);

/* gid.c */
void myna_gids_claim(struct myna_ib_dev *dev);
void myna_gids_release(struct myna_ib_dev *dev);
int myna_add_gid(const struct ib_gid_attr *attr, void **context);
int myna_del_gid(const struct ib_gid_attr *attr, void **context);

#endif
