#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# NVMe over Fabrics, NFS, SRP and iSER between two guests, also with loss and a link flap.
# guest: --guests 2
# shellcheck source=tests/guest/lib-card.sh
. "$(dirname "$0")/lib-card.sh"

# The kernel's NVMe host and target work only in the initial namespace, hence two guests.
NQN=nqn.2000-01.test:myna
IQN=iqn.2000-01.test:myna

# remote FUNCTION: run one of this file's functions in the second guest.
remote() { on peer bash -ec "NQN=$NQN IQN=$IQN DEVICE=${DEV[peer]}; $(declare -f "$1"); $1"; }

nvme_serve() {
	local subsystem=/sys/kernel/config/nvmet/subsystems/$NQN port=/sys/kernel/config/nvmet/ports/1

	modprobe -a nvmet-rdma configfs
	modprobe brd rd_nr=1 rd_size=32768
	mount -t configfs configfs /sys/kernel/config
	mkdir "$subsystem" "$subsystem/namespaces/1" "$port"
	echo 1 >"$subsystem/attr_allow_any_host"
	echo /dev/ram0 >"$subsystem/namespaces/1/device_path"
	echo 1 >"$subsystem/namespaces/1/enable"
	echo rdma >"$port/addr_trtype"
	echo ipv4 >"$port/addr_adrfam"
	echo 10.0.0.2 >"$port/addr_traddr"
	echo 4420 >"$port/addr_trsvcid"
	ln -s "$subsystem" "$port/subsystems/"
}

nvme_stop() { rm "/sys/kernel/config/nvmet/ports/1/subsystems/$NQN"; }

nvme_connect() {
	remote nvme_serve
	modprobe nvme-rdma
	nvme connect -t rdma -a "${ADDR[peer]}" -s 4420 -n $NQN -q nqn.2000-01.test:host \
		-I 6d796e61-0000-4000-8000-000000000001 --queue-size 32 --reconnect-delay 1
	within "$LIMIT" test -b /dev/nvme0n1
}

# verify DISK MIB [FIO OPTION]...: write blocks of mixed sizes, then read them back.
verify() {
	# fio would make a plain file of that name, and verify that.
	[ -b "/dev/$1" ] || return
	timeout -k 2 90 fio --name=verify --filename="/dev/$1" --direct=1 --ioengine=libaio \
		--iodepth=8 --rw=randwrite --bsrange=4k-128k --size="$2M" --randseed=$RANDOM \
		--verify=crc32c --verify_fatal=1 --verify_state_save=0 --thread "${@:3}"
}

writing() { [ "$(awk '{ print $5 }' /sys/block/nvme0c0n1/stat)" != "$1" ]; }

flap() {
	local writes fio

	dmesg -C
	writes=$(awk '{ print $5 }' /sys/block/nvme0c0n1/stat)
	verify nvme0n1 4 --rate=,1m &
	fio=$!
	within "$LIMIT" writing "$writes"
	ip link set "${NETDEV[root]}" down
	within 60 logged 'nvme0: Reconnecting'
	ip link set "${NETDEV[root]}" up
	within 60 logged 'nvme0: Successfully reconnected'
	wait $fio
}

nvme_disconnect() {
	says 'disconnected 1 ' nvme disconnect -n $NQN
	remote nvme_stop
}

nfs_serve() {
	modprobe -a nfsd rpcrdma
	mkdir -p /run/export /var/lib/nfs/v4recovery
	: >/var/lib/nfs/etab
	mount -t tmpfs export /run/export
	mount -t nfsd nfsd /proc/fs/nfsd
	exportfs -i -o rw,fsid=0,insecure,no_root_squash 10.0.0.1:/run/export
	rpc.mountd -N 2 -N 3 >/dev/null 2>&1
	echo '-3 +4' >/proc/fs/nfsd/versions
	echo 'rdma 20049' >/proc/fs/nfsd/portlist
	echo 2 >/proc/fs/nfsd/threads
	echo Y >/proc/fs/nfsd/v4_end_grace || true
}

nfs_stop() { echo 0 >/proc/fs/nfsd/threads; }

nfs_mount() {
	remote nfs_serve
	modprobe -a nfsv4 rpcrdma
	mkdir -p /run/nfs
	timeout "$LIMIT" mount.nfs "${ADDR[peer]}:/" /run/nfs -o vers=4.2,proto=rdma,port=20049
	says 'proto=rdma' grep /run/nfs /proc/mounts
}

# The server's own copy proves the writes, and a direct read proves the reads.
nfs_copy() {
	local sum

	head -c 4M /dev/urandom >"$WORK/data"
	sum=$(md5sum <"$WORK/data")
	timeout 60 dd if="$WORK/data" of=/run/nfs/data bs=1M conv=fsync
	same "$sum" "$(on peer sh -c 'md5sum </run/export/data')"
	same "$sum" "$(timeout 60 dd if=/run/nfs/data bs=256k iflag=direct | md5sum)"
}

