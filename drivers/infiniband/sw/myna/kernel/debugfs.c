// SPDX-License-Identifier: GPL-2.0
/* debugfs: faults on demand, and a count of what the adapter holds. */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include "nic.h"

static struct dentry *root;
static DEFINE_MUTEX(folder_mutex);	/* a rename, against an adapter's removal */

static const u8 syndromes[] = {
	[IB_WC_LOC_LEN_ERR] = MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR,
	[IB_WC_LOC_QP_OP_ERR] = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR,
	[IB_WC_LOC_PROT_ERR] = MLX5_CQE_SYNDROME_LOCAL_PROT_ERR,
	[IB_WC_WR_FLUSH_ERR] = MLX5_CQE_SYNDROME_WR_FLUSH_ERR,
	[IB_WC_MW_BIND_ERR] = MLX5_CQE_SYNDROME_MW_BIND_ERR,
	[IB_WC_BAD_RESP_ERR] = MLX5_CQE_SYNDROME_BAD_RESP_ERR,
	[IB_WC_LOC_ACCESS_ERR] = MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR,
	[IB_WC_REM_INV_REQ_ERR] = MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
	[IB_WC_REM_ACCESS_ERR] = MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR,
	[IB_WC_REM_OP_ERR] = MLX5_CQE_SYNDROME_REMOTE_OP_ERR,
	[IB_WC_RETRY_EXC_ERR] = MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR,
	[IB_WC_RNR_RETRY_EXC_ERR] = MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR,
	[IB_WC_REM_ABORT_ERR] = MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR,
};

#define MAX_ARGS	3

static void start_countdown(atomic_t *countdown, u32 n)
{
	/* Pairs with the decrement that ends it, after which its parameters are read. */
	atomic_set_release(countdown, n);
}

/* QPN */
static int qp_error(struct myna_nic *nic, const u32 *args)
{
	return myna_engine_fail_qp(&nic->eng, args[0]);
}

/* N STATUS [QPN] */
static int fail_request(struct myna_nic *nic, const u32 *args)
{
	struct myna_faults *faults = &nic->eng.faults;

	if (args[0]) {
		if (args[1] >= ARRAY_SIZE(syndromes) || !syndromes[args[1]] || args[2] > MYNA_24BIT)
			return -EINVAL;
		WRITE_ONCE(faults->syndrome, syndromes[args[1]]);
		WRITE_ONCE(faults->qpn, args[2]);
	}
	start_countdown(&faults->requests, args[0]);
	return 0;
}

/* N STATUS */
static int fail_command(struct myna_nic *nic, const u32 *args)
{
	if (args[1] > U8_MAX)
		return -EINVAL;

	WRITE_ONCE(nic->eng.faults.status, args[1]);
	start_countdown(&nic->eng.faults.commands, args[0]);
	return 0;
}

/* 1 */
static int fatal(struct myna_nic *nic, const u32 *args)
{
	if (args[0] != 1)
		return -EINVAL;

	myna_engine_fail(&nic->eng);
	return 0;
}

static const struct fault_file {
	const char *name;
	int (*act)(struct myna_nic *nic, const u32 *args);
	u8 min_args;		/* "0" alone is always enough */
	u8 max_args;
} files[] = {
	{ "qp_error", qp_error, 1, 1 },
	{ "fail_request", fail_request, 2, 3 },
	{ "fail_command", fail_command, 2, 2 },
	{ "fatal", fatal, 1, 1 },
};

static int act(struct myna_nic *nic, const struct fault_file *file, char *text)
{
	u32 args[MAX_ARGS] = {};
	unsigned int n = 0;
	char *word;

	while ((word = strsep(&text, " \t\n"))) {
		if (!*word)
			continue;
		if (n == file->max_args || kstrtou32(word, 0, &args[n]) || args[n] > INT_MAX)
			return -EINVAL;
		n++;
	}
	if (!n || (n < file->min_args && args[0]))
		return -EINVAL;
	return file->act(nic, args);
}

static ssize_t fault_write(struct file *file, const char __user *buf, size_t len, loff_t *pos)
{
	char text[48] = {};
	int err = -ENOENT;

	if (len >= sizeof(text))
		return -EINVAL;
	if (copy_from_user(text, buf, len))
		return -EFAULT;

	for (int i = 0; i < ARRAY_SIZE(files); i++)
		if (!strcmp(files[i].name, file_dentry(file)->d_name.name))
			err = act(file->private_data, &files[i], text);
	return err ?: len;
}

static const struct file_operations fault_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = fault_write,
};

static int objects_show(struct seq_file *file, void *unused)
{
	static const char *const names[MYNA_NUM_KINDS] = {
		[MYNA_GROUP] = "group", [MYNA_QP] = "qp", [MYNA_SRQ] = "srq", [MYNA_CQ] = "cq",
		[MYNA_MKEY] = "mkey", [MYNA_PD] = "pd", [MYNA_XRCD] = "xrcd", [MYNA_UAR] = "uar",
		[MYNA_COUNTER_SET] = "counter_set", [MYNA_EQ] = "eq", [MYNA_UMEM] = "umem",
		[MYNA_UCTX] = "uctx",
	};
	const struct myna_nic *nic = file->private;

	for (int kind = 0; kind < MYNA_NUM_KINDS; kind++)
		if (names[kind])
			seq_printf(file, "%s %u\n", names[kind],
				   atomic_read(&nic->eng.tables[kind].count));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(objects);

static void create_folder(struct myna_nic *nic, const char *name)
{
	nic->debugfs = debugfs_create_dir(name, root);
	for (int i = 0; i < ARRAY_SIZE(files); i++)
		debugfs_create_file(files[i].name, 0200, nic->debugfs, nic, &fault_fops);
	debugfs_create_file("objects", 0400, nic->debugfs, nic, &objects_fops);
}

/* The folder keeps its last name while no driver is bound, so that binding can be made to fail. */
void myna_debugfs_set_name(struct myna_bus *bus, const char *name)
{
	struct myna_nic *nic = container_of(bus, struct myna_nic, bus);

	mutex_lock(&folder_mutex);
	if (!nic->debugfs_removed) {
		debugfs_remove(nic->debugfs);
		create_folder(nic, name);
	}
	mutex_unlock(&folder_mutex);
}

void myna_debugfs_remove(struct myna_nic *nic)
{
	mutex_lock(&folder_mutex);
	debugfs_remove(nic->debugfs);
	nic->debugfs_removed = true;
	mutex_unlock(&folder_mutex);

	/* Removal must not meet a fault that was meant for an application. */
	atomic_set(&nic->eng.faults.commands, 0);
}

void myna_debugfs_init(void)
{
	root = debugfs_create_dir("myna", NULL);
}

void myna_debugfs_exit(void)
{
	debugfs_remove(root);
}
