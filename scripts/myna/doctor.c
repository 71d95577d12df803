// SPDX-License-Identifier: GPL-2.0
/* Check what usually goes wrong in setting myna up, and say how to mend it. */
#include <arpa/inet.h>
#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "myna.h"

#define PORT		"/sys/class/infiniband/%s/ports/1/"
#define SECURE_BOOT	"/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define ROCE_PORT_HEX	":12B7 "
#define MAX_GIDS	256
#define ENOUGH_MEMLOCK	(64 << 20)
#define LARGEST_MTU	4096

enum level { OK, NOTE, PROBLEM };

static int problems;

/* A second line, if there is one, is the remedy. */
__attribute__((format(printf, 2, 3))) static void say(enum level level, const char *format, ...)
{
	static const char * const labels[] = { "ok", "note", "PROBLEM" };
	char text[512], *rest = text;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	printf("%-8s %s\n", labels[level], strsep(&rest, "\n"));
	if (rest)
		printf("%-8s %s\n", "", rest);
	problems += level == PROBLEM;
}

static bool loaded(const char *module)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/module/%s", module);
	return !access(path, F_OK);
}

/* Whether the first @width bytes of some line hold @word */
static bool mentions(const char *path, const char *word, size_t width)
{
	FILE *file = fopen(path, "r");
	bool found = false;
	char *line = NULL;
	size_t size;

	while (file && !found && getline(&line, &size, file) > 0)
		found = memmem(line, strnlen(line, width), word, strlen(word));
	if (file)
		fclose(file);
	free(line);
	return found;
}

static bool installed(const char *release, const char *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/lib/modules/%s/modules.dep", release);
	return mentions(path, file, SIZE_MAX);
}

static void check_modules(void)
{
	struct utsname system;

	uname(&system);
	if (loaded("myna_ib") && loaded("myna_nic"))
		say(OK, "myna_ib and myna_nic are loaded");
	else if (loaded("myna_ib") && loaded("myna_mlx5"))
		say(OK, "myna_ib and myna_mlx5 are loaded");
	else if (installed(system.release, "/myna_nic.ko"))
		say(OK, "the modules are installed, and \"rdma link add\" will load them");
	else if (loaded("myna_nic"))
		say(PROBLEM, "myna_ib is not loaded\nRun: sudo insmod myna_ib.ko");
	else if (!loaded("ib_core") && !installed(system.release, "/ib_core.ko"))
		say(PROBLEM, "Linux %s has no InfiniBand support\n%s", system.release,
		    "Install the distribution's full kernel, or its extra modules.");
	else
		say(PROBLEM, "myna is not installed for Linux %s\n%s", system.release,
		    "Install its headers, then run: sudo dkms autoinstall (or: sudo make install)");

	if (loaded("mlx_compat") || installed(system.release, "/mlx_compat.ko"))
		say(PROBLEM, "a vendor's OFED has replaced the kernel's ib_core\n%s",
		    "myna needs the kernel's own: uninstall OFED, or use myna in a virtual machine.");
}

static void check_signing(void)
{
	FILE *file = fopen(SECURE_BOOT, "r");
	const char *lockdown;
	uint8_t variable[5];	/* four bytes of attributes, then the value */
	bool enforced;

	enforced = file && fread(variable, sizeof(variable), 1, file) && variable[4];
	if (file)
		fclose(file);
	enforced |= *read_line("/sys/module/module/parameters/sig_enforce") == 'Y';
	lockdown = read_line("/sys/kernel/security/lockdown");
	enforced |= *lockdown && !strstr(lockdown, "[none]");

	if (!enforced)
		say(OK, "the kernel accepts unsigned modules");
	else if (loaded("myna_nic"))
		say(OK, "the kernel wants signed modules, and myna's are loaded");
	else
		say(NOTE, "the kernel wants signed modules (Secure Boot or lockdown)\n%s",
		    "If myna's are refused, run and reboot: sudo mokutil --import /var/lib/dkms/mok.pub");
}

/* A device whose interface is in another namespace has no "netdev", and its port is there. */
static bool port_is_ours(const json_t *devices)
{
	json_t *device;
	size_t i;

	json_array_foreach(devices, i, device)
		if (text_of(device, "netdev"))
			return true;
	return false;
}

