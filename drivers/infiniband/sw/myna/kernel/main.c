// SPDX-License-Identifier: GPL-2.0
/* The module, and the links that join adapters to network interfaces. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <rdma/rdma_netlink.h>
#include "nic.h"

static char *first_netdev;
module_param_named(netdev, first_netdev, charp, 0444);
MODULE_PARM_DESC(netdev, "Interface to attach as myna0 when the module loads");

bool myna_local_copy = true;
module_param_named(local_copy, myna_local_copy, bool, 0644);
MODULE_PARM_DESC(local_copy, "QPs connected from now on copy directly within a host (default 1)");

bool myna_gso = true;
module_param_named(gso, myna_gso, bool, 0644);
MODULE_PARM_DESC(gso, "Hand packets to the network stack in batches (default 1)");

static bool neutral_id;
module_param(neutral_id, bool, 0444);
MODULE_PARM_DESC(neutral_id, "Report no vendor or part id, instead of ConnectX's (default 0)");

struct workqueue_struct *myna_wq;
static struct workqueue_struct *removal_wq;

static DEFINE_MUTEX(link_mutex);	/* one adapter comes or goes at a time */
static LIST_HEAD(nics);			/* under the RTNL */

static struct myna_nic *find_nic(const struct net_device *netdev)
{
	struct myna_nic *nic;

	ASSERT_RTNL();
	list_for_each_entry(nic, &nics, node)
		if (nic->bus.netdev == netdev)
			return nic;
	return NULL;
}

static bool link_up(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev);
}

static void remove_nic(struct work_struct *work)
{
	struct myna_nic *nic = container_of(work, struct myna_nic, removal);

	mutex_lock(&link_mutex);
	rtnl_lock();
	list_del(&nic->node);
	myna_vlan_unwatch(nic);
	myna_groups_abandon(nic);
	rtnl_unlock();

	myna_debugfs_remove(nic);
	myna_nic_pull(nic);
	myna_backlog_cleanup(nic);
	mutex_unlock(&link_mutex);
	myna_nic_put(nic);
}

/* Removal is deferred: it takes the RTNL and ib_core's locks, which callers may hold. */
void myna_nic_unplug(struct myna_nic *nic)
{
	if (!atomic_xchg(&nic->unplugged, 1))
		queue_work(removal_wq, &nic->removal);
}

static int check_netdev(struct net_device *netdev)
{
	if (netdev->type != ARPHRD_ETHER && netdev->type != ARPHRD_LOOPBACK) {
		pr_err_ratelimited("%s is not an Ethernet interface\n", netdev->name);
		return -EINVAL;
	}
	if (is_vlan_dev(netdev)) {
		pr_err_ratelimited("%s is a VLAN: attach %s, whose VLANs all get GIDs\n",
				   netdev->name, vlan_dev_real_dev(netdev)->name);
		return -EINVAL;
	}
	if (find_nic(netdev)) {
		pr_err_ratelimited("%s already has an adapter\n", netdev->name);
		return -EEXIST;
	}
	if (netdev->type == ARPHRD_LOOPBACK)
		pr_info_ratelimited("rdma_cm cannot use %s; it can use a dummy interface\n",
				    netdev->name);
	return netdev->reg_state == NETREG_REGISTERED ? 0 : -ENODEV;
}

/* From here on, the adapter leaves only through myna_nic_unplug(). */
static int enlist(struct myna_nic *nic, struct net **net)
{
	struct net_device *netdev = nic->bus.netdev;
	int err;

	INIT_WORK(&nic->removal, remove_nic);
	rtnl_lock();
	err = check_netdev(netdev);
	if (!err) {
		*net = maybe_get_net(dev_net(netdev));
		err = *net ? 0 : -ENODEV;
	}
	if (!err) {
		nic->up = link_up(netdev);
		list_add_tail(&nic->node, &nics);
		myna_vlan_watch(nic);
		myna_groups_follow(nic);
		myna_warn_of_rivals(netdev);
	}
	rtnl_unlock();
	return err;
}

static int add_nic(const char *name, struct net_device *netdev)
{
	struct myna_nic *nic = myna_nic_alloc(name, netdev, neutral_id);
	struct net *net;
	int err;

	if (IS_ERR(nic))
		return PTR_ERR(nic);

	err = myna_backlog_init(nic) ?: enlist(nic, &net);
	if (err) {
		myna_nic_pull(nic);
		myna_backlog_cleanup(nic);
		myna_nic_put(nic);
		return err;
	}

	/* Bind the UDP port now: a clash found when a GID is added could not be reported. */
	err = myna_port_get(net);
	if (!err) {
		err = myna_nic_plug(nic);
		myna_port_put(net);
	}
	put_net(net);

	if (err)
		myna_nic_unplug(nic);
	return err;
}