nfs_unmount() {
	timeout "$LIMIT" umount -i /run/nfs
	remote nfs_stop
}

# One RAM disk, for SRP and for iSER. The SRP target knows its guest by the address dialled.
scsi_serve() {
	local disk=/sys/kernel/config/target/core/rd_mcp_0/ram srp iser

	modprobe -a configfs ib_srpt ib_isert
	mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
	cd /sys/kernel/config/target || return
	mkdir -p $disk srpt
	echo rd_pages=8192 >$disk/control
	echo 1 >$disk/enable

	# A target port is named by the second half of its first GID.
	srp=$PWD/srpt/$(cut -d : -f 5- "/sys/class/infiniband/$DEVICE/ports/1/gids/0")/tpgt_1
	echo 5555 >srpt/discovery_auth/rdma_cm_port
	mkdir -p "$srp"/{lun,acls/10.0.0.2}/lun_0
	ln -s $disk "$srp/lun/lun_0"
	ln -s "$srp/lun/lun_0" "$srp/acls/10.0.0.2/lun_0"
	echo 1 >"$srp/enable"

	iser=iscsi/$IQN/tpgt_1
	mkdir -p "$iser"/{lun/lun_0,np/10.0.0.2:3260}
	ln -s $disk "$iser/lun/lun_0"
	echo 0 | tee "$iser"/attrib/{authentication,demo_mode_write_protect}
	echo 1 | tee "$iser"/{np/10.0.0.2:3260/iser,attrib/generate_node_acls,enable}
}

scsi_stop() {
	cd /sys/kernel/config/target || return
	echo 0 | tee {srpt,iscsi}/*/tpgt_1/enable srpt/discovery_auth/rdma_cm_port
	rmdir "iscsi/$IQN/tpgt_1/np/10.0.0.2:3260"
}

# The next suite in this guest would take a listener for its own server's.
deaf() { ! listening "$1"; }

scsi_disconnect() {
	remote scsi_stop
	within "$LIMIT" deaf peer
}

srp_connect() {
	local guid

	remote scsi_serve
	modprobe -a sd_mod ib_srp
	guid=$(on peer cat "/sys/class/infiniband/${DEV[peer]}/node_guid")
	echo "id_ext=${guid//:/},ioc_guid=${guid//:/},dest=${ADDR[peer]}:5555" \
		>"/sys/class/infiniband_srp/srp-${DEV[root]}-1/add_target"
	within "$LIMIT" test -b /dev/sda
}

iser_connect() {
	modprobe ib_iser
	timeout "$LIMIT" iscsistart -i iqn.2000-01.test:host -t $IQN -g 1 -a "${ADDR[peer]}" \
		-P iface.transport_name=iser
	within "$LIMIT" test -b /dev/sdb
	says iscsi_iser cat /sys/class/scsi_host/*/proc_name
}

# A new connection has a new port, even if it reuses a QP's number.
connections() { rdma resource show cm_id | grep -o 'src-addr [^ ]*'; }

# batching HOST 0|1: netem takes a batch as one packet.
batching() { on "$1" sh -c "echo $2 >/sys/module/myna_nic/parameters/gso"; }

# lossy COMMAND...: 1% each way, which must drop something and break no connection.
lossy() {
	local host status=0 before

	before=$(connections)
	for host in root peer; do
		batching $host 0
		on $host tc qdisc add dev eth0 root netem loss 1% limit 10000
	done
	"$@" &
	wait $! || status=$?
	same "$before" "$(connections)" || status=$?
	says 'dropped [1-9]' tc -s qdisc show dev eth0 || status=$?
	for host in root peer; do
		on $host tc qdisc delete dev eth0 root
		batching $host 1
	done
	return $status
}

must "${SET_UP:-two_adapters}"
check "rping -V between two guests" compare_data peer root
check "NVMe connects" nvme_connect
check "fio verifies NVMe" verify nvme0n1 8
# A card's RoCE frames pass no qdisc. The card-tap suite loses them elsewhere.
[ -n "$CARD" ] || check "fio verifies NVMe under 1% loss" lossy verify nvme0n1 4
check "NVMe reconnects after a link flap, and fio loses nothing" flap
check "NVMe disconnects" nvme_disconnect
check "NFS mounts" nfs_mount
check "NFS keeps a file's checksum" nfs_copy
[ -n "$CARD" ] || check "NFS keeps it under 1% loss" lossy nfs_copy
check "NFS unmounts" nfs_unmount
check "SRP connects" srp_connect
check "fio verifies SRP" verify sda 8
check "iSER connects" iser_connect
check "fio verifies iSER" verify sdb 8
check "the targets stop, and nothing listens" scsi_disconnect
finish
