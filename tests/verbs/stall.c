// SPDX-License-Identifier: GPL-2.0
/* Hold a QP that waits for a receive, for tests of the tools that diagnose one. */
#include "end.h"

#define PRINT(attr, field) printf(", \"" #field "\": %u", (attr).field)

static void print_end(const char *before, const char *role, const struct end *e)
{
	struct ibv_qp_attr attr = query(e);

	printf("%s\"%s\": {\"qp_num\": %u", before, role, e->qp->qp_num);
	PRINT(attr, qp_state);
	PRINT(attr, path_mtu);
	PRINT(attr, dest_qp_num);
	PRINT(attr, sq_psn);
	PRINT(attr, rq_psn);
	PRINT(attr, qp_access_flags);
	PRINT(attr, max_rd_atomic);
	PRINT(attr, max_dest_rd_atomic);
	PRINT(attr, min_rnr_timer);
	PRINT(attr, timeout);
	PRINT(attr, retry_cnt);
	PRINT(attr, rnr_retry);
	PRINT(attr.cap, max_send_wr);
	PRINT(attr.cap, max_recv_wr);
	PRINT(attr.ah_attr.grh, sgid_index);
	PRINT(attr.ah_attr.grh, hop_limit);
	PRINT(attr.ah_attr.grh, traffic_class);
	PRINT(attr.ah_attr.grh, flow_label);
	printf("}");
}

void stall(void)
{
	struct end *a = PAIR(.psn = 1000, .flow_label = 0x12345, .tclass = 0x68, .retry = 5,
			     .rnr_timer = 20,
			     .access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
	struct end *dci = PAIR(.transport = DC);

	RUN(a, SEND, 8);
	POST(a, SEND, 8);
	NOTHING(a);
	print_end("{", "sender", a);
	print_end(", ", "receiver", a->peer);
	print_end(", ", "dci", dci);
	print_end(", ", "dct", dci->peer);
	printf("}\n");
	sleep(duration);
}
