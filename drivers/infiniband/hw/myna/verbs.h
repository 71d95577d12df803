/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The objects of the verbs, and each file's entry points.
 * Documentation/architecture.rst has the lock order.
 */
#ifndef MYNA_VERBS_H
#define MYNA_VERBS_H

#include <rdma/mlx5-abi.h>
#include "myna_ib.h"

/* The user index that asks for CQEs of version 0, which the kernel's poller reads */
#define MYNA_NO_USER_INDEX	MYNA_24BIT

/* A fast registration's page list goes in its WQE if it is no longer than this. */
#define MYNA_INLINE_LIST	64

/* A context's cs_res and cs_req: how many bytes of data the adapter may put in a CQE */
enum {
	MYNA_RESPONSE_IN_32 = 0x01,
	MYNA_RESPONSE_IN_64 = 0x02,
	MYNA_REQUEST_IN_32 = 0x11,
	MYNA_REQUEST_IN_64 = 0x22,
};

#define MYNA_MAX_DM_SIZE	SZ_128K

/* The bits of a service level that become a VLAN priority */
#define MYNA_ETH_PRIO		GENMASK(2, 0)

#define MYNA_REMOTE_ACCESS \
	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

struct myna_ib_ucontext {
	struct ib_ucontext ibucontext;
	atomic_t uars;
	u16 uid;			/* 0 unless the context has DEVX */
	struct xarray nameable;		/* see devx.c */
};

/* The objects that DEVX commands name */
enum myna_ib_kind {
	MYNA_IB_PD,
	MYNA_IB_UMEM,
	MYNA_IB_MKEY,
	MYNA_IB_CQ,
	MYNA_IB_SRQ,
	MYNA_IB_QP,
	MYNA_IB_DCT,
	MYNA_IB_NUM_KINDS
};

/**
 * struct myna_ib_memic - device memory in the adapter's BAR
 * @addr: where the firmware has put it
 * @size: in bytes
 * @first_page: of those that it takes in the device's memic_used
 * @stuck: a key over it could not be destroyed, so it must never get another owner
 */
struct myna_ib_memic {
	u64 addr;
	u32 size;
	u32 first_page;
	bool stuck;
};

/* What a context may map: device memory if @buf has pages or @memic a size, or else a UAR page */
struct myna_ib_mapping {
	struct rdma_user_mmap_entry entry;
	u32 uarn;
	struct myna_ib_buf buf;
	struct myna_ib_memic memic;
};

struct myna_ib_dm {
	struct ib_dm ibdm;
	struct myna_ib_mapping *mapping;
};

struct myna_ib_pd {
	struct ib_pd ibpd;
	struct myna_ib_ucontext *devx;	/* its context, if that has DEVX */
	u32 pdn;
};

struct myna_ib_xrcd {
	struct ib_xrcd ibxrcd;
	u32 xrcdn;
};

struct myna_ib_ah {
	struct ib_ah ibah;
	struct mlx5_av av;
	u8 traffic_class;	/* as given: @av's has an ECN bit too */
	u8 sl;			/* as given: @av has room for 3 bits */
};

enum myna_ib_mr_kind {
	MYNA_IB_MR_USER,	/* over a user's pages, a dma-buf or device memory */
	MYNA_IB_MR_DMA,
	MYNA_IB_MR_FAST,
};

struct myna_ib_mr {
	struct ib_mr ibmr;
	enum myna_ib_mr_kind kind;
	/* Of a user's region */
	struct myna_ib_buf buf;
	struct myna_ib_odp *odp;	/* in place of @buf, if the pages come on demand */
	struct myna_ib_dmabuf *dmabuf;	/* likewise, for a software adapter's dma-buf */
	int access;
	u32 first_byte;		/* its offset in the first page */
	size_t counted;		/* in the device's region_pages */
	bool keyless;		/* its key is gone, and a new MR takes its place */
	bool stuck;		/* a key over @buf could not be destroyed */
	/* Of a fast-registered one */
	__be64 *pages;
	dma_addr_t pages_dma;
	u32 npages;
	u32 max_pages;
};

