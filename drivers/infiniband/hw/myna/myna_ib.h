/* SPDX-License-Identifier: GPL-2.0 */
/* The device, and the layers beneath the verbs: health, commands, events and DMA. */
#ifndef MYNA_IB_H
#define MYNA_IB_H

#include <linux/interrupt.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>
#include <myna/bus.h>
#include <myna/compat.h>
#include <myna/dump.h>
#include <myna/paging.h>

#define MYNA_PORT		1
#define MYNA_MAX_MEMIC_PAGES	256

struct myna_ib_page {
	void *cpu;
	dma_addr_t dma;
};

/**
 * struct myna_ib_buf - memory that the adapter reads or writes
 * @umem: a user's pinned pages, or
 * @pages: the kernel's own, which are coherent
 * @npages: entries in its page list
 * @page_shift: log2 of the bytes that each entry covers
 */
struct myna_ib_buf {
	struct ib_umem *umem;
	struct myna_ib_page *pages;
	size_t npages;
	u8 page_shift;
};

/**
 * struct myna_ib_record - a doorbell record: two counters that the adapter reads
 * @umem: a user's pinned page, or
 * @cpu: the kernel's own, which is coherent
 * @dma: where the adapter finds the record
 */
struct myna_ib_record {
	struct ib_umem *umem;
	__be32 *cpu;
	dma_addr_t dma;
};

/* A page fault, as the adapter reports it: at most one for each role of a QP or DCT */
struct myna_ib_fault {
	struct work_struct work;
	struct myna_ib_dev *dev;
	u64 iova;
	u32 len;
	u32 key;
	u32 qpn;
	u8 type;		/* MYNA_FAULT_* */
};

/**
 * struct myna_ib_listener - the asynchronous events of a QP, DCT, CQ or SRQ
 * @work: runs the consumer's handler, which may sleep
 * @pending: a bit for each enum ib_event_type that the handler has yet to get
 * @deliver: passes one event to the consumer; NULL for a DEVX object
 * @taps: a DEVX object's, under the device's event_lock
 * @drained: of a DCT; completed at once, since a destroy waits for it
 * @faults: the responder's page fault, and the requester's
 */
struct myna_ib_listener {
	struct work_struct work;
	unsigned long pending;
	void (*deliver)(struct myna_ib_listener *listener, enum ib_event_type type);
	struct list_head taps;
	struct completion *drained;
	struct myna_ib_fault faults[2];
};

/* Gets the EQEs of some types as they arrive, in any context and under the event_lock */
struct myna_ib_tap {
	struct list_head node;
	u64 types;		/* a bit for each enum mlx5_event */
	void (*fire)(struct myna_ib_tap *tap, const struct mlx5_eqe *eqe);
};

/* The adapter numbers each of these kinds of object separately. */
enum myna_ib_table {
	MYNA_IB_QPS,
	MYNA_IB_DCTS,
	MYNA_IB_CQS,
	MYNA_IB_SRQS,
	MYNA_IB_NUM_TABLES
};

