/*
 * Where Python's first objects go. Most processes never need more than this one block, which is
 * filled in order and in which nothing is freed. That spares the start a fault for each page, and
 * leaves no holes in malloc's heap, for each of which a forked task would have to copy a page.
 */
#include <Python.h>
#include <sys/mman.h>

#define BLOCK (6 << 20)
/* So much is made ready at a time. */
#define STRIDE (256 << 10)

static PyMemAllocatorEx usual;
static char *block;
static size_t used, ready, last;

static int is_ours(void *memory)
{
	return (uintptr_t) memory - (uintptr_t) block < BLOCK;
}

static void *allocate(void *, size_t size)
{
	if (size >= STRIDE || used > BLOCK - STRIDE)
		return usual.malloc(usual.ctx, size);
	last = used;
	used += ((size ?: 1) + 15) & ~(size_t) 15;
	if (used > ready) {
		/* MADV_POPULATE_WRITE, which a kernel before 5.14 refuses. */
		madvise(block + ready, STRIDE, 23);
		ready += STRIDE;
	}
	return block + last;
}

static void *allocate_zeroed(void *, size_t count, size_t size)
{
	if (count * size >= STRIDE || used > BLOCK - STRIDE)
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

/* Call it before Python allocates an object. */
void sb_python_memory(void)
{
	PyMemAllocatorEx ours = { NULL, allocate, allocate_zeroed, resize, release };

	block = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (block == MAP_FAILED)
		return;
	PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &usual);
	PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &ours);
	PyMem_SetAllocator(PYMEM_DOMAIN_MEM, &ours);
}
