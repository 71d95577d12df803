// SPDX-License-Identifier: GPL-2.0
/* Runs each test over its seeds, in a process of its own, and reports TAP. */
#include <getopt.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include "cases.h"

static const struct test *const groups[] = {
	wire_tests, verbs_tests, dc_tests, dma_tests, devx_tests, indirect_tests, masked_tests,
	paging_tests, stream_tests, goodput_tests, links_tests, sched_tests, mixed_tests,
};

/* What a test's process tells its parent, however it ends */
static struct {
	u64 seed;
	const char *skipped;
} *shared;

static u64 first_seed = 1, seeds = 1;

void skip(const char *why)
{
	shared->skipped = why;
	_exit(0);
}

static u64 seeds_of(const struct test *test)
{
	return DIV_ROUND_UP(seeds, test->cost);
}

static void run_seeds(const struct test *test)
{
	for (u64 i = 0; i < seeds_of(test); i++) {
		shared->seed = first_seed + i;
		sim_start(shared->seed);
		test->run();
		sim_finish();
	}
	if (test->summary)
		test->summary(seeds_of(test));
}

static bool run(const struct test *test, int number, const char *program)
{
	int status;
	pid_t pid;

	shared->skipped = NULL;
	pid = fork();
	if (!pid) {
		run_seeds(test);
		_exit(0);
	}
	expect(pid > 0 && waitpid(pid, &status, 0) == pid, "cannot start a process");

	printf("%sok %d - %s: %s", status ? "not " : "", number, test->name, test->claim);
	if (status)
		printf("\n# replay: %s --seed %llu --trace %s\n", program, shared->seed,
		       test->name);
	else if (shared->skipped)
		printf(" # SKIP %s\n", shared->skipped);
	else
		printf(seeds_of(test) > 1 ? " (%llu seeds)\n" : "\n", seeds_of(test));
	return !status;
}

static bool chosen(const struct test *test, char **names)
{
	for (char **name = names; *name; name++)
		if (!strcmp(*name, test->name))
			return true;
	return !*names;
}

static __noreturn void show_help(void)
{
	fprintf(stderr, "usage: sim [--seed FIRST] [--seeds COUNT] [--trace] [TEST]...\n");
	for (u32 i = 0; i < ARRAY_SIZE(groups); i++)
		for (const struct test *test = groups[i]; test->name; test++)
			fprintf(stderr, "  %-18s%s\n", test->name, test->claim);
	exit(2);
}

static u64 number(const char *text)
{
	char *end;
	u64 value = strtoull(text, &end, 0);

	if (!*text || *end)
		show_help();
	return value;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "seeds", required_argument, NULL, 'n' },
		{ "trace", no_argument, NULL, 't' },
		{}
	};
	int option, planned = 0, done = 0;
	bool passed = true;

	while ((option = getopt_long(argc, argv, "", options, NULL)) >= 0) {
		if (option == 's')
			first_seed = number(optarg);
		else if (option == 'n')
			seeds = number(optarg);
		else if (option == 't')
			tracing = true;
		else
			show_help();
	}
	for (u32 i = 0; i < ARRAY_SIZE(groups); i++)
		for (const struct test *test = groups[i]; test->name; test++)
			planned += chosen(test, argv + optind);
	if (!seeds || planned < argc - optind)
		show_help();

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		      -1, 0);
	expect(shared != MAP_FAILED, "out of memory");
	setlinebuf(stdout);
	printf("1..%d\n", planned);
	for (u32 i = 0; i < ARRAY_SIZE(groups); i++)
		for (const struct test *test = groups[i]; test->name; test++)
			if (chosen(test, argv + optind))
				passed &= run(test, ++done, argv[0]);
	return !passed;
}