struct myna_ib_mw {
	struct ib_mw ibmw;
};

struct myna_ib_cq {
	struct ib_cq ibcq;
	struct myna_ib_ucontext *devx;
	struct myna_bus_cq bus;
	struct myna_ib_listener listener;
	struct myna_ib_mapping *uar;
	struct myna_ib_buf buf;
	struct myna_ib_record record;
	struct mutex resize_mutex;	/* serializes the replacement of @buf */
	u32 cqe_size;

	/* The rest is for the kernel's CQs. */
	struct list_head node;		/* in the device's kernel_cqs */
	u32 events;			/* so far; an arm carries this as its sequence number */
	spinlock_t lock;		/* protects the rest, and the tails of @queues */
	struct list_head queues;	/* each work queue that completes here */
	u32 size;
	u32 consumer;
	bool armed;			/* read only once the adapter is halted */
};

/* What the completion of a kernel work request needs, kept at its first ring entry */
struct myna_ib_slot {
	u64 wr_id;
	u32 serial;	/* the queue's count of requests, this one included */
	u8 span;	/* ring entries */
	u8 opcode;	/* enum ib_wc_opcode */
};

/* A send or receive queue. The driver knows only the size and stride of a user's. */
struct myna_ib_wq {
	u32 size;			/* ring entries */
	u8 log_stride;

	struct myna_ib_qp *qp;
	struct list_head node;		/* in its CQ */
	u32 offset;			/* of the ring, in the QP's buffer */
	struct myna_ib_slot *slots;
	u32 max_wr;

	spinlock_t lock;		/* serializes posting, and protects these two */
	u32 posted;			/* requests */
	u16 head;			/* ring entries */

	/* The poller's, under the CQ's lock */
	u16 tail;
	u32 completed;
};

/* Attributes that the adapter rounds, masks or drops, and that queries and dumps report as set */
struct myna_ib_qp_settings {
	u32 remote_qpn;
	int access;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
	u8 min_rnr_timer;
	u8 sl;
	bool has_path;
	bool drained_event;
};

struct myna_ib_qp {
	struct ib_qp ibqp;
	struct myna_ib_listener listener;
	struct myna_ib_ucontext *devx;	/* its owner in the adapter, if any */
	struct myna_ib_mapping *uar;
	struct myna_ib_buf buf;
	struct myna_ib_record record;
	struct myna_ib_wq sq;
	struct myna_ib_wq rq;
	struct ib_qp_cap cap;
	u32 qpn;			/* the adapter's number: the GSI QP's is not 1 */
	u32 user_index;
	u32 user_flags;			/* MLX5_QP_FLAG_* */
	u8 st;				/* MLX5_QP_ST_* */
	bool signal_all;
	struct mlx5_ib_create_qp_dci_streams streams;

	/* For the kernel's send queues, under sq.lock */
	void *draft;			/* the WQE being built */
	bool after_registration;	/* the next WQE must wait for the new key */

	/* Serializes commands on the QP, and protects the rest. */
	struct mutex mutex;
	enum ib_qp_state state;		/* as last set: the adapter may have moved on */
	struct myna_ib_qp_settings set;
	bool in_adapter;
	u8 counter_set;			/* where the QP should count */
	u8 counting_in;			/* where the adapter counts it */

	struct {
		u64 key;
		u32 first_number;	/* see dct.c */
		struct completion drained;
	} dct;

	struct list_head groups;	/* under mcast.c's mutex */
};

struct myna_ib_srq {
	struct ib_srq ibsrq;
	struct myna_ib_ucontext *devx;
	struct myna_ib_listener listener;
	struct myna_ib_buf buf;
	struct myna_ib_record record;
	u32 srqn;
	u32 size;
	u32 user_index;
	u8 log_stride;

	/* The rest is for the kernel's SRQs. */
	u64 *wr_ids;
	spinlock_t lock;	/* protects these, and the links of free WQEs */
	u16 first_free;
	u16 last_free;		/* never posted, so that the adapter always finds a link */
	u16 posted;
};

