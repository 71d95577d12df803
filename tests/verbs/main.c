// SPDX-License-Identifier: GPL-2.0
/* Choose cases by name, run each in a process of its own, and report TAP. */
#include <err.h>
#include <fnmatch.h>
#include <sys/wait.h>

#include "test.h"

#define CASE_SECONDS	300

static const char usage[] =
	"usage: verbs-test -e DEVICE,ADDRESS[,NETNS] [-e ...] [OPTION...] [PATTERN...]\n"
	"Run the cases that match a PATTERN, such as 'data.*' or 'atomic.results/dc'.\n"
	"  -e  an endpoint: the initiator, the target (by default the same), a third host\n"
	"  -l  include the slow cases\n"
	"  -n  print the names of the cases and run nothing\n"
	"  -o  register each end's buffer for on-demand paging\n"
	"  -s  stall a QP, print its attributes as JSON, and wait\n"
	"  -t  SECONDS for -s, life.soak, odp.stress and path.* (default 60)\n"
	"  -x  PATTERN of cases to leave out; may be repeated\n";

static const struct topic {
	const char *name;
	const struct test *tests;
} topics[] = {
	{ "data", data_tests }, { "memory", memory_tests }, { "atomic", atomic_tests },
	{ "error", error_tests }, { "event", event_tests }, { "cq", cq_tests },
	{ "srq", srq_tests }, { "dc", dc_tests }, { "ud", ud_tests },
	{ "window", window_tests }, { "wqe", wqe_tests }, { "wire", wire_tests },
	{ "attr", attr_tests }, { "dump", dump_tests }, { "trust", trust_tests },
	{ "limit", limit_tests }, { "life", life_tests }, { "path", path_tests },
	{ "odp", odp_tests }, { "dmabuf", dmabuf_tests }, { "cpus", cpus_tests },
	{ "devx", devx_tests }, { "devx", devx_event_tests }, { "devx", devx_trust_tests },
	{ "devx", devx_life_tests },
};

static const char * const transport_names[] = { "rc", "uc", "ud", "xrc", "dc" };

int transport = RC;
unsigned int duration = 60;
bool all_on_demand;

static char **patterns, **excluded;
static bool with_slow, names_only;
static int count, failures;

static bool chosen(const char *name, int flags)
{
	bool by_pattern = !(flags & NAMED) && (with_slow || !(flags & SLOW));

	for (char **p = excluded; *p; p++)
		if (!fnmatch(*p, name, 0))
			return false;
	for (char **p = patterns; *p; p++)
		if (!strcmp(*p, name) || (by_pattern && !fnmatch(*p, name, 0)))
			return true;
	return by_pattern && !*patterns && !(flags & (DEVX | CHOSEN));
}

static const char *unmet_need(int flags)
{
	if ((flags & (MLX5 | DEVX) || transport & (XRC | DC)) && !(hosts[0].mlx5 && hosts[1].mlx5))
		return "needs myna at both ends";
	if (flags & WIRE && !strcmp(hosts[0].name, hosts[1].name))
		return "needs two adapters";
	return NULL;
}

static void run_case(const char *name, const struct test *test)
{
	const char *need = unmet_need(test->flags);
	u64 start = now();
	int status;
	pid_t pid;

	if (need) {
		printf("ok %d - %s # SKIP %s\n", count, name, need);
		return;
	}
	pid = fork();
	if (pid < 0)
		err(2, "fork");
	if (!pid) {
		alarm(CASE_SECONDS + duration);
		if (test->flags & UNPRIVILEGED)
			drop_privileges(UNPRIVILEGED_MEMLOCK);
		test->run();
		exit(EXIT_SUCCESS);
	}
	waitpid(pid, &status, 0);

	if (WIFSIGNALED(status))
		printf("# %s\n", strsignal(WTERMSIG(status)));
	if (now() - start > SECOND)
		printf("# %s took %llu ms\n", name, (now() - start) / MS);
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIP) {
		printf("ok %d - %s # SKIP for the reason above\n", count, name);
		return;
	}
	printf("%sok %d - %s\n", status ? "not " : "", count, name);
	failures += !!status;
}

static void run_test(const char *topic, const struct test *test)
{
	char name[64];

	transport = RC;
	for (const char * const *t = transport_names; t < END_OF(transport_names);
	     t++, transport <<= 1) {
		if (!(test->flags & transport))
			continue;
		snprintf(name, sizeof(name), "%s.%s/%s", topic, test->name, *t);
		if (!chosen(name, test->flags))
			continue;
		count++;
		if (names_only)
			puts(name);
		else
			run_case(name, test);
	}
}

int main(int argc, char **argv)
{
	bool stalling = false;
	int opt, skips = 0;
	char *end;

	setlinebuf(stdout);
	/* libibverbs' switch for closing a removed device without errors. */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 0);
	excluded = MUST(calloc(argc, sizeof(*excluded)));

	while ((opt = getopt(argc, argv, "e:hlnost:x:")) != -1) {
		switch (opt) {
		case 'e':
			host_add(optarg);
			break;
		case 'l':
			with_slow = true;
			break;
		case 'n':
			names_only = true;
			break;
		case 'o':
			all_on_demand = true;
			break;
		case 's':
			stalling = true;
			break;
		case 't':
			duration = strtoul(optarg, &end, 10);
			if (*end || (int)duration <= 0)
				errx(2, "-t needs a number of seconds, not '%s'", optarg);
			break;
		case 'x':
			excluded[skips++] = optarg;
			break;
		default:
			fputs(usage, opt == 'h' ? stdout : stderr);
			return opt == 'h' ? 0 : 2;
		}
	}
	patterns = argv + optind;
	if (!nr_hosts && !names_only)
		errx(2, "name an endpoint with -e; -h shows how");
	if (nr_hosts == 1)
		hosts[nr_hosts++] = hosts[0];
	if (stalling) {
		stall();
		return 0;
	}

	for (const struct topic *topic = topics; topic < END_OF(topics); topic++)
		for (const struct test *test = topic->tests; test->name; test++)
			run_test(topic->name, test);
	if (!count)
		errx(2, "no case matches; -n lists them");
	if (!names_only)
		printf("1..%d\n", count);
	return !!failures;
}
