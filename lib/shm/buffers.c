#include "lib/shm/buffers.h"

#include "base/error.h"
#include "base/process.h"
#include "lib/topology/topology.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef struct entry {
    struct entry *next;
    cs_buffer buffer;
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry *entries;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

/* A forked child may free the buffers that it inherited. */
static void guard_forks(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

collshim_status cs_buffers_add(const cs_buffer *buffer) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    entry *added = malloc(sizeof *added);
    if (!added) {
        return cs_no_memory();
    }
    char *start = buffer->segment.base;
    char *after = buffer->mine + buffer->stride;
    mprotect(start, (size_t)(buffer->mine - start), PROT_READ);
    mprotect(after, (size_t)(start + buffer->segment.bytes - after), PROT_READ);
    madvise(start, buffer->segment.bytes, MADV_HUGEPAGE);
    cs_topology_place(buffer->mine, buffer->stride);
    take_lock();
    *added = (entry){entries, *buffer};
    entries = added;
    drop_lock();
    return COLLSHIM_OK;
}

bool cs_buffers_find(const char *start, size_t bytes, cs_buffer *found) {
    take_lock();
    const entry *next = entries;
    for (; next; next = next->next) {
        size_t offset = (uintptr_t)start - (uintptr_t)next->buffer.mine;
        if (offset < next->buffer.stride && bytes <= next->buffer.stride - offset) {
            *found = next->buffer;
            break;
        }
    }
    drop_lock();
    return next;
}

collshim_status collshim_buffer_destroy(void *buffer) {
    CS_ENTER_LIBRARY();
    if (!buffer) {
        return COLLSHIM_OK;
    }
    take_lock();
    entry **link = &entries;
    while (*link && (*link)->buffer.mine != buffer) {
        link = &(*link)->next;
    }
    entry *removed = *link;
    if (removed) {
        *link = removed->next;
    }
    drop_lock();
    if (!removed) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "buffer_destroy: %p did not come from collshim_buffer_create", buffer);
    }
    cs_segment_close(&removed->buffer.segment);
    free(removed);
    return COLLSHIM_OK;
}
