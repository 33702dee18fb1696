/* What a task's process manager knows: the job's size, and whether MPI has been started.
 *
 * MPI can start only once in a task, whatever programs run there. So collshim leaves a mark that
 * ends with the job. Each task has its own, and MPI starts in all tasks or in none, so all ranks of
 * a later program come to the same view. */
#ifndef CS_LAUNCH_MANAGER_H
#define CS_LAUNCH_MANAGER_H

#include "lib/launch/launchers.h"

typedef struct cs_manager_answer {
    int size;
    int local_size; /* 0 if it does not say */
    bool marked;
} cs_manager_answer;

/* For a task whose size no variable tells. The error names the variables. `for_mpi` says
 * that the MPI that is loaded can start under this manager. */
collshim_status cs_manager_ask(const cs_task *task, bool for_mpi, double seconds,
                               cs_manager_answer *answer);

/* Whether MPI has been started in the task, as far as that shows without asking. */
bool cs_manager_is_marked(const cs_task *task);

/* Call it before starting MPI, or on finding it `running`. `size` is the job's, or 0. */
void cs_manager_mark(int size, bool running, double seconds);

/* Call it once MPI has started on all ranks. */
void cs_manager_hang_up(void);

/* A number that the job's tasks on this node share, or 0 if the manager gives none. */
uint64_t cs_manager_key(void);

#endif
