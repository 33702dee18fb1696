/* The limits that the system sets a process, reported as what they are. */
#ifndef CS_BASE_LIMITS_H
#define CS_BASE_LIMITS_H

#include <signal.h>

/* For an errno value that means a limit: a sentence that names it, after a space. Otherwise "". */
const char *cs_limit_advice(int error);

sigset_t cs_file_size_signal_block(void);
void cs_file_size_signal_restore(const sigset_t *before);

/* Until the end of the scope, a file that outgrows `ulimit -f` gives EFBIG, and no SIGXFSZ. */
#define CS_SURVIVE_FILE_SIZE_LIMIT()                                                               \
    __attribute__((cleanup(cs_file_size_signal_restore), unused)) const sigset_t mask_before =     \
        cs_file_size_signal_block()

#endif
