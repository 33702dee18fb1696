/* The calling thread's error message. */
#ifndef CS_BASE_ERROR_H
#define CS_BASE_ERROR_H

#include <collshim.h>

enum { CS_MESSAGE_BYTES = 2048 };

/* The arguments may include collshim_last_error(). */
void cs_error_format(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Sets the message and yields `status`. A macro, so that static analysis sees the value. */
#define cs_error(status, ...) (cs_error_format(__VA_ARGS__), (status))

#define cs_no_memory() cs_error(COLLSHIM_ERROR_NO_MEMORY, "out of memory in %s", __func__)

/* Keeps the first error through a clean-up that may meet others. */
typedef struct cs_saved_error {
    char message[CS_MESSAGE_BYTES];
} cs_saved_error;

cs_saved_error cs_error_save(void);
void cs_error_restore(const cs_saved_error *saved);

#endif
