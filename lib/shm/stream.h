/* Copies for data that is on its way between cores. */
#ifndef CS_STREAM_H
#define CS_STREAM_H

#include <stddef.h>

/* A memcpy whose output bypasses the cache, where the processor can do that. */
void cs_stream(char *to, const char *from, size_t bytes);

/* Copies what another core has written to `shared`, and puts `next` in its place unless that is
 * NULL. */
void cs_fetch(char *to, char *shared, const char *next, size_t bytes);

#endif
