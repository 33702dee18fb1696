// c10d's operations, each as one call of the C library.
#pragma once

#include "launcher.hpp"
#include "sparse.hpp"
#include "tensor_lists.hpp"

namespace collshim_torch {

class Backend final : public Launcher {
    using OpType = c10d::OpType;
    using TensorLists = std::vector<Tensors>;

public:
    using Launcher::Launcher;

    WorkPtr allreduce(Tensors &tensors, const c10d::AllreduceOptions &opts) override {
        if (tensors.size() != 1) {
            reduce_locally(tensors, reduction_of(opts.reduceOp).redop);
        }
        return tensors[0].is_sparse() ? sum_sparse(tensors, opts)
                                      : all_reduce_each(OpType::ALLREDUCE, tensors, opts);
    }

    WorkPtr allreduce_coalesced(Tensors &tensors,
                                const c10d::AllreduceCoalescedOptions &opts) override {
        return by_type(tensors, [&](size_t first, size_t count) {
            return all_reduce_each(OpType::ALLREDUCE_COALESCED, {tensors.data() + first, count},
                                   opts);
        });
    }

    WorkPtr allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &opts) override {
        return allreduce(tensors, opts);
    }

    WorkPtr reduce(Tensors &tensors, const c10d::ReduceOptions &opts) override {
        Operands operands;
        collshim_tensor buffer =
            operands.output(only(tensors), {.read = true, .written = rank_ == opts.rootRank});
        collshim_dtype dtype = operands.reduced_dtype();
        Reduction by = reduction_of(opts.reduceOp);
        return run({OpType::REDUCE, "collshim:reduce"}, opts, operands,
                   [&](auto *group, auto request) {
                       return collshim_reduce_coalesced(group, &buffer, &buffer, 1, dtype, by.redop,
                                                        by.factor, root(opts), request);
                   });
    }

    WorkPtr broadcast(Tensors &tensors, const c10d::BroadcastOptions &opts) override {
        Operands operands;
        bool is_root = rank_ == opts.rootRank;
        if (tensors.size() != 1) {
            check_alike(tensors);
            if (opts.rootTensor < 0 || opts.rootTensor >= std::ssize(tensors)) {
                fail("there is no root tensor ", opts.rootTensor, " among ", tensors.size());
            }
            if (is_root) {
                fill_all(tensors, tensors[opts.rootTensor]);
            }
        }
        Operands::List buffers = operands.outputs(tensors, {.read = is_root, .written = !is_root});
        collshim_dtype dtype = operands.moved_dtype();
        return run({OpType::BROADCAST, "collshim:broadcast"}, opts, operands,
                   [&](auto *group, auto request) {
                       return collshim_broadcast_coalesced(group, buffers.data(), buffers.size(),
                                                           dtype, root(opts), request);
                   });
    }

    WorkPtr allgather(TensorLists &outputs, Tensors &inputs,
                      const c10d::AllgatherOptions &opts) override {
        if (inputs.size() != 1) {
            return all_gather_several(outputs, inputs, opts);
        }
        Operands operands;
        collshim_tensor send = operands.input(inputs[0]);
        Operands::List recv = operands.outputs(per_rank(only(outputs)));
        collshim_dtype dtype = operands.moved_dtype();
        return run({OpType::ALLGATHER, "collshim:all_gather"}, opts, operands,
                   [&](auto *group, auto request) {
                       return collshim_all_gather(group, &send, recv.data(), dtype, request);
                   });
    }

    WorkPtr _allgather_base(at::Tensor &output, at::Tensor &input,
                            const c10d::AllgatherOptions &opts) override {
        Operands operands;
        Operands::List recv = operands.outputs(output);
        return all_gather_each(OpType::_ALLGATHER_BASE, operands, recv, input, opts);
    }

