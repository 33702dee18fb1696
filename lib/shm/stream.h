#ifndef CS_STREAM_H
#define CS_STREAM_H

#include <stddef.h>

/* A memcpy whose output bypasses the cache, where the processor can do that. */
void cs_stream(char *to, const char *from, size_t bytes);

#endif
