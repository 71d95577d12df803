// SPDX-License-Identifier: GPL-2.0
/* myna-card's command line, and its start and end. */
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include "card.h"

#define MAX_FUNCTIONS	256
#define EXIT_USAGE	2

static const char usage[] =
"Usage: myna-card [OPTION]... SOCKET...\n"
"Serve a virtual RDMA card to QEMU on each SOCKET, all on one Ethernet switch.\n"
"The guests drive the cards with their own mlx5 driver.\n"
"\n"
"  --tap IF              join the switch to the tap interface IF\n"
"  --wire SOCKET         add a port for a guest's ordinary NIC, by QEMU's stream netdev\n"
"  --loss PERCENT        lose this share of the frames between ports\n"
"  --delay MS            delay them\n"
"  --rate MBIT           limit what each port receives, in Mbit/s\n"
"  --control FIFO        obey the lines 'down SOCKET' and 'up SOCKET' from there\n"
"  --pcap FILE           record every frame; implies --no-direct-copy\n"
"  --record FILE         record every command, and the WQEs of kernel QPs\n"
"  --no-direct-copy      send packets even between this server's own cards\n"
"  --no-vendor-commands  offer only the commands that a ConnectX has\n"
"  --device-memory       offer device memory (MEMIC), which is slow for a guest's CPU\n"
"  --memory MIB          limit the memory that one card's objects take (default 1024)\n"
"  -h, --help            show this text\n"
"  -V, --version         show the version\n"
"\n"
"QEMU must be 10.1 or later, and share the guest's memory:\n"
"  qemu-system-x86_64 -m 2G -machine q35,memory-backend=ram \\\n"
"    -object memory-backend-memfd,id=ram,size=2G,share=on \\\n"
"    -device '{\"driver\":\"vfio-user-pci\",\n"
"              \"socket\":{\"type\":\"unix\",\"path\":\"SOCKET\"}}' ...\n";

enum {
	TAP = 256, WIRE, LOSS, DELAY, RATE, CONTROL, PCAP, RECORD, NO_DIRECT_COPY,
	NO_VENDOR_COMMANDS, DEVICE_MEMORY, MEMORY
};

static const struct option long_options[] = {
	{ "tap", required_argument, NULL, TAP },
	{ "wire", required_argument, NULL, WIRE },
	{ "loss", required_argument, NULL, LOSS },
	{ "delay", required_argument, NULL, DELAY },
	{ "rate", required_argument, NULL, RATE },
	{ "control", required_argument, NULL, CONTROL },
	{ "pcap", required_argument, NULL, PCAP },
	{ "record", required_argument, NULL, RECORD },
	{ "no-direct-copy", no_argument, NULL, NO_DIRECT_COPY },
	{ "no-vendor-commands", no_argument, NULL, NO_VENDOR_COMMANDS },
	{ "device-memory", no_argument, NULL, DEVICE_MEMORY },
	{ "memory", required_argument, NULL, MEMORY },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{}
};

static struct card_function *functions[MAX_FUNCTIONS];
static const char *wires[MAX_FUNCTIONS], *tap_name, *control_path, *pcap_path, *record_path;
static int num_wires;
static bool stopping;

static __noreturn void misused(const char *why)
{
	if (why)
		card_log("%s", why);
	fputs("Try 'myna-card --help'.\n", stderr);
	exit(EXIT_USAGE);
}

static size_t parse_mebibytes(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end || value < 1 || value > INT_MAX)
		misused("--memory takes a number of MiB, 1 or more");
	return (size_t)value << 20;
}

static double parse_number(const char *text, double least, double most, const char *rule)
{
	char *end;
	double value = strtod(text, &end);

	if (!*text || *end || !(value >= least && value <= most))
		misused(rule);
	return value;
}

static void parse_link_option(int option, const char *text)
{
	if (option == LOSS)
		card_options.loss = parse_number(text, 0, 100, "--loss takes 0 to 100") / 100;
	else if (option == DELAY)
		card_options.delay = parse_number(text, 0, 1e4, "--delay takes 0 to 10000") * 1e6;
	else
		card_options.rate = parse_number(text, 0.001, 1e6,
						 "--rate takes 0.001 to 1000000") * 1e6;
	card_options.direct_copy = false;
}

