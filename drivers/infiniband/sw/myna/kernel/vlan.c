// SPDX-License-Identifier: GPL-2.0
/*
 * The service level as the priority in a VLAN tag.
 *
 * A VLAN interface takes that priority from its egress map, which is mostly empty. So the
 * level travels through the stack in skb->priority, and a hook on the adapter's own
 * interface writes it into the finished tag.
 */
#include <linux/if_vlan.h>
#include "nic.h"

/* Parts of skb->priority, on the way to the hook */
#define PRIORITY_MARK	GENMASK(31, 16)
#define PRIORITY_SL	GENMASK(6, 4)
#define PRIORITY_REAL	GENMASK(3, 0)
#define MARK		ROCE_V2_UDP_DPORT

/* @skb has its route and its priority. */
void myna_vlan_prioritize(struct myna_nic *nic, struct sk_buff *skb, u8 sl)
{
	if (sl && READ_ONCE(nic->tagger.dev) && !(skb_dst(skb)->dev->flags & IFF_LOOPBACK) &&
	    skb_dst(skb)->dev != nic->bus.netdev)
		skb->priority |= FIELD_PREP(PRIORITY_MARK, MARK) | FIELD_PREP(PRIORITY_SL, sl);
}

static unsigned int tag(void *unused, struct sk_buff *skb, const struct nf_hook_state *state)
{
	u16 priority = FIELD_GET(PRIORITY_SL, skb->priority) << VLAN_PRIO_SHIFT;
	struct vlan_ethhdr *header;

	if (FIELD_GET(PRIORITY_MARK, skb->priority) != MARK)
		return NF_ACCEPT;

	skb->priority &= PRIORITY_REAL;
	if (skb_vlan_tag_present(skb)) {
		skb->vlan_tci = (skb->vlan_tci & ~VLAN_PRIO_MASK) | priority;
	} else if (eth_type_vlan(skb->protocol) && !skb_ensure_writable(skb, sizeof(*header))) {
		header = (struct vlan_ethhdr *)skb->data;
		header->h_vlan_TCI &= ~htons(VLAN_PRIO_MASK);
		header->h_vlan_TCI |= htons(priority);
	}
	return NF_ACCEPT;
}

static int is_vlan(struct net_device *upper, struct netdev_nested_priv *unused)
{
	return is_vlan_dev(upper);
}

/* A hook costs every packet of the interface some time, so it waits for the first VLAN. */
void myna_vlan_watch(struct myna_nic *nic)
{
	struct net_device *netdev = nic->bus.netdev;
	bool wanted;

	ASSERT_RTNL();
	if (nic->tagger.dev || netdev->reg_state != NETREG_REGISTERED)
		return;

	rcu_read_lock();
	wanted = netdev_walk_all_upper_dev_rcu(netdev, is_vlan, NULL);
	rcu_read_unlock();
	if (!wanted)
		return;

	nic->tagger.hook = tag;
	nic->tagger.pf = NFPROTO_NETDEV;
	nic->tagger.hooknum = NF_NETDEV_EGRESS;
	nic->tagger.priority = INT_MIN;
	WRITE_ONCE(nic->tagger.dev, netdev);
	if (nf_register_net_hook(dev_net(netdev), &nic->tagger)) {
		WRITE_ONCE(nic->tagger.dev, NULL);
		pr_warn("%s: service levels will not reach VLAN tags\n", netdev->name);
	}
}

void myna_vlan_unwatch(struct myna_nic *nic)
{
	ASSERT_RTNL();
	if (nic->tagger.dev)
		nf_unregister_net_hook(dev_net(nic->tagger.dev), &nic->tagger);
	WRITE_ONCE(nic->tagger.dev, NULL);
}
