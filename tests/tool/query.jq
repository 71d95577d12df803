# SPDX-License-Identifier: GPL-2.0
# Compare "myna qp -j" with the attributes that query_qp gave in $query.
def bit(set; value): if set then value else 0 end;

def as_query: {
	qp_state: {RTR: 2, ACTIVE: 2, RTS: 3}[.state],
	path_mtu: {"256": 1, "512": 2, "1024": 3, "2048": 4, "4096": 5}[.path_mtu | tostring],
	qp_access_flags: (bit(.remote_write; 2) + bit(.remote_read; 4) + bit(.remote_atomic; 8)),
	sgid_index: .gid_index, dest_qp_num: .dest_qpn, retry_cnt: .retry_count,
	max_recv_wr: .rq_size, sq_psn, rq_psn, max_rd_atomic, max_dest_rd_atomic, min_rnr_timer,
	timeout, rnr_retry, hop_limit, traffic_class, flow_label
} | with_entries(select(.value != null));

. as $all
| [
	$query[0] | to_entries[] | .key as $role | .value as $want
	| {sender: [$a, "RC"], receiver: [$b, "RC"], dci: [$a, "DCI"], dct: [$b, "DCT"]}[$role] as $id
	| $all[] | select([.device, .type] == $id and .qpn == $want.qp_num)
	| as_query | to_entries[] | {$role, key, decoded: .value, queried: $want[.key]}
]
| {compared: length, different: map(select(.decoded != .queried))}
