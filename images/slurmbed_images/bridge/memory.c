/*
 * Where Python's first objects go. Most processes need no more than this block, which
 * is filled in order and in which nothing is freed. Its huge page spares the start many faults, and
 * it leaves no holes in malloc's heap, for each of which a forked task would have to copy a page.
 */
#include <Python.h>
#include <sys/mman.h>

#define HUGE_PAGE (2 << 20)
#define BLOCK (2 * HUGE_PAGE)
#define LARGEST (256 << 10)
/* MADV_COLLAPSE, which old headers lack. */
#define COLLAPSE 25

static PyMemAllocatorEx usual;
static char *block;
static size_t used, last;

static int is_ours(void *memory)
{
	return (uintptr_t) memory - (uintptr_t) block < BLOCK;
}

static int fits(size_t size)
{
	return size < LARGEST && used <= BLOCK - LARGEST;
}

static void *allocate(void *, size_t size)
{
	if (!fits(size))
		return usual.malloc(usual.ctx, size);
	last = used;
	used += ((size ?: 1) + 15) & ~(size_t) 15;
	return block + last;
}

static void *allocate_zeroed(void *, size_t count, size_t size)
{
	if (!fits(count * size))
		return usual.calloc(usual.ctx, count, size);
	return memset(allocate(NULL, count * size), 0, count * size);
}

static void release(void *, void *memory)
{
	if (!is_ours(memory))
		usual.free(usual.ctx, memory);
	else if (memory == block + last)
		used = last;
}

static void *resize(void *, void *old, size_t size)
{
	size_t most = block + used - (char *) old;
	void *new;

	if (old && !is_ours(old))
		return usual.realloc(usual.ctx, old, size);
	new = allocate(NULL, size);
	/* The old size is not known, but all up to `used` can be read. */
	return new && old ? memcpy(new, old, size < most ? size : most) : new;
}

/*
 * Each forked task maps Python's code anew, a few pages at a time, unless the kernel has it in huge
 * pages. Linux does that from 6.1 on request, and keeps it so for all processes.
 */
static void map_code_at_once(void)
{
	extern char __ehdr_start[] __attribute__((visibility("hidden")));
	extern char __etext[] __attribute__((visibility("hidden")));

	madvise(__ehdr_start, (__etext - __ehdr_start + HUGE_PAGE - 1) & -HUGE_PAGE, COLLAPSE);
}

/* Call it before Python allocates an object. */
void sb_python_memory(void)
{
	PyMemAllocatorEx ours = { NULL, allocate, allocate_zeroed, resize, release };

	map_code_at_once();
	block = aligned_alloc(HUGE_PAGE, BLOCK);
	if (!block)
		return;
	/* To clear a second huge page costs more than the few faults that it would spare. */
	madvise(block, HUGE_PAGE, MADV_HUGEPAGE);
	PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &usual);
	PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &ours);
	PyMem_SetAllocator(PYMEM_DOMAIN_MEM, &ours);
}
