/* A common bug, which hangs or gives a wrong result on plain MPI: only rank 0 evaluates, and so
 * makes a collective that the others do not. */
#include <collshim.h>
#include <stdio.h>

int main(void) {
    collshim_group *world;
    collshim_status status = collshim_init(NULL, &world);
    if (status == COLLSHIM_OK && collshim_group_rank(world) == 0) {
        int64_t right_answers = 17;
        status = collshim_reduce(world, &right_answers, &right_answers, 1, COLLSHIM_INT64,
                                 COLLSHIM_SUM, 0, NULL);
    }
    if (status == COLLSHIM_OK) {
        float gradients[1000] = {0};
        status = collshim_all_reduce(world, gradients, gradients, 1000, COLLSHIM_FLOAT32,
                                     COLLSHIM_SUM, NULL);
    }
    if (status != COLLSHIM_OK) {
        printf("rank %d: %s\n", collshim_group_rank(world), collshim_last_error());
    }
    collshim_group_destroy(world);
    return status != COLLSHIM_OK && status != COLLSHIM_ERROR_MISMATCH; /* it is meant to fail so */
}