static void parse_options(int argc, char **argv)
{
	for (;;) {
		int option = getopt_long(argc, argv, "hV", long_options, NULL);

		switch (option) {
		case TAP:
			if (tap_name)
				misused("the switch takes one tap");
			tap_name = optarg;
			break;
		case WIRE:
			if (num_wires == MAX_FUNCTIONS)
				misused("a server takes at most 256 wires");
			wires[num_wires++] = optarg;
			break;
		case LOSS:
		case DELAY:
		case RATE:
			parse_link_option(option, optarg);
			break;
		case CONTROL:
			control_path = optarg;
			break;
		case PCAP:
			pcap_path = optarg;
			card_options.direct_copy = false;
			break;
		case RECORD:
			record_path = optarg;
			break;
		case NO_DIRECT_COPY:
			card_options.direct_copy = false;
			break;
		case DEVICE_MEMORY:
			card_options.device_memory = true;
			break;
		case NO_VENDOR_COMMANDS:
			card_options.vendor_commands = false;
			break;
		case MEMORY:
			card_options.memory_limit = parse_mebibytes(optarg);
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		case 'V':
			puts("myna-card " VERSION);
			exit(EXIT_SUCCESS);
		case -1:
			return;
		default:
			misused(NULL);
		}
	}
}

static void must(int err, const char *what)
{
	if (!err)
		return;

	card_log("%s: %s", what, strerror(-err));
	exit(EXIT_FAILURE);
}

/* A locally administered address that is the same at each start, and unlike other servers' */
static void derive_mac(u8 *mac, const char *path)
{
	char host[HOST_NAME_MAX + 1] = "", folder[PATH_MAX] = "", name[2 * PATH_MAX];
	u32 hash;

	gethostname(host, sizeof(host) - 1);
	if (*path == '/' || !getcwd(folder, sizeof(folder)))
		snprintf(name, sizeof(name), "%s", path);
	else
		snprintf(name, sizeof(name), "%s/%s", folder, path);

	hash = myna_crc32(U32_MAX, host, strlen(host));
	mac[0] = 0x02;
	mac[1] = hash;
	put_unaligned_be32(myna_crc32(hash, name, strlen(name)), mac + 2);
}

static void remove_functions(void)
{
	for (int i = 0; i < MAX_FUNCTIONS && functions[i]; i++) {
		if (functions[i]->listener.fd >= 0)
			unlink(functions[i]->name);
		card_function_free(functions[i]);
	}
	card_wires_close();
	card_record_flush();
}

static void signalled(struct card_watch *watch)
{
	stopping = true;
}

static int catch_signals(void)
{
	static struct card_watch watch = { signalled };
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	watch.fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return watch.fd < 0 ? -errno : card_watch_add(&watch);
}

/* Each vector of each function takes a descriptor. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;

	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	if (optind == argc && !num_wires)
		misused("name at least one socket");
	if (argc - optind > MAX_FUNCTIONS)
		misused("a server takes at most 256 sockets");

	raise_file_limit();
	srand48(myna_now());
	must(card_loop_init() ?: card_dma_init() ?: catch_signals(), "starting");
	atexit(remove_functions);
	if (tap_name)
		must(card_tap_open(tap_name), tap_name);
	if (control_path)
		must(card_control_open(control_path), control_path);
	for (int i = 0; i < num_wires; i++)
		must(card_wire_open(wires[i]), wires[i]);

	for (int i = 0; optind + i < argc; i++) {
		const char *path = argv[optind + i];
		u8 mac[ETH_ALEN];

		derive_mac(mac, path);
		functions[i] = card_function_new(path, i, mac);
		must(functions[i] ? card_listen(functions[i], path) : -ENOMEM, path);
	}
	/* Last, so that a server started twice by mistake leaves the first one's files alone */
	if (pcap_path)
		must(card_pcap_open(pcap_path), pcap_path);
	if (record_path)
		must(card_record_open(record_path), record_path);

	while (!stopping)
		card_loop_turn(true);
	return EXIT_SUCCESS;
}
