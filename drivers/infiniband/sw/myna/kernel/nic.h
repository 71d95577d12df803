/* SPDX-License-Identifier: GPL-2.0 */
/* myna_nic: the engine's environment in the kernel. No other folder includes this. */
#ifndef MYNA_NIC_H
#define MYNA_NIC_H

#include <linux/netfilter.h>
#include <linux/pci.h>
#include <myna/bus.h>
#include <net/dst_cache.h>
#include "engine.h"

#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

/* The adapter's bytes in its interface's queue; see backlog.c. */
struct myna_backlog {
	struct socket *owner;
	wait_queue_entry_t drained;
	u64 full_at;		/* 0 unless the engine waits for room */
	unsigned long adapted_at;
};

struct myna_nic {
	/* SMC takes any RDMA device's parent for a PCI device, and shows users its ids. */
	u8 no_pci_ids[offsetof(struct pci_dev, dev)];
	struct myna_bus bus;
	struct myna_engine eng;
	struct myna_addr __rcu *addrs[MYNA_MAX_GIDS];
	struct myna_backlog backlog;

	/* These last from the bus's start to its stop. */
	struct myna_bus_client *client;
	struct myna_nic_eq *eqs;	/* by interrupt vector */
	struct myna_uar *clock;
	struct page *clock_info;

	struct rw_semaphore halt_lock;	/* commands hold it to read */
	wait_queue_head_t halt_wait;
	bool halted;

	struct work_struct removal;
	atomic_t unplugged;
	struct dentry *debugfs;
	bool debugfs_removed;
	bool plugged;

	/* Guarded by the RTNL */
	struct list_head node;
	struct list_head memberships;
	struct list_head listeners;	/* the interfaces on which each membership is joined */
	struct kobject *net_dir;
	char ifname[IFNAMSIZ];	/* of the link in @net_dir */
	bool up;
	struct nf_hook_ops tagger;	/* its dev is set while it is registered */
};

/* A GID of an adapter, and where on this host it lives. Readers use RCU. */
struct myna_addr {
	struct hlist_node node;
	struct myna_nic *nic;
	struct net *net;
	union ib_gid gid;
	int ifindex;
	u8 index;
	bool routable;		/* its IP version is enabled */
	struct dst_cache route;
	struct myna_path __percpu *route_path;	/* what @route is for */
};

static inline __be32 myna_gid_ipv4(const union ib_gid *gid)
{
	return ((const struct in6_addr *)gid)->s6_addr32[3];
}

static inline bool myna_same_path(const struct myna_path *a, const struct myna_path *b)
{
	return myna_gid_equal(&a->dgid, &b->dgid) && a->sport == b->sport &&
	       a->gid_index == b->gid_index && a->flow_label == b->flow_label &&
	       a->tclass == b->tclass && a->hop_limit == b->hop_limit && a->sl == b->sl;
}

static inline struct myna_nic *myna_nic_of(struct myna_engine *eng)
{
	return container_of(eng, struct myna_nic, eng);
}

static inline struct myna_nic *myna_nic_of_dev(struct device *dev)
{
	return container_of(dev, struct myna_nic, bus.adev.dev);
}

/* main.c */
extern struct workqueue_struct *myna_wq;
extern bool myna_local_copy;
extern bool myna_gso;
void myna_nic_unplug(struct myna_nic *nic);

/* bus.c */
int myna_bus_init(void);
void myna_bus_exit(void);
struct myna_nic *myna_nic_alloc(const char *name, struct net_device *netdev, bool neutral);
int myna_nic_plug(struct myna_nic *nic);
void myna_nic_pull(struct myna_nic *nic);
void myna_nic_put(struct myna_nic *nic);

/* command.c */
int myna_nic_exec(struct myna_nic *nic, const void *in, u32 inlen, void *out, u32 outlen);
int myna_nic_run(struct myna_nic *nic, const void *in, u32 inlen, u32 *id);
int myna_nic_command(struct myna_bus *bus, void *in, u32 inlen, void *out, u32 outlen);

