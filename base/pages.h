/* Large zeroed memory that costs nothing until it is touched, which calloc() does not promise. */
#ifndef CS_BASE_PAGES_H
#define CS_BASE_PAGES_H

#include <stddef.h>
#include <sys/mman.h>

/* NULL if there is no memory. */
static inline void *cs_pages_new(size_t bytes) {
    /* The kernel merges the mappings of many groups into one, and would refuse a fork() if it had
     * to reserve that much. */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (pages == MAP_FAILED) {
        return NULL;
    }
    madvise(pages, bytes, MADV_NOHUGEPAGE); /* or touching one line could cost 2 MiB */
    return pages;
}

static inline void cs_pages_free(void *pages, size_t bytes) {
    if (pages) {
        munmap(pages, bytes);
    }
}

#endif
