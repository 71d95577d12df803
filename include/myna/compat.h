/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The differences between kernels. scripts/probe finds them for an external
 * build; inside a kernel tree, the version number tells.
 */
#ifndef MYNA_COMPAT_H
#define MYNA_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/version.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

#ifdef MYNA_PROBED
#include <myna/probes.h>
#else
#if __has_include(<rdma/iter.h>)
#define HAVE_RDMA_ITER_H 1
#endif
#if __has_include(<linux/unaligned.h>)
#define HAVE_LINUX_UNALIGNED_H 1
#endif
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
#define HAVE_VM_FLAGS_SET 1
#endif
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 7, 0)
#define HAVE_SRQ_RESTRACK 1
#endif
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
#define HAVE_CREATE_CQ_BUNDLE 1
#endif
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
#define HAVE_HRTIMER_SETUP 1
#endif
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 14, 0)
#define HAVE_CORE_PORT_EVENTS 1
#endif
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 15, 0)
#define HAVE_COUNTER_PORT 1
#define HAVE_COUNTER_SIZE 1
#endif
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 17, 0)
#define HAVE_DMAH 1
#endif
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

/* The last parameter of create_cq, and the udata in it */
#ifdef HAVE_CREATE_CQ_BUNDLE
#define MYNA_CQ_CALLER_PARAM	struct uverbs_attr_bundle *attrs
#define MYNA_CQ_UDATA		(attrs ? &attrs->driver_udata : NULL)
#else
#define MYNA_CQ_CALLER_PARAM	struct ib_udata *caller
#define MYNA_CQ_UDATA		caller
#endif

/* The last parameters of reg_user_mr */
#ifdef HAVE_DMAH
#define MYNA_REG_MR_PARAMS	struct ib_dmah *dmah, struct ib_udata *udata
#else
#define MYNA_REG_MR_PARAMS	struct ib_udata *udata
#endif

/* The last parameters of counter_bind_qp and counter_unbind_qp */
#ifdef HAVE_COUNTER_PORT
#define MYNA_COUNTER_QP_PARAMS	struct ib_qp *ibqp, u32 port
#else
#define MYNA_COUNTER_QP_PARAMS	struct ib_qp *ibqp
#endif

#endif
