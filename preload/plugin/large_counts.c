#include "preload/plugin/large_counts.h"

#include <limits.h>
#include <stdlib.h>

static bool fits(int64_t value) {
    return value >= INT_MIN && value <= INT_MAX;
}

static bool narrow_list(void **word, int length, int *room) {
    const int64_t *list = *word;
    for (int i = 0; list && i < length; i++) {
        if (!fits(list[i])) {
            return false;
        }
        room[i] = (int)list[i];
    }
    *word = list ? room : NULL;
    return true;
}

static bool narrow_side(void **words, const side_form *form, int length, int *room) {
    return (!form->count || fits((intptr_t)words[form->count - 1])) &&
           (!form->counts || narrow_list(&words[form->counts - 1], length, room)) &&
           (!form->offsets || narrow_list(&words[form->offsets - 1], length, room + length));
}

bool narrow_counts(mpi_call *call, int **lists) {
    int inter = 0, length = 0;
    if (call->comm != MPI_COMM_NULL) {
        PMPI_Comm_test_inter(call->comm, &inter);
        (inter && !call->form->op ? PMPI_Comm_remote_size : PMPI_Comm_size)(call->comm, &length);
    }
    int *room = *lists = calloc(4 * (size_t)length + 1, sizeof *room);
    call->large_counts = false;
    return room && narrow_side(call->words, &call->form->send, length, room) &&
           narrow_side(call->words, &call->form->recv, length, room + 2 * (size_t)length);
}