/* The adapter's capabilities that struct ib_device_attr has no place for */
struct myna_ib_caps {
	u64 memic_start;	/* where device memory lies in the BAR */
	u32 memic_pages;	/* 0 if the adapter has none of its own */
	u32 max_gids;
	u32 max_rd_atomic;	/* that a QP may be given, as perftest copies its peer's */
	u32 max_ring;		/* entries in a QP's send or receive ring */
	u32 null_lkey;		/* for ibv_alloc_null_mr(), if @null_key */
	u32 max_send_wqe;	/* bytes */
	u32 max_recv_wqe;
	u32 port_flags;		/* RDMA_CORE_PORT_*, which give the GID types */
	u16 min_udp_sport;
	u8 log_max_msg;
	u8 log_max_streams;	/* of a DCI */
	u8 log_max_failed_streams;
	u8 log_max_rd_atomic;	/* that a QP really gets */
	u8 qp_atomic_mode;	/* MLX5_ATOMIC_MODE_*, or 0 */
	u8 dct_atomic_mode;
	u8 ts_format;		/* MLX5_TIMESTAMP_FORMAT_* for the free-running clock */
	u8 umr_fence;		/* MLX5_FENCE_MODE_* that a registration needs */
	bool vendor;		/* myna's vendor commands */
	bool dc;
	bool devx;
	bool device_memory;	/* it has that group of capabilities */
	bool atomics;
	bool cq_resize;
	bool scatter_to_cqe;
	bool on_demand;
	bool page_rights;	/* a key's page list carries access bits */
	bool umr_atomic;	/* a fast registration can grant atomics */
	bool relaxed_write;
	bool null_key;
	bool port_traffic;	/* QUERY_VPORT_COUNTER */
	bool counter_sets;
	bool transport_counters;
	bool rts_counters;	/* RTS2RTS_QP can change the counter set */
	bool names_port;	/* SET_ROCE_ADDRESS takes a port number */
};

struct myna_ib_dev {
	struct ib_device ibdev;
	struct myna_bus *bus;
	struct myna_bus_client client;
	struct list_head node;		/* among all of gid.c's devices */
	struct ib_device_attr attr;
	struct myna_ib_caps caps;
	struct myna_ib_placeholders *placeholders;
	u32 port_counters;		/* the counter set of QPs that are bound to none */
	atomic_long_t region_pages;	/* that users' regions pin */
	atomic_t commands;		/* in flight */
	struct ida dct_ids;		/* see dct.c */
	u32 next_dct_id;		/* only a hint, so it has no lock */
	unsigned long drain_timeout;	/* of a DCT, in jiffies */

	/* Each object's listener, by the adapter's number for the object */
	struct xarray tables[MYNA_IB_NUM_TABLES];
	spinlock_t event_lock;		/* from a look-up until the event is queued */
	struct workqueue_struct *event_wq;
	struct list_head port_taps;

	spinlock_t memic_lock;		/* protects @memic_used */
	DECLARE_BITMAP(memic_used, MYNA_MAX_MEMIC_PAGES);

	struct xarray odp_regions;	/* by the index of their keys */
	struct workqueue_struct *fault_wq;
	struct workqueue_struct *prefetch_wq;

	struct mutex devx_mutex;	/* protects @devx_qps */
	struct list_head devx_qps;
	struct dentry *devx_list;

	struct mutex health_mutex;	/* everyone who reports a failure waits for the halt */
	struct work_struct failure;
	struct tasklet_struct flusher;	/* wakes the kernel's CQs once the adapter is halted */
	spinlock_t cqs_lock;		/* protects @kernel_cqs */
	struct list_head kernel_cqs;
	bool fatal;			/* consumers have had IB_EVENT_DEVICE_FATAL */
	bool failed;			/* and the adapter gets only commands that destroy */
	bool halted;
	bool removing;
};

static inline struct myna_ib_dev *to_myna_dev(struct ib_device *ibdev)
{
	return container_of(ibdev, struct myna_ib_dev, ibdev);
}

/* A halted adapter takes no command and touches no memory. */
static inline bool myna_is_halted(const struct myna_ib_dev *dev)
{
	/* Pairs with the release in health.c. */
	return smp_load_acquire(&dev->halted);
}

/* health.c */
void myna_dev_event(struct myna_ib_dev *dev, enum ib_event_type type);
void myna_dev_report_fatal(struct myna_ib_dev *dev);
bool myna_dev_halt(struct myna_ib_dev *dev);
void myna_dev_fail(struct myna_ib_dev *dev);

