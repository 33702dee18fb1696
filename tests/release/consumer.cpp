// A C++ user of the installed library. Both headers that need no MPI must compile as C++11.
#include <collshim.h>
#include <collshim/backend.h>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

static void require(collshim_status status) {
    if (status != COLLSHIM_OK) {
        std::fprintf(stderr, "%s\n", collshim_last_error());
        std::exit(EXIT_FAILURE);
    }
}

int main() {
    collshim_group *world = nullptr;
    require(collshim_init(nullptr, &world));
    const int32_t rank = collshim_group_rank(world);
    std::vector<int32_t> ranks(collshim_group_size(world), -1), expected(ranks.size());
    std::iota(expected.begin(), expected.end(), 0);

    require(
        collshim_all_gather_into_tensor(world, &rank, ranks.data(), 1, COLLSHIM_INT32, nullptr));
    require(collshim_group_destroy(world));
    std::printf("rank %d of %zu: %s\n", rank, ranks.size(), ranks == expected ? "right" : "wrong");
    return ranks == expected ? EXIT_SUCCESS : EXIT_FAILURE;
}
