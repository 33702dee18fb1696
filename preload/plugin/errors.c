#include "preload/plugin/errors.h"

#include "mpi_abi/profiling.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static atomic_bool has_raised;

/* MPI has few codes to give, so there is one, with the latest message. */
static int code_for(const char *routine, const char *message) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int code;
    static char latest[MPI_MAX_ERROR_STRING];
    char text[sizeof latest];
    snprintf(text, sizeof text, "%s", message);
    pthread_mutex_lock(&lock);
    int class; /* MPICH keeps no text for a code in one of the standard's classes */
    if (!code && (PMPI_Add_error_class(&class) != 0 || PMPI_Add_error_code(class, &code) != 0)) {
        code = MPI_ERR_OTHER;
    }
    /* Many programs ignore what MPI returns, and every later call gets the same error. */
    if (strcmp(text, latest) != 0) {
        dprintf(STDERR_FILENO, "collshim: %s: %s\n", routine, message);
        memcpy(latest, text, sizeof latest);
        if (code != MPI_ERR_OTHER) {
            PMPI_Add_error_string(code, text);
        }
    }
    int result = code;
    pthread_mutex_unlock(&lock);
    return result;
}

int raise_error(MPI_Comm comm, const char *routine, const char *message) {
    int code = code_for(routine, message);
    has_raised = true;
    PMPI_Comm_call_errhandler(comm, code);
    return code;
}

bool has_raised_an_error(void) {
    return has_raised;
}