/* cmd.c */
void myna_cmd_header(void *in, u16 opcode, u16 op_mod, u32 id);
void *myna_cmd_alloc_in(u16 opcode, size_t size, const struct myna_ib_buf *buf, u32 *inlen);
int myna_cmd_exec(struct myna_ib_dev *dev, void *in, u32 inlen, void *out, u32 outlen);
int myna_cmd_run(struct myna_ib_dev *dev, void *in, u32 inlen, u32 *id);
int myna_cmd_alloc(struct myna_ib_dev *dev, u16 opcode, u32 *id);
void *myna_cmd_query(struct myna_ib_dev *dev, u16 opcode, u16 op_mod, u32 id, u32 outlen);
int myna_cmd_teardown(struct myna_ib_dev *dev, void *in, u32 inlen);
bool myna_cmd_released(struct myna_ib_dev *dev, const void *in, int err);
bool myna_cmd_undo(struct myna_ib_dev *dev, void *in, u32 inlen);
bool myna_cmd_destroy(struct myna_ib_dev *dev, u16 opcode, u32 id);
int myna_cmd_create_cq(struct myna_ib_dev *dev, struct myna_bus_cq *cq, void *in, u32 inlen,
		       void *out, u32 outlen);
bool myna_cmd_destroy_cq(struct myna_ib_dev *dev, struct myna_bus_cq *cq);

/* event.c */
int myna_events_init(struct myna_ib_dev *dev);
void myna_events_cleanup(struct myna_ib_dev *dev);
void myna_listener_init(struct myna_ib_listener *listener,
			void (*deliver)(struct myna_ib_listener *, enum ib_event_type));
int myna_listen(struct myna_ib_dev *dev, enum myna_ib_table table, u32 id,
		struct myna_ib_listener *listener);
void myna_unlisten(struct myna_ib_dev *dev, enum myna_ib_table table, u32 id,
		   struct myna_ib_listener *listener);
void myna_fire_taps(struct myna_ib_dev *dev, struct list_head *taps, const struct mlx5_eqe *eqe);
void myna_post_event(struct myna_ib_dev *dev, struct myna_ib_listener *listener,
		     enum ib_event_type type);

/* buf.c */
int myna_buf_alloc(struct myna_ib_dev *dev, struct myna_ib_buf *buf, size_t size);
int myna_buf_adopt(struct myna_ib_buf *buf, struct ib_umem *umem, u64 iova);
int myna_buf_pin(struct myna_ib_dev *dev, struct myna_ib_buf *buf, u64 addr, u64 size, u64 iova,
		 int access);
int myna_buf_pin_ring(struct myna_ib_dev *dev, struct myna_ib_buf *buf, u64 addr, size_t size,
		      u32 align);
void myna_buf_list_pages(const struct myna_ib_buf *buf, __be64 *list, u64 flags);
void myna_buf_release(struct myna_ib_dev *dev, struct myna_ib_buf *buf);
int myna_record_alloc(struct myna_ib_dev *dev, struct myna_ib_record *record);
int myna_record_pin(struct myna_ib_dev *dev, struct myna_ib_record *record, u64 addr);
void myna_record_release(struct myna_ib_dev *dev, struct myna_ib_record *record);

/* The kernel's pages are not adjacent, so an entry at @offset must lie within one. */
static inline void *myna_buf_at(const struct myna_ib_buf *buf, size_t offset)
{
	return buf->pages[offset >> PAGE_SHIFT].cpu + offset_in_page(offset);
}

/* The log_page_size of a queue's context */
static inline u8 myna_buf_log_page_size(const struct myna_ib_buf *buf)
{
	return buf->page_shift - MLX5_ADAPTER_PAGE_SHIFT;
}

/* dmabuf.c */
struct myna_ib_dmabuf *myna_dmabuf_map(int fd, u64 offset, u64 length, int access,
				       struct myna_ib_buf *list);
void myna_dmabuf_release(struct myna_ib_dmabuf *mapped);

/* odp.c, which exists only if this holds */
#define MYNA_HAS_ODP	IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING)

void myna_odp_fault(struct work_struct *work);

/* caps.c */
int myna_caps_read(struct myna_ib_dev *dev);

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