/* Objects that exist only to be named by a QP that lacks its own, as firmware demands */
struct myna_ib_placeholders {
	struct myna_ib_pd pd;
	struct myna_ib_cq cq;
	struct myna_ib_srq srq;
	struct myna_ib_srq xrc_srq;
	struct myna_ib_xrcd xrcds[2];	/* for QPs with an SRQ, and for the others */
};

#define to_myna_context(ptr)	container_of(ptr, struct myna_ib_ucontext, ibucontext)
#define to_myna_dm(ptr)		container_of(ptr, struct myna_ib_dm, ibdm)
#define to_myna_pd(ptr)		container_of(ptr, struct myna_ib_pd, ibpd)
#define to_myna_xrcd(ptr)	container_of(ptr, struct myna_ib_xrcd, ibxrcd)
#define to_myna_ah(ptr)		container_of(ptr, struct myna_ib_ah, ibah)
#define to_myna_mr(ptr)		container_of(ptr, struct myna_ib_mr, ibmr)
#define to_myna_cq(ptr)		container_of(ptr, struct myna_ib_cq, ibcq)
#define to_myna_qp(ptr)		container_of(ptr, struct myna_ib_qp, ibqp)
#define to_myna_srq(ptr)	container_of(ptr, struct myna_ib_srq, ibsrq)

/* uverbs hides the types of a CQ's and an SRQ's handles. Each starts with an ib_uobject. */
#define myna_uobject_of(ptr)	((const struct ib_uobject *)(ptr)->uobject)

/* Give the object that @in creates to a DEVX context, whose commands may then name it. */
static inline void myna_cmd_set_owner(void *in, const struct myna_ib_ucontext *context)
{
	MLX5_SET(myna_obj_in, in, uid, context ? context->uid : 0);
}

/* As mlx5_ib does, the driver changes and destroys an object in its owner's name. */
static inline bool myna_cmd_destroy_for(struct myna_ib_dev *dev,
					const struct myna_ib_ucontext *owner, u16 opcode, u32 id)
{
	u32 in[MLX5_ST_SZ_DW(myna_obj_in)] = {};

	myna_cmd_header(in, opcode, 0, id);
	myna_cmd_set_owner(in, owner);
	return myna_cmd_undo(dev, in, sizeof(in));
}

/* Whether the driver, and not a user's library, posts to the QP */
static inline bool myna_qp_is_kernel(const struct myna_ib_qp *qp)
{
	return qp->buf.pages;
}

static inline bool myna_qp_is_privileged(const struct myna_ib_qp *qp)
{
	return myna_qp_is_kernel(qp) && rdma_is_kernel_res(&qp->ibqp.pd->res);
}

static inline bool myna_cq_is_wide(struct ib_cq *ibcq)
{
	return to_myna_cq(ibcq)->cqe_size > sizeof(struct mlx5_cqe64);
}

static inline bool myna_qp_is_datagram(const struct myna_ib_qp *qp)
{
	return qp->st == MLX5_QP_ST_UD || qp->st == MLX5_QP_ST_QP1;
}

/* The ring entry at @index of a kernel queue */
static inline void *myna_wq_at(const struct myna_ib_wq *wq, u32 index)
{
	return myna_buf_at(&wq->qp->buf, wq->offset + ((index & (wq->size - 1)) << wq->log_stride));
}

/* Only RoCE v2 has a UDP source port, a DSCP and ECN. */
static inline bool myna_is_roce_v2(const struct ib_global_route *grh)
{
	return grh->sgid_attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP;
}

/* libmlx5 puts the kind of a mapping in the second byte of its page offset. */
#define MYNA_PGOFF(kind)	((kind) << 8)

/* A scalar that an ioctl method returns: its declaration, and its value */
#define MYNA_ATTR_OUT(id, type)	UVERBS_ATTR_PTR_OUT(id, UVERBS_ATTR_TYPE(type), UA_MANDATORY)
#define myna_put_attr(attrs, id, var) uverbs_copy_to(attrs, id, &(var), sizeof(var))

