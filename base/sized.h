/* Public structs start with their size, so that callers built against another version still work.
 */
#ifndef CS_BASE_SIZED_H
#define CS_BASE_SIZED_H

#include <collshim.h>

/* Copies the caller's struct into `ours`. Fields that the caller lacks become zero. */
collshim_status cs_sized_read(const char *type, const void *theirs, void *ours, size_t our_size);

/* Copies `ours` into as much of the caller's struct as both know. */
collshim_status cs_sized_write(const char *type, void *theirs, const void *ours, size_t our_size);

#endif
