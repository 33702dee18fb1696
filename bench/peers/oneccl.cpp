// oneCCL as a plug-in of collshim-bench, through its own API. A failure throws and ends the job.
#include "bench/bench.h"

#include <collshim/mpi.h>
#include <oneapi/ccl.hpp>
#include <optional>
#include <string>

namespace {

std::optional<ccl::communicator> communicator;

const char *open_oneccl(const bench_job *job) {
    ccl::init();
    auto store = job->rank == 0 ? ccl::create_main_kvs() : nullptr;
    auto address = store ? store->get_address() : ccl::kvs::address_type{};
    MPI_Bcast(address.data(), static_cast<int>(address.size()), MPI_BYTE, 0, MPI_COMM_WORLD);
    communicator =
        ccl::create_communicator(job->size, job->rank, store ? store : ccl::create_kvs(address));

    const auto library = ccl::get_library_version();
    static const std::string version = std::to_string(library.major) + "." +
                                       std::to_string(library.minor) + "." +
                                       std::to_string(library.update);
    return version.c_str();
}

void close_oneccl() {
    communicator.reset();
}

bool prepare(const bench_call *call) {
    switch (call->operation->id) {
    case COLLSHIM_OP_ALL_REDUCE:
    case COLLSHIM_OP_REDUCE:
    case COLLSHIM_OP_BROADCAST:
    case COLLSHIM_OP_ALL_GATHER_INTO_TENSOR:
    case COLLSHIM_OP_REDUCE_SCATTER_TENSOR:
    case COLLSHIM_OP_ALL_TO_ALL_SINGLE:
    case COLLSHIM_OP_BARRIER:
        return call->dtype == COLLSHIM_FLOAT32 && call->redop == COLLSHIM_SUM;
    default:
        return false;
    }
}

ccl::event start(const bench_call *call) {
    constexpr auto type = ccl::datatype::float32;
    constexpr auto sum = ccl::reduction::sum;
    void *send = call->send, *recv = call->recv;
    switch (call->operation->id) {
    case COLLSHIM_OP_ALL_REDUCE:
        return ccl::allreduce(send, recv, call->count, type, sum, *communicator);
    case COLLSHIM_OP_REDUCE:
        return ccl::reduce(send, recv, call->count, type, sum, call->root, *communicator);
    case COLLSHIM_OP_BROADCAST:
        return ccl::broadcast(recv, call->count, type, call->root, *communicator);
    case COLLSHIM_OP_ALL_GATHER_INTO_TENSOR:
        return ccl::allgather(send, recv, call->count, type, *communicator);
    case COLLSHIM_OP_REDUCE_SCATTER_TENSOR:
        return ccl::reduce_scatter(send, recv, call->count, type, sum, *communicator);
    case COLLSHIM_OP_ALL_TO_ALL_SINGLE:
        return ccl::alltoall(send, recv, call->count, type, *communicator);
    default:
        return ccl::barrier(*communicator);
    }
}

void run(const bench_call *call) {
    start(call).wait();
}

} // namespace

extern "C" const bench_contender bench_plugin = {
    .name = "oneccl",
    .needs_mpi = true,
    .on_float32 = false,
    .is_yardstick = false,
    .open = open_oneccl,
    .prepare = prepare,
    .run = run,
    .close = close_oneccl,
};