    WorkPtr allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                            const c10d::AllgatherOptions &opts) override {
        check_paired(outputs.size(), inputs.size());
        return by_type(inputs, [&](size_t first, size_t count) {
            Operands operands;
            Operands::List recv = operands.outputs({outputs.data() + first, count});
            return all_gather_each(OpType::COALESCED, operands, recv,
                                   {inputs.data() + first, count}, opts);
        });
    }

    // outputs[r][i] gets inputs[i] of rank r.
    WorkPtr allgather_coalesced(TensorLists &outputs, Tensors &inputs,
                                const c10d::AllgatherOptions &opts) override {
        TensorLists parts(inputs.size());
        for (const Tensors &from_rank : per_rank(outputs)) {
            check_paired(from_rank.size(), inputs.size());
            for (size_t i = 0; i < inputs.size(); i++) {
                parts[i].push_back(from_rank[i]);
            }
        }
        return by_type(inputs, [&](size_t first, size_t count) {
            Operands operands;
            Operands::List recv;
            for (size_t i = first; i < first + count; i++) {
                recv.push_back(operands.joined_outputs(parts[i], inputs[i]));
            }
            return all_gather_each(OpType::ALLGATHER_COALESCED, operands, recv,
                                   {inputs.data() + first, count}, opts);
        });
    }

    WorkPtr gather(TensorLists &outputs, Tensors &inputs,
                   const c10d::GatherOptions &opts) override {
        Operands operands;
        Operands::List recv;
        if (rank_ == opts.rootRank) {
            recv = operands.outputs(per_rank(only(outputs)));
        }
        return gather_into(operands, recv, only(inputs), opts);
    }

    WorkPtr gather_single(at::Tensor &output, at::Tensor &input, const c10d::GatherOptions &opts) {
        Operands operands;
        Operands::List recv;
        if (rank_ == opts.rootRank) {
            recv = operands.output_parts(output, size_);
        }
        return gather_into(operands, recv, input, opts);
    }

    WorkPtr scatter(Tensors &outputs, TensorLists &inputs,
                    const c10d::ScatterOptions &opts) override {
        Operands operands;
        Operands::List send;
        if (rank_ == opts.rootRank) {
            send = operands.inputs(per_rank(only(inputs)));
        }
        collshim_tensor recv = operands.output(only(outputs));
        collshim_dtype dtype = operands.moved_dtype();
        return run({OpType::SCATTER, "collshim:scatter"}, opts, operands,
                   [&](auto *group, auto request) {
                       return collshim_scatter(group, send.empty() ? nullptr : send.data(), &recv,
                                               dtype, root(opts), request);
                   });
    }

    WorkPtr reduce_scatter(Tensors &outputs, TensorLists &inputs,
                           const c10d::ReduceScatterOptions &opts) override {
        Operands operands;
        Operands::List send = operands.inputs(per_rank(only(inputs)));
        collshim_tensor recv = operands.output(only(outputs));
        collshim_dtype dtype = operands.reduced_dtype();
        Reduction by = reduction_of(opts.reduceOp);
        return run({OpType::REDUCE_SCATTER, "collshim:reduce_scatter"}, opts, operands,
                   [&](auto *group, auto request) {
                       return collshim_reduce_scatter(group, send.data(), &recv, dtype, by.redop,
                                                      by.factor, request);
                   });
    }

    WorkPtr _reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                                 const c10d::ReduceScatterOptions &opts) override {
        return reduce_scatter_each(OpType::_REDUCE_SCATTER_BASE, output, input, opts);
    }

    WorkPtr reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                            const c10d::ReduceScatterOptions &opts) override {
        check_paired(outputs.size(), inputs.size());
        return by_type(inputs, [&](size_t first, size_t count) {
            return reduce_scatter_each(OpType::COALESCED, {outputs.data() + first, count},
                                       {inputs.data() + first, count}, opts);
        });
    }

    WorkPtr alltoall(Tensors &outputs, Tensors &inputs,
                     const c10d::AllToAllOptions &opts) override {
        Operands operands;
        Operands::List send = operands.inputs(per_rank(inputs));
        Operands::List recv = operands.outputs(per_rank(outputs));
        collshim_dtype dtype = operands.moved_dtype();
        return run({OpType::ALLTOALL, "collshim:all_to_all"}, opts, operands,
                   [&](auto *group, auto request) {
                       return collshim_all_to_all(group, send.data(), recv.data(), dtype, request);
                   });
    }

    WorkPtr alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_rows,
                          std::vector<int64_t> &input_rows,
                          const c10d::AllToAllOptions &opts) override {
        Operands operands;
        collshim_tensor send = operands.input(input, size_);
        collshim_tensor recv = operands.output(output);
        std::vector<size_t> send_counts = element_counts(input, input_rows);
        std::vector<size_t> recv_counts = element_counts(output, output_rows);
        collshim_dtype dtype = operands.moved_dtype();
        return run({OpType::ALLTOALL_BASE, "collshim:all_to_all"}, opts, operands,
                   [&](auto *group, auto request) {
                       return collshim_all_to_all_single_strided(
                           group, &send, send_counts.empty() ? nullptr : send_counts.data(), &recv,
                           recv_counts.empty() ? nullptr : recv_counts.data(), dtype, request);
                   });
    }

    WorkPtr barrier(const c10d::BarrierOptions &opts) override {
        Operands none;
        return run({OpType::BARRIER, "collshim:barrier"}, opts, none, collshim_barrier);
    }

    // The library always names every absent rank.
    void monitoredBarrier(const c10d::BarrierOptions &opts, bool /*wait_all_ranks*/) override {
        milliseconds timeout = opts.timeout == c10d::kUnsetTimeout
                                   ? getBackendOptions()->timeout
                                   : std::max(opts.timeout, milliseconds(1));
        with_handle(
            [&](auto *group) { check(collshim_monitored_barrier(group, seconds(timeout))); });
    }

    WorkPtr send(Tensors &tensors, int destination, int tag) override {
        auto call = std::make_shared<InFlight>();
        // The send may start later, and a tensor's shape can change in place.
        const at::Tensor &tensor = only(tensors);
        collshim_tensor buffer =
            call->operands.input(tensor.is_contiguous() ? tensor : tensor.variable_data());
        collshim_dtype dtype = call->operands.moved_dtype();
        return run_send({OpType::SEND, "collshim:send"}, call, [=](auto *group, auto request) {
            return collshim_send_strided(group, &buffer, dtype, destination, tag, request);
        });
    }

    WorkPtr recv(Tensors &tensors, int source, int tag) override {
        if (source < 0) {
            fail("there is no rank ", source, " to receive from");
        }
        return receive({OpType::RECV, "collshim:recv"}, only(tensors), source, tag);
    }

    WorkPtr recvAnysource(Tensors &tensors, int tag) override {
        return receive({OpType::RECVANYSOURCE, "collshim:recvAnySource"}, only(tensors),
                       COLLSHIM_ANY_SOURCE, tag);
    }

    // The next three serve the operators too.
    template <typename Opts>
    WorkPtr all_reduce_each(OpType type, at::TensorList tensors, const Opts &opts) {
        Operands operands;
        Operands::List buffers = operands.outputs(tensors, {.read = true, .written = true});
        collshim_dtype dtype = operands.reduced_dtype();
        Reduction by = reduction_of(opts.reduceOp);
        return run({type, "collshim:all_reduce"}, opts, operands, [&](auto *group, auto request) {
            return collshim_all_reduce_coalesced(group, buffers.data(), buffers.data(),
                                                 buffers.size(), dtype, by.redop, by.factor,
                                                 request);
        });
    }

    template <typename Opts>
    WorkPtr all_gather_each(OpType type, Operands &operands, const Operands::List &recv,
                            at::TensorList inputs, const Opts &opts) {
        Operands::List send = operands.inputs(inputs);
        collshim_dtype dtype = operands.moved_dtype();
        return run({type, "collshim:all_gather"}, opts, operands, [&](auto *group, auto request) {
            return collshim_all_gather_into_tensor_coalesced(group, send.data(), recv.data(),
                                                             send.size(), dtype, request);
        });
    }

    template <typename Opts>
    WorkPtr reduce_scatter_each(OpType type, at::TensorList outputs, at::TensorList inputs,
                                const Opts &opts) {
        Operands operands;
        Operands::List send = operands.inputs(inputs, size_);
        Operands::List recv = operands.outputs(outputs);
        collshim_dtype dtype = operands.reduced_dtype();
        Reduction by = reduction_of(opts.reduceOp);
        return run(
            {type, "collshim:reduce_scatter"}, opts, operands, [&](auto *group, auto request) {
                return collshim_reduce_scatter_tensor_coalesced(group, send.data(), recv.data(),
                                                                send.size(), dtype, by.redop,
                                                                by.factor, request);
            });
    }