/* mcast.c. The last three need the RTNL. */
int myna_group_join(struct myna_nic *nic, const void *in);
void myna_group_leave(struct myna_nic *nic, const void *in);
void myna_groups_follow(struct myna_nic *nic);
void myna_groups_forget(struct myna_nic *nic, const struct net_device *netdev);
void myna_groups_abandon(struct myna_nic *nic);

/* sysfs.c */
extern const struct attribute_group *myna_nic_groups[];
void myna_nic_show_netdev(struct myna_nic *nic);

/* eq.c */
int myna_eqs_create(struct myna_nic *nic);
void myna_eqs_sync(struct myna_nic *nic);
void myna_eqs_free(struct myna_nic *nic);
int myna_nic_vector_eqn(struct myna_bus *bus, u32 vector);
int myna_nic_create_cq(struct myna_bus *bus, struct myna_bus_cq *cq, void *in, u32 inlen,
		       void *out, u32 outlen);
int myna_nic_destroy_cq(struct myna_bus *bus, struct myna_bus_cq *cq);

/* socket.c */
int myna_sockets_init(void);
void myna_sockets_exit(void);
int myna_socket_unbound(struct socket **sock);
int myna_port_get(struct net *net);
void myna_port_put(struct net *net);
bool myna_port_has_ipv6(struct net *net);

/* gid.c */
int myna_addr_init(void);
void myna_addr_exit(void);
struct myna_addr *myna_addr_find(struct net *net, const union ib_gid *gid, int ifindex);
struct myna_addr *myna_addr_at(struct myna_engine *eng, u8 index);
struct myna_addr *myna_addr_on(const struct net *net, int ifindex, bool ipv4);

/* route.c */
int myna_route_init(struct myna_addr *addr);
void myna_route_cleanup(struct myna_addr *addr);
struct dst_entry *myna_route(struct myna_addr *addr, const struct myna_path *path);

/* backlog.c */
int myna_backlog_init(struct myna_nic *nic);
void myna_backlog_cleanup(struct myna_nic *nic);
void myna_backlog_charge(struct myna_nic *nic, struct sk_buff *skb, const union ib_gid *dgid);
int myna_backlog_room(struct myna_nic *nic, unsigned int unsent);

/* vlan.c. The first two need the RTNL. */
#ifdef CONFIG_NETFILTER_EGRESS
void myna_vlan_watch(struct myna_nic *nic);
void myna_vlan_unwatch(struct myna_nic *nic);
void myna_vlan_prioritize(struct myna_nic *nic, struct sk_buff *skb, u8 sl);
#else
static inline void myna_vlan_watch(struct myna_nic *nic) { }
static inline void myna_vlan_unwatch(struct myna_nic *nic) { }
static inline void myna_vlan_prioritize(struct myna_nic *nic, struct sk_buff *skb, u8 sl) { }
#endif

/* rival.c */
void myna_warn_of_rivals(struct net_device *netdev);

/* rx.c, tx.c, crc.c */
int myna_rx_init(void);
void myna_rx_exit(void);
void myna_rx_attach(struct sock *sk, int cpu);
void myna_tx_exit(void);
void myna_crc_init(void);
void myna_crc_exit(void);
u32 myna_crc32_by_shifts(u32 crc, const void *data, size_t len);

/* sched.c */
int myna_sched_init(void);
void myna_sched_exit(void);

/* uar.c */
int myna_uar_map(struct myna_engine *eng, u32 uarn, struct vm_area_struct *vma);
int myna_clock_create(struct myna_nic *nic);
void myna_clock_destroy(struct myna_nic *nic);
int myna_clock_map(struct myna_nic *nic, struct vm_area_struct *vma);

/* debugfs.c */
void myna_debugfs_init(void);
void myna_debugfs_exit(void);
void myna_debugfs_set_name(struct myna_bus *bus, const char *name);
void myna_debugfs_remove(struct myna_nic *nic);

#endif