static int myna_newlink(const char *name, struct net_device *netdev)
{
	int err;

	/* A link that has just been deleted may still hold the interface. */
	flush_workqueue(removal_wq);
	mutex_lock(&link_mutex);
	err = add_nic(name, netdev);
	mutex_unlock(&link_mutex);
	if (err)
		flush_workqueue(removal_wq);
	return err;
}

static struct rdma_link_ops link_ops = {
	.type = "myna",
	.newlink = myna_newlink,
};

static int netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct myna_nic *nic;

	/* A VLAN may have come or gone anywhere above an adapter. */
	list_for_each_entry(nic, &nics, node) {
		struct net_device *base = nic->bus.netdev;

		if ((event == NETDEV_CHANGEUPPER || event == NETDEV_REGISTER) &&
		    (netdev == base || netdev_has_upper_dev(base, netdev))) {
			myna_vlan_watch(nic);
			myna_groups_follow(nic);
		} else if (event == NETDEV_UNREGISTER) {
			myna_groups_forget(nic, netdev);
		}
	}

	nic = find_nic(netdev);
	if (!nic)
		return NOTIFY_DONE;
	if (event == NETDEV_UNREGISTER)
		myna_vlan_unwatch(nic);

	/* A move to another namespace is announced in the same way, and the adapter follows. */
	if (event == NETDEV_UNREGISTER && netdev->reg_state != NETREG_REGISTERED)
		myna_nic_unplug(nic);
	else if (event == NETDEV_CHANGENAME || event == NETDEV_REGISTER)
		myna_nic_show_netdev(nic);

	if (nic->up != link_up(netdev)) {
		nic->up = !nic->up;
		myna_port_event(&nic->eng, nic->up);
	}
	return NOTIFY_OK;
}

static struct notifier_block netdev_notifier = {
	.notifier_call = netdev_event,
};

static int attach_first(void)
{
	struct net_device *netdev = dev_get_by_name(current->nsproxy->net_ns, first_netdev);
	int err;

	if (!netdev) {
		pr_err("there is no interface named %s\n", first_netdev);
		return -ENODEV;
	}
	err = myna_newlink("myna0", netdev);
	dev_put(netdev);
	return err;
}

static void remove_all(void)
{
	struct myna_nic *nic;

	rtnl_lock();
	list_for_each_entry(nic, &nics, node)
		myna_nic_unplug(nic);
	rtnl_unlock();
	flush_workqueue(removal_wq);
}

static int __init myna_nic_init(void)
{
	int err = -ENOMEM;

	myna_wq = alloc_workqueue("myna", WQ_HIGHPRI | WQ_UNBOUND, 0);
	if (!myna_wq)
		return err;
	removal_wq = alloc_ordered_workqueue("myna_removal", 0);
	if (!removal_wq)
		goto err_wq;

	err = myna_rx_init();
	if (err)
		goto err_removal_wq;
	err = myna_sched_init();
	if (err)
		goto err_rx;
	err = myna_addr_init();
	if (err)
		goto err_sched;
	err = myna_bus_init();
	if (err)
		goto err_addr;
	err = register_netdevice_notifier(&netdev_notifier);
	if (err)
		goto err_bus;

	myna_crc_init();
	myna_debugfs_init();
	err = first_netdev ? attach_first() : 0;
	if (!err) {
		rdma_link_register(&link_ops);
		return 0;
	}

	myna_debugfs_exit();
	myna_crc_exit();
	unregister_netdevice_notifier(&netdev_notifier);
err_bus:
	myna_bus_exit();
err_addr:
	myna_addr_exit();
err_sched:
	myna_sched_exit();
	rcu_barrier();
err_rx:
	myna_rx_exit();
err_removal_wq:
	destroy_workqueue(removal_wq);
err_wq:
	destroy_workqueue(myna_wq);
	return err;
}

static void __exit myna_nic_exit(void)
{
	rdma_link_unregister(&link_ops);
	remove_all();
	unregister_netdevice_notifier(&netdev_notifier);
	myna_debugfs_exit();
	myna_bus_exit();
	myna_addr_exit();
	myna_sched_exit();
	myna_tx_exit();
	rcu_barrier();
	myna_rx_exit();
	myna_crc_exit();
	destroy_workqueue(removal_wq);
	destroy_workqueue(myna_wq);
}

module_init(myna_nic_init);
module_exit(myna_nic_exit);

MODULE_DESCRIPTION("myna: a RoCEv2 adapter in software, on any Ethernet interface");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_LINK("myna");
MODULE_SOFTDEP("pre: myna_ib");
