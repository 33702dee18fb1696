/* The library's own threads. */
#ifndef CS_BASE_THREAD_H
#define CS_BASE_THREAD_H

#include <collshim.h>
#include <pthread.h>

/* The thread takes no signals, and its waits give up the core early. */
collshim_status cs_thread_start(pthread_t *thread, const char *name, void (*body)(void *),
                                void *argument);

#endif