/* That rxe is loaded proves nothing: where and when it takes the port depends on the kernel. */
static void check_port(const json_t *devices)
{
	enum level level = json_array_size(devices) ? NOTE : PROBLEM;
	bool taken = mentions("/proc/net/udp", ROCE_PORT_HEX, 21) ||
		     mentions("/proc/net/udp6", ROCE_PORT_HEX, 45);

	if (!taken || port_is_ours(devices))
		say(OK, "nothing else holds UDP port 4791");
	else if (loaded("rdma_rxe"))
		say(level, "rxe holds UDP port 4791 in this network namespace\n%s",
		    "To use myna here, delete rxe's links and run: sudo rmmod rdma_rxe");
	else
		say(level, "UDP port 4791 is in use\nFind by whom with: sudo ss -uap sport 4791");
}

static void check_library(void)
{
	glob_t found;

	if (glob("{/etc,/usr/local/etc}/libibverbs.d/mlx5.driver", GLOB_BRACE, NULL, &found))
		say(PROBLEM, "libibverbs has no mlx5 provider, so programs will not see myna\n%s",
		    "Install it: sudo apt install ibverbs-providers");
	else
		say(OK, "libibverbs has its mlx5 provider");
	globfree(&found);
}

static void check_memlock(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		say(OK, "locked memory is unlimited");
	else if (limit.rlim_cur >= ENOUGH_MEMLOCK)
		say(OK, "users may lock %llu MiB", (unsigned long long)limit.rlim_cur >> 20);
	else
		say(NOTE, "users may lock only %llu KiB, for queues and registered memory\n%s",
		    (unsigned long long)limit.rlim_cur >> 10,
		    "Add \"* - memlock unlimited\" to /etc/security/limits.conf and log in again.");
}

