/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The differences between kernels. scripts/build/probe finds them for an external
 * build; inside a kernel tree, they are those of Linux 6.12.
 */
#ifndef MYNA_COMPAT_H
#define MYNA_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <rdma/ib_umem.h>
#include <rdma/uverbs_ioctl.h>

#ifdef MYNA_PROBED
#include <myna/probes.h>
#else
#if __has_include("rdma/iter.h")
#define HAVE_RDMA_ITER_H 1
#endif
#define HAVE_CREATE_CQ_BUNDLE 1
#define HAVE_DMA_BUF_UNLOCKED 1
#define HAVE_EVENTFD_SIGNAL_ONE 1
#define HAVE_LINUX_UNALIGNED_H 1
#define HAVE_MLX5_COMP_EQN_GET 1
#define HAVE_SRQ_RESTRACK 1
#define HAVE_VM_FLAGS_SET 1
#endif

#ifdef HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

#ifdef HAVE_LINUX_UNALIGNED_H
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#ifndef HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifdef HAVE_UMEM_GET_VA
#define myna_umem_get		ib_umem_get_va
#else
#define myna_umem_get		ib_umem_get
#endif

/* What the last parameter of create_cq points to */
#ifdef HAVE_CREATE_CQ_BUNDLE
#define myna_cq_caller		struct uverbs_attr_bundle

static inline struct ib_udata *myna_cq_udata(struct uverbs_attr_bundle *attrs)
{
	return attrs ? &attrs->driver_udata : NULL;
}
#else
#define myna_cq_caller		struct ib_udata
#define myna_cq_udata(udata)	(udata)
#endif

#ifdef HAVE_RESIZE_USER_CQ
#define MYNA_RESIZE_CQ		resize_user_cq
#else
#define MYNA_RESIZE_CQ		resize_cq
#endif

#ifdef HAVE_RESIZE_CQ_UNSIGNED
#define myna_cqe_count		unsigned int
#else
#define myna_cqe_count		int
#endif

/* Of reg_user_mr and reg_user_mr_dmabuf. It is always NULL, as the driver makes no DMA handles. */
#ifdef HAVE_DMAH
#define MYNA_DMAH_PARAM		struct ib_dmah *dmah,
#define MYNA_NO_DMAH		NULL,
#else
#define MYNA_DMAH_PARAM
#define MYNA_NO_DMAH
#endif

/* The last parameter of reg_user_mr_dmabuf */
#ifdef HAVE_DMABUF_UDATA
#define MYNA_DMABUF_CALLER	struct ib_udata *udata
#else
#define MYNA_DMABUF_CALLER	struct uverbs_attr_bundle *attrs
#endif

#ifdef HAVE_DMA_BUF_UNLOCKED
#define myna_dma_buf_vmap	dma_buf_vmap_unlocked
#define myna_dma_buf_vunmap	dma_buf_vunmap_unlocked
#else
#define myna_dma_buf_vmap	dma_buf_vmap
#define myna_dma_buf_vunmap	dma_buf_vunmap
#endif

/* The last parameters of counter_bind_qp and counter_unbind_qp */
#ifdef HAVE_COUNTER_PORT
#define MYNA_COUNTER_QP_PARAMS	struct ib_qp *ibqp, u32 port
#else
#define MYNA_COUNTER_QP_PARAMS	struct ib_qp *ibqp
#endif

#ifdef HAVE_DEL_NETDEV_GIDS
#define myna_delete_gids	roce_del_all_netdev_gids
#else
static inline void myna_delete_gids(struct ib_device *ibdev, u32 port, struct net_device *netdev)
{
}
#endif

#ifdef HAVE_MLX5_COMP_EQN_GET
#define myna_mlx5_comp_eqn	mlx5_comp_eqn_get
#define myna_mlx5_comp_vectors	mlx5_comp_vectors_max
#else
#define myna_mlx5_comp_eqn	mlx5_vector2eqn
#define myna_mlx5_comp_vectors	mlx5_comp_vectors_count
#endif

#ifdef HAVE_EVENTFD_SIGNAL_ONE
#define myna_eventfd_signal(eventfd)	eventfd_signal(eventfd)
#else
#define myna_eventfd_signal(eventfd)	eventfd_signal(eventfd, 1)
#endif

#endif