/* device.c */
int myna_dev_start(struct myna_ib_dev *dev, struct myna_bus *bus);
void myna_dev_stop(struct myna_ib_dev *dev);
int myna_query_device(struct ib_device *ibdev, struct ib_device_attr *attr, struct ib_udata *udata);

/* context.c */
extern const struct uapi_definition myna_context_defs[];
int myna_udata_read(struct ib_udata *udata, void *req, size_t size, size_t required);
int myna_udata_write(struct ib_udata *udata, const void *resp, size_t size);
int myna_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata);
int myna_query_ucontext(struct ib_ucontext *context, struct uverbs_attr_bundle *attrs);
void myna_dealloc_ucontext(struct ib_ucontext *context);
void myna_disassociate_ucontext(struct ib_ucontext *context);

/* devx*.c. A NULL context has nothing to publish or withdraw. */
extern const struct uapi_definition myna_devx_defs[];
extern const struct uapi_definition myna_devx_event_defs[];
extern const struct uapi_definition myna_devx_umem_defs[];
bool myna_devx_offered(struct ib_device *ibdev);
int myna_devx_open(struct myna_ib_ucontext *context);
void myna_devx_close(struct myna_ib_ucontext *context);
struct myna_ib_ucontext *myna_devx_caller(struct ib_udata *udata);
int myna_devx_publish(struct myna_ib_ucontext *context, enum myna_ib_kind kind, u32 id,
		      const struct ib_uobject *uobject);
int myna_devx_withdraw(struct myna_ib_ucontext *context, enum myna_ib_kind kind, u32 id);
void myna_devx_list_add(struct myna_ib_dev *dev);
void myna_devx_list_remove(struct myna_ib_dev *dev);

/* mmap.c */
extern const struct uapi_definition myna_mmap_defs[];
struct myna_ib_mapping *myna_uar_get(struct ib_udata *udata, u32 uarn);
void myna_uar_put(struct myna_ib_mapping *uar);
int myna_mmap(struct ib_ucontext *context, struct vm_area_struct *vma);
void myna_mmap_free(struct rdma_user_mmap_entry *entry);

/* dm.c */
extern const struct uapi_definition myna_dm_defs[];
struct ib_dm *myna_alloc_dm(struct ib_device *ibdev, struct ib_ucontext *context,
			    struct ib_dm_alloc_attr *attr, struct uverbs_attr_bundle *attrs);
int myna_dealloc_dm(struct ib_dm *ibdm, struct uverbs_attr_bundle *attrs);
void myna_dm_release(struct myna_ib_dev *dev, struct myna_ib_mapping *mapping);

/* pd.c */
extern const struct uapi_definition myna_pd_defs[];
int myna_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int myna_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int myna_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata);
int myna_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata);

/* ah.c */
int myna_check_address(const struct rdma_ah_attr *attr);
int myna_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata);
int myna_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);
int myna_destroy_ah(struct ib_ah *ibah, u32 flags);

/* mr.c */
struct ib_mr *myna_get_dma_mr(struct ib_pd *pd, int access);
struct ib_mr *myna_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
			       MYNA_DMAH_PARAM struct ib_udata *udata);
struct ib_mr *myna_reg_dmabuf_mr(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
				 int access, MYNA_DMAH_PARAM MYNA_DMABUF_CALLER);
struct ib_mr *myna_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				 int access, struct ib_pd *pd, struct ib_udata *udata);
struct ib_mr *myna_reg_dm_mr(struct ib_pd *pd, struct ib_dm *ibdm, struct ib_dm_mr_attr *attr,
			     struct uverbs_attr_bundle *attrs);
struct ib_mr *myna_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int myna_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset);
int myna_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
int myna_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata);
int myna_dealloc_mw(struct ib_mw *ibmw);

/* odp.c */
extern const struct ib_device_ops myna_odp_ops;
int myna_odp_attach(struct myna_ib_mr *mr, const struct ib_pd *pd, u64 address, u64 iova,
		    u64 length);
