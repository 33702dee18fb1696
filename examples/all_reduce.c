/* Build: cc all_reduce.c $(pkg-config --cflags --libs collshim) -o all_reduce */
#include <collshim.h>
#include <stdio.h>

static int fail(void) {
    fprintf(stderr, "%s\n", collshim_last_error());
    return 1;
}

int main(void) {
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ); /* or the ranks' lines may mix */
    collshim_group *world;
    if (collshim_init(NULL, &world) != COLLSHIM_OK) {
        return fail();
    }
    int rank = collshim_group_rank(world);
    float x[2] = {1, (float)rank};
    if (collshim_all_reduce(world, x, x, 2, COLLSHIM_FLOAT32, COLLSHIM_SUM, NULL) != COLLSHIM_OK) {
        return fail();
    }
    printf("rank %d of %d: the sum is [%g, %g]\n", rank, collshim_group_size(world), x[0], x[1]);
    return collshim_group_destroy(world) == COLLSHIM_OK ? 0 : fail();
}