static void check_access(const char *name)
{
	char path[PATH_MAX];
	struct stat node;
	glob_t found;

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/device/infiniband_verbs/*", name);
	if (glob(path, 0, NULL, &found)) {
		say(PROBLEM, "%s: programs cannot open it\nRun: sudo modprobe ib_uverbs", name);
	} else {
		snprintf(path, sizeof(path), "/dev/infiniband/%s", basename(found.gl_pathv[0]));
		if (stat(path, &node))
			say(PROBLEM, "%s: %s is missing\n%s", name, path,
			    "In a container, pass /dev/infiniband in.");
		else if (access(path, R_OK | W_OK))
			say(PROBLEM, "%s: you may not open %s\nRun: sudo chmod a+rw %s", name, path,
			    path);
	}
	globfree(&found);
}

static void check_gids(const char *name, const char *netdev)
{
	int usable = 0, link_local = -1;

	for (int i = 0; i < MAX_GIDS; i++) {
		char text[INET6_ADDRSTRLEN];
		struct in6_addr gid;

		if (inet_pton(AF_INET6, read_line(PORT "gids/%d", name, i), &gid) != 1 ||
		    IN6_IS_ADDR_UNSPECIFIED(&gid))
			continue;
		if (IN6_IS_ADDR_LINKLOCAL(&gid)) {
			link_local = i;
			continue;
		}
		if (IN6_IS_ADDR_V4MAPPED(&gid))
			inet_ntop(AF_INET, &gid.s6_addr[12], text, sizeof(text));
		else
			inet_ntop(AF_INET6, &gid, text, sizeof(text));
		say(OK, "%s: use GID index %d for %s (perftest -x %d, pingpong -g %d)", name, i,
		    text, i, i);
		usable++;
	}
	if (!usable)
		say(PROBLEM,
		    "%s: %s has no address%s\nRun: sudo ip address add ADDRESS/PREFIX dev %s",
		    name, netdev, link_local < 0 ? "" : " beyond its link-local one", netdev);
}

/* With IPv6, UDP, the longest RoCE headers and the ICRC, as the core counts them */
#define HEADERS 96

static void check_mtu(const char *name, const char *netdev)
{
	int mtu = atoi(read_line("/sys/class/net/%s/mtu", netdev)), path = LARGEST_MTU;

	if (!mtu)
		return;
	while (path + HEADERS > mtu && path >= 256)
		path /= 2;
	if (path == LARGEST_MTU)
		say(OK, "%s: MTU %d allows the largest path MTU, %d", name, mtu, path);
	else if (path >= 256)
		say(NOTE, "%s: MTU %d allows a path MTU of %d\n%s %s mtu 9000", name, mtu, path,
		    "If the whole network takes it, this is faster: sudo ip link set", netdev);
	else
		say(PROBLEM, "%s: MTU %d is too small for RoCE\nRun: sudo ip link set %s mtu 1500",
		    name, mtu, netdev);
}

static void check_loopback(const char *name, const char *netdev)
{
	if (strtol(read_line("/sys/class/net/%s/flags", netdev), NULL, 16) & IFF_LOOPBACK)
		say(NOTE, "%s: rdma_cm cannot use %s, so rping and storage will not work\n%s", name,
		    netdev, "Attach a dummy interface instead: sudo ip link add dummy0 type dummy");
}

static void check_master(const char *name, const char *netdev)
{
	long flags = strtol(read_line("/sys/class/net/%s/master/flags", netdev), NULL, 16);
	bool vrf = flags & IFF_MASTER && flags & IFF_NOARP;

	if (flags && !vrf)
		say(NOTE, "%s: %s is a port of a bond or bridge\n%s", name, netdev,
		    "Attach that instead: if two of its ports have adapters, only one receives.");
	else if (vrf && *read_line("/proc/sys/net/ipv4/udp_l3mdev_accept") == '0')
		say(PROBLEM, "%s: %s is in a VRF, from which it receives nothing\n%s", name, netdev,
		    "Run: sudo sysctl net.ipv4.udp_l3mdev_accept=1");
}

/* The RDMA device that a NIC's own driver has made for @netdev, or NULL */
static char *find_rival(const char *name, const char *netdev)
{
	char *rival = NULL;
	glob_t found;

	if (glob("/sys/class/infiniband/*/ports/*/gid_attrs/ndevs/0", 0, NULL, &found))
		return NULL;

	for (size_t i = 0; i < found.gl_pathc && !rival; i++) {
		char *path = found.gl_pathv[i], *device = path + strlen("/sys/class/infiniband/");
		const char *theirs = read_line("%s", path);
		char lower[PATH_MAX];

		snprintf(lower, sizeof(lower), "/sys/class/net/%s/lower_%s", netdev, theirs);
		if (strcmp(theirs, netdev) && access(lower, F_OK))
			continue;
		device = strsep(&device, "/");
		/* myna's own adapters are all under /sys/devices/myna. */
		snprintf(lower, sizeof(lower), "/sys/class/infiniband/%s/device/../../myna",
			 device);
		if (strcmp(device, name) && access(lower, F_OK))
			rival = strdup(device);
	}
	globfree(&found);
	return rival;
}

static void check_rival(const char *name, const char *netdev)
{
	char *rival = find_rival(name, netdev);

	if (rival)
		say(PROBLEM, "%s: %s has RoCE of its own (%s), which takes myna's traffic\n%s %s",
		    name, netdev, rival,
		    "Use that, or turn it off: sudo devlink dev param set pci/ADDRESS name enable_roce",
		    "value false cmode driverinit; sudo devlink dev reload pci/ADDRESS");
	free(rival);
}

static void check_device(const json_t *device)
{
	const char *name = text_of(device, "device"), *netdev = text_of(device, "netdev");

	check_access(name);
	if (!netdev) {
		say(NOTE, "%s: its interface is in another network namespace\n%s", name,
		    "Run this there: sudo ip netns exec NAMESPACE myna doctor");
		return;
	}
	if (strstr(read_line(PORT "state", name), "ACTIVE"))
		say(OK, "%s: the port is active, on %s", name, netdev);
	else if (strstr(read_line(PORT "phys_state", name), "LinkErrorRecovery"))
		say(PROBLEM, "%s: the adapter has had a fatal error\n%s", name,
		    "See why with: sudo dmesg. Then delete its link, and add it again.");
	else
		say(PROBLEM,
		    "%s: the port is down\nCheck the cable, and run: sudo ip link set %s up",
		    name, netdev);
	check_gids(name, netdev);
	check_mtu(name, netdev);
	check_master(name, netdev);
	check_loopback(name, netdev);
	check_rival(name, netdev);
}

int doctor(void)
{
	json_t *devices = live_devices(), *device;
	size_t i;

	check_modules();
	check_signing();
	check_port(devices);
	check_library();
	check_memlock();
	if (!json_array_size(devices))
		say(PROBLEM, "there is no myna device\n%s",
		    "Run: sudo rdma link add myna0 type myna netdev INTERFACE");
	json_array_foreach(devices, i, device)
		check_device(device);
	json_decref(devices);
	return problems;
}