private:
    WorkPtr sum_sparse(Tensors &tensors, const c10d::AllreduceOptions &opts) {
        if (opts.reduceOp.op_ != c10d::ReduceOp::SUM) {
            fail("sparse tensors can only be reduced with SUM");
        }
        RECORD_USER_SCOPE(event_name("collshim:sparse_all_reduce"));
        pending_->wait_for_earlier_hooks();
        for (const at::Tensor &tensor : tensors) {
            with_handle([&](auto *group) { sparse_all_reduce(group, tensor); });
        }
        return c10::make_intrusive<Batch>(ticket(++calls_, opts.timeout), OpType::_ALLREDUCE_SPARSE,
                                          std::vector<WorkPtr>{}, tensors);
    }

    // Each list of outputs gets rank 0's inputs, then rank 1's, and so on.
    WorkPtr all_gather_several(const TensorLists &outputs, const Tensors &inputs,
                               const c10d::AllgatherOptions &opts) {
        check_alike(inputs);
        check_paired(outputs.size(), inputs.size());
        TensorLists by_rank(size_);
        Tensors repeated;
        for (const Tensors &list : outputs) {
            check_paired(list.size(), size_ * inputs.size());
            for (size_t i = 0; i < list.size(); i++) {
                by_rank[i / inputs.size()].push_back(list[i]);
            }
            std::ranges::copy(inputs, std::back_inserter(repeated));
        }
        return allgather_coalesced(by_rank, repeated, opts);
    }

    WorkPtr gather_into(Operands &operands, const Operands::List &recv, const at::Tensor &input,
                        const c10d::GatherOptions &opts) {
        collshim_tensor send = operands.input(input);
        collshim_dtype dtype = operands.moved_dtype();
        return run({OpType::GATHER, "collshim:gather"}, opts, operands,
                   [&](auto *group, auto request) {
                       return collshim_gather(group, &send, recv.empty() ? nullptr : recv.data(),
                                              dtype, root(opts), request);
                   });
    }

    // As with Gloo, a message may be shorter than the tensor that receives it, or have another
    // type.
    WorkPtr receive(Operation operation, const at::Tensor &tensor, int source, int tag) {
        auto call = std::make_shared<InFlight>();
        collshim_tensor buffer = call->operands.output(tensor);
        return run_receive(operation, call, [&](auto *group, auto request) {
            return collshim_recv_any_type(group, &buffer, call->operands.moved_dtype(), source, tag,
                                          &call->message, request);
        });
    }

    template <typename Opts> static int root(const Opts &opts) {
        return c10::checked_convert<int>(opts.rootRank, "int");
    }

    template <typename T> static const T &only(const std::vector<T> &list) {
        if (list.size() != 1) {
            fail("this operation takes one tensor or list from each rank, not ", list.size());
        }
        return list[0];
    }

    template <typename T> const std::vector<T> &per_rank(const std::vector<T> &list) const {
        if (std::ssize(list) != size_) {
            fail("the list has ", list.size(), " entries, and the group ", size_, " ranks");
        }
        return list;
    }

    static void check_paired(size_t outputs, size_t inputs) {
        if (outputs != inputs) {
            fail("there are ", outputs, " outputs for ", inputs, " inputs");
        }
    }

    // c10d splits by rows of the first dimension. No rows means an even split.
    std::vector<size_t> element_counts(const at::Tensor &tensor,
                                       const std::vector<int64_t> &rows) const {
        std::vector<size_t> counts;
        if (rows.empty()) {
            return counts;
        }
        int64_t row_length = c10::multiply_integers(tensor.sizes().slice(tensor.dim() > 0 ? 1 : 0));
        for (int64_t count : per_rank(rows)) {
            if (count < 0 || (tensor.dim() > 0 && count > tensor.size(0))) {
                fail("a split of ", count, " rows does not fit a tensor of shape ", tensor.sizes());
            }
            counts.push_back(count * row_length);
        }
        return counts;
    }
};

} // namespace collshim_torch
