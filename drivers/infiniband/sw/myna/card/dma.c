// SPDX-License-Identifier: GPL-2.0
/*
 * Guest memory: the ranges of DMA addresses that QEMU has mapped, and the files behind them.
 *
 * Behind an IOMMU every page arrives as a range of its own. So each file is mapped
 * whole and once, and a range is only a pointer into it, with the guest's rights.
 */
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include "card.h"

#define MAX_FILES	256

struct card_file {
	struct list_head node;
	dev_t device;
	ino_t inode;
	u8 *base;
	u64 size;
	u32 users;
	bool writable;
};

struct card_map {
	u64 first;
	u64 last;
	u8 *base;
	struct card_file *file;
	bool read;
	bool write;
};

/* Ranges that overlap compare as equal. */
static int compare(const void *left, const void *right)
{
	const struct card_map *a = left, *b = right;

	return a->last < b->first ? -1 : a->first > b->last;
}

static struct card_map *find(struct card_dma *dma, u64 first, u64 last)
{
	struct card_map key = { .first = first, .last = last };
	struct card_map **found = tfind(&key, &dma->tree, compare);

	return found ? *found : NULL;
}

static int get_file(struct card_dma *dma, int fd, u64 end, bool write, struct card_file **out)
{
	struct card_file *file;
	unsigned int count = 0;
	struct stat st;

	if (fstat(fd, &st) || end > (u64)st.st_size)
		return -EINVAL;

	list_for_each_entry(file, &dma->files, node) {
		if (file->device == st.st_dev && file->inode == st.st_ino && end <= file->size &&
		    file->writable >= write)
			goto found;
		if (++count == MAX_FILES)
			return -ENOSPC;
	}

	file = kzalloc(sizeof(*file), GFP_KERNEL);
	if (!file)
		return -ENOMEM;

	file->device = st.st_dev;
	file->inode = st.st_ino;
	file->size = st.st_size;
	file->base = mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	file->writable = file->base != MAP_FAILED;
	if (!file->writable && !write)
		file->base = mmap(NULL, file->size, PROT_READ, MAP_SHARED, fd, 0);
	if (file->base == MAP_FAILED) {
		int err = -errno;

		kfree(file);
		return err;
	}
	madvise(file->base, file->size, MADV_DONTDUMP);
	list_add(&file->node, &dma->files);
found:
	file->users++;
	*out = file;
	return 0;
}

static void put_file(struct card_file *file)
{
	if (--file->users)
		return;

	list_del(&file->node);
	munmap(file->base, file->size);
	kfree(file);
}

int card_dma_add(struct card_dma *dma, u64 addr, u64 size, int fd, u64 offset, bool read,
		 bool write)
{
	struct card_map *map;
	u64 last, end;
	int err;

	/* The engine's atomic accesses rely on an address and its pointer being aligned alike. */
	if (!size || !IS_ALIGNED(addr | size | offset, PAGE_SIZE) ||
	    check_add_overflow(addr, size - 1, &last) || check_add_overflow(offset, size, &end))
		return -EINVAL;
	if (find(dma, addr, last))
		return -EEXIST;

	map = kmalloc(sizeof(*map), GFP_KERNEL);
	if (!map)
		return -ENOMEM;

	*map = (struct card_map){ .first = addr, .last = last, .read = read, .write = write };
	err = get_file(dma, fd, end, write, &map->file);
	if (err)
		goto err_free;

	map->base = map->file->base + offset;
	if (tsearch(map, &dma->tree, compare))
		return 0;

	err = -ENOMEM;
	put_file(map->file);
err_free:
	kfree(map);
	return err;
}

/* Remove every range from @first to @last. One that lies only partly inside is an error. */
int card_dma_remove(struct card_dma *dma, u64 first, u64 last)
{
	struct card_map *low = find(dma, first, first), *high = find(dma, last, last), *map;

	if ((low && low->first != first) || (high && high->last != last))
		return -EINVAL;

	memset(dma->recent, 0, sizeof(dma->recent));
	while ((map = find(dma, first, last))) {
		tdelete(map, &dma->tree, compare);
		put_file(map->file);
		kfree(map);
	}
	return 0;
}

void *myna_dma_map(struct myna_engine *eng, u64 addr, u32 *len, bool write)
{
	struct card_function *fn = card_function_of(eng);
	struct card_map **recent = &fn->dma.recent[(addr >> PAGE_SHIFT) % CARD_RECENT_MAPS];
	struct card_map *map = *recent;

	if (unlikely(!map || addr < map->first || addr > map->last)) {
		map = find(&fn->dma, addr, addr);
		*recent = map;
	}
	if (unlikely(!map || !(write ? map->write : map->read) || !fn->bus_master))
		return NULL;

	if (*len > map->last - addr)
		*len = map->last - addr + 1;
	return map->base + (addr - map->first);
}

static bool transfer(struct card_function *fn, u64 addr, u8 *local, u32 len, bool write)
{
	for (u32 done = 0, piece; done < len; done += piece) {
		u8 *guest;

		piece = len - done;
		guest = myna_dma_map(&fn->hca.eng, addr + done, &piece, write);
		if (!guest)
			return false;
		memcpy(write ? guest : local + done, write ? local + done : guest, piece);
	}
	return true;
}

bool card_dma_read(struct card_function *fn, u64 addr, void *to, u32 len)
{
	return transfer(fn, addr, to, len, false);
}

bool card_dma_write(struct card_function *fn, u64 addr, const void *from, u32 len)
{
	return transfer(fn, addr, (u8 *)from, len, true);
}

/*
 * A client has cut its file short under the mapping. The file's place is taken by
 * private memory, so the access goes on, and only that client's function is harmed.
 */
static void file_shrank(int number, siginfo_t *info, void *context)
{
	struct card_file *file;
	struct card_port *port;

	card_for_each_port(port) {
		if (!port->fn)
			continue;
		list_for_each_entry(file, &port->fn->dma.files, node)
			if ((uintptr_t)info->si_addr - (uintptr_t)file->base < file->size &&
			    mmap(file->base, file->size, PROT_READ | PROT_WRITE,
				 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
				 -1, 0) != MAP_FAILED)
				return;
	}
	signal(SIGBUS, SIG_DFL);
}

int card_dma_init(void)
{
	struct sigaction action = { .sa_sigaction = file_shrank, .sa_flags = SA_SIGINFO };

	return sigaction(SIGBUS, &action, NULL) ? -errno : 0;
}
