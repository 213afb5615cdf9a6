#include <dlfcn.h>

/* The C library's or Slurm's own definition of a function that is replaced here, or NULL. */
#define REAL(name) ({ \
	static __typeof__(&name) real; \
	real ? real : (real = dlsym(RTLD_NEXT, #name)); \
})
