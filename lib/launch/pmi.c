/* PMI-1's wire protocol is lines of NAME=VALUE, and a reply to each command.
 *
 * Only a connection that has named its task is told the job's size. Hydra 5 remembers that
 * connection's descriptor after closing it, and takes the next one with that number for the same
 * task, which breaks MPI's barriers. So a child process asks, and stays until MPI has connected. */
#include "lib/launch/pmi.h"

#include "base/error.h"
#include "base/try.h"
#include "lib/launch/child.h"
#include "lib/launch/socket.h"
#include "lib/launch/values.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_BYTES = 1024 };

typedef struct session {
    int socket;
    int id;
    cs_deadline deadline;
    char store[LINE_BYTES / 2]; /* the name of the job's key-value store */
    char line[LINE_BYTES];      /* the latest reply */
} session;

/* A number that was closed may be in use again. What this process opened itself closes on exec. */
int cs_pmi_socket(void) {
    int number;
    struct stat status;
    return cs_value_integer(cs_variable("PMI_FD"), 0, INT_MAX, &number) &&
                   fstat(number, &status) == 0 && S_ISSOCK(status.st_mode) &&
                   !(fcntl(number, F_GETFD) & FD_CLOEXEC)
               ? number
               : -1;
}

static bool read_line(session *self) {
    struct pollfd watched = {self->socket, POLLIN, 0};
    for (size_t filled = 0; filled + 1 < LINE_BYTES;) {
        size_t before = filled;
        double left = cs_deadline_left(&self->deadline);
        if (left <= 0 || !cs_socket_receive(self->socket, self->line, filled + 1, &filled)) {
            return false;
        }
        if (filled == before) {
            cs_socket_wait(&watched, 1, left);
        } else if (self->line[before] == '\n') {
            self->line[before] = '\0';
            return true;
        }
    }
    return false;
}

__attribute__((format(printf, 2, 3))) static bool command(session *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->line, sizeof self->line, format, arguments);
    va_end(arguments);
    return cs_socket_send(self->socket, self->line, strlen(self->line), &self->deadline) &&
           read_line(self);
}

static cs_value field(const session *self, const char *name) {
    for (cs_value rest = cs_value_of(self->line); rest.length;) {
        cs_value value = cs_value_take(&rest, ' ');
        if (cs_value_choice(cs_value_take(&value, '='), name) == 0) {
            return value;
        }
    }
    return cs_value_of(NULL);
}

static bool dial(session *self) {
    char host[NI_MAXHOST];
    char *port =
        cs_value_text(cs_variable("PMI_PORT"), host, sizeof host) ? strrchr(host, ':') : NULL;
    if (!port) {
        return false;
    }
    *port++ = '\0';
    struct addrinfo *addresses;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    if (getaddrinfo(host, port, &hints, &addresses) != 0) {
        return false;
    }
    for (struct addrinfo *each = addresses; each && self->socket < 0; each = each->ai_next) {
        self->socket = cs_socket_connect(each, &self->deadline);
    }
    freeaddrinfo(addresses);
    return self->socket >= 0;
}

static bool begin(session *self, double seconds) {
    *self = (session){.socket = -1, .deadline = {.at = seconds}};
    return cs_value_integer(cs_variable("PMI_ID"), 0, INT_MAX, &self->id) && dial(self);
}

/* It is answered by four lines: an acknowledgement, the size, the rank, a debug flag. */
static bool name_task(session *self, int *size) {
    return command(self, "cmd=initack pmiid=%d\n", self->id) && read_line(self) &&
           cs_value_integer(field(self, "size"), self->id + 1, INT_MAX - 1, size) &&
           read_line(self) && read_line(self);
}

static bool find_store(session *self) {
    return command(self, "cmd=get_my_kvsname\n") &&
           cs_value_text(field(self, "kvsname"), self->store, sizeof self->store);
}

static collshim_status no_answer(void) {
    cs_value place = cs_variable("PMI_PORT");
    return cs_error(COLLSHIM_ERROR_LAUNCH,
                    "No process manager answered at PMI_PORT, which is %.*s.", place.length,
                    place.chars);
}

/* Hydra takes a connection that ends without a farewell for a rank that has died. */
static collshim_status end(session *self, bool succeeded) {
    succeeded = succeeded && command(self, "cmd=finalize\n");
    cs_socket_close(&self->socket);
    return succeeded ? COLLSHIM_OK : no_answer();
}

/* Writes "SIZE,MARKED". */
static void ask(void) {
    session self;
    int size;
    if (begin(&self, INFINITY) && name_task(&self, &size) && find_store(&self) &&
        command(&self, "cmd=get kvsname=%s key=collshim-%d\n", self.store, self.id)) {
        dprintf(STDOUT_FILENO, "%d,%d", size,
                cs_value_choice(field(&self, "value"), "started") == 0);
        cs_child_stay();
        end(&self, true);
    }
}

static atomic_int staying = -1;

void cs_pmi_dismiss(void) {
    cs_child_dismiss(atomic_exchange(&staying, -1));
}

collshim_status cs_pmi_port_ask(bool for_mpi, double seconds, int *size, bool *marked) {
    char *output;
    int child;
    CS_TRY(cs_child_start(ask, seconds, &output, &child));
    cs_value rest = cs_value_of(output);
    bool told = cs_value_integer(cs_value_take(&rest, ','), 1, INT_MAX, size);
    *marked = cs_value_choice(rest, "1") == 0;
    free(output);
    cs_child_dismiss(told && for_mpi && !*marked ? atomic_exchange(&staying, child) : child);
    return told ? COLLSHIM_OK : no_answer();
}

collshim_status cs_pmi_port_mark(double seconds) {
    session self;
    return end(&self, begin(&self, seconds) && find_store(&self) &&
                          command(&self, "cmd=put kvsname=%s key=collshim-%d value=started\n",
                                  self.store, self.id));
}