int myna_odp_destroy_key(struct myna_ib_odp *odp, void *in, u32 inlen);
void myna_odp_detach(struct myna_ib_odp *odp);
int myna_odp_address(const struct myna_ib_odp *odp, u64 *address);

/* cq.c */
int myna_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr, myna_cq_caller *caller);
int myna_modify_cq(struct ib_cq *ibcq, u16 count, u16 period);
int myna_resize_cq(struct ib_cq *ibcq, myna_cqe_count cqe, struct ib_udata *udata);
int myna_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);

/* poll.c */
void myna_cq_completion(struct myna_bus_cq *bus_cq);
void myna_wake_flushers(struct tasklet_struct *tasklet);
int myna_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc);
int myna_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
void myna_cq_forget_qp(struct myna_ib_cq *cq, struct myna_ib_qp *qp);

/* srq.c */
int myna_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata);
int myna_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		    struct ib_udata *udata);
int myna_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);
int myna_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
int myna_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
		       const struct ib_recv_wr **bad_wr);
void *myna_srq_read(struct myna_ib_srq *srq);
u64 myna_srq_retire(struct myna_ib_srq *srq, u16 index);

/* qp.c */
int myna_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int myna_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
void myna_qp_name_owners(const struct myna_ib_qp *qp, void *qpc);
void myna_qp_rewind(struct myna_ib_qp *qp);

/* qp_state.c */
int myna_qp_check_attr(const struct myna_ib_dev *dev, const struct ib_qp_attr *attr, int mask);
int myna_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);

/* qp_query.c */
#define MYNA_QP_CONTEXT(out)	((void *)MLX5_ADDR_OF(myna_query_qp_out, out, hw))
int myna_qp_read_adapter(struct myna_ib_dev *dev, u32 qpn, bool dct, void *out);
int myna_qp_read(struct myna_ib_qp *qp, void *out);
enum ib_qp_state myna_qpc_state(const void *qpc);
int myna_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_qp_init_attr *init);

/* dct.c */
int myna_dct_reserve(struct myna_ib_qp *qp);
int myna_dct_modify(struct myna_ib_qp *qp, const struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata);
bool myna_dct_end(struct myna_ib_dev *dev, const struct myna_ib_ucontext *owner, u32 dctn,
		  struct myna_ib_listener *listener, bool listening);
void myna_dct_destroy(struct myna_ib_qp *qp);

/* umr.c */
#define MYNA_QPT_UMR	IB_QPT_RESERVED1
#define MYNA_WR_RIGHTS	IB_WR_RESERVED1

struct myna_ib_rights_wr {
	struct ib_send_wr wr;
	u32 key;
	u32 pdn;
	int access;
};

int myna_change_rights(struct ib_mr *mr, struct ib_pd *pd, int access);

/* wr.c */
u32 myna_max_send_wqe(u8 st, const struct ib_qp_cap *cap);
int myna_build_recv(const struct ib_recv_wr *wr, struct mlx5_wqe_data_seg *list, u32 room);
int myna_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr);
int myna_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		   const struct ib_recv_wr **bad_wr);

/* mcast.c */
int myna_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int myna_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);

/* counters.c */
extern const struct ib_device_ops myna_counter_ops;
int myna_counter_set_alloc(struct myna_ib_dev *dev, u32 *id);
int myna_qp_sync_counters(struct myna_ib_qp *qp);

/* pma.c */
int myna_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
		     const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *pkey_index);

/* sysfs.c */
extern const struct attribute_group myna_attr_group;
int myna_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *change);

/* dump.c. Each fills in a zeroed context of the dump format. */
int myna_dump_qp(struct myna_ib_qp *qp, void *dump);
int myna_dump_devx_qp(struct myna_ib_dev *dev, u32 qpn, bool dct, void *dump);
int myna_dump_cq(struct myna_ib_cq *cq, void *dump);
int myna_dump_mr(struct myna_ib_mr *mr, void *dump);
int myna_dump_srq(struct myna_ib_srq *srq, void *dump);

/* restrack.c */
extern const struct ib_device_ops myna_restrack_ops;

#endif
