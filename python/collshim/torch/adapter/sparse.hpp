// The sum of sparse COO tensors: every rank gathers all entries and adds them in rank order.
#pragma once

#include "operands.hpp"

namespace collshim_torch {

// Joins the ranks' tensors, of `rows[r]` rows each, along their first dimension.
inline at::Tensor gather_rows(collshim_group *group, const at::Tensor &mine,
                              const std::vector<int64_t> &rows) {
    std::vector<int64_t> shape = mine.sizes().vec();
    shape[0] = std::reduce(rows.begin(), rows.end());
    at::Tensor all = at::empty(shape, mine.scalar_type());
    Operands operands;
    collshim_tensor send = operands.input(mine);
    Operands::List recv = operands.outputs(all.split_with_sizes(rows));
    check(collshim_all_gather(group, &send, recv.data(), operands.moved_dtype(), nullptr));
    return all;
}

// Blocks, since the second and third gathers are sized by the first.
inline void sparse_all_reduce(collshim_group *group, const at::Tensor &tensor) {
    at::NoGradGuard no_grad;
    at::Tensor mine = tensor.coalesce().cpu();
    std::vector<int64_t> layout = {mine._nnz(), mine.sparse_dim()};
    std::ranges::copy(mine.sizes(), std::back_inserter(layout));
    std::vector<int64_t> entries(collshim_group_size(group), 1);
    at::Tensor layouts = gather_rows(group, at::tensor(layout).unsqueeze(0), entries);

    for (int64_t rank = 0; rank < std::ssize(entries); rank++) {
        const int64_t *theirs = layouts[rank].const_data_ptr<int64_t>();
        if (!std::equal(layout.begin() + 1, layout.end(), theirs + 1)) {
            fail("sparse all_reduce: rank ", rank, " has shape ",
                 at::IntArrayRef(theirs + 2, mine.dim()), " with ", theirs[1],
                 " sparse dimensions, and this rank ", mine.sizes(), " with ", mine.sparse_dim());
        }
        entries[rank] = theirs[0];
    }
    at::Tensor indices = gather_rows(group, mine._indices().t(), entries).t();
    at::Tensor values = gather_rows(group, mine._values(), entries);
    at::Tensor sum = at::_sparse_coo_tensor_unsafe(indices, values, mine.sizes(), mine.options());
    tensor.copy_(sum.coalesce().to(tensor.device()));
    if (has_streams(tensor)) { // its Work orders no stream
        current_stream(tensor.device()).synchronize();
    }
}

} // namespace collshim_torch
