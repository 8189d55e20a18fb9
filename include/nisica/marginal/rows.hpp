// Applies a function of one variable's samples to each row of the data.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/source.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <optional>
#include <type_traits>
#include <vector>

namespace nisica::detail {

/// A view of an Eigen object with direct access.
template <MatrixExpression X>
View<typename X::Scalar> make_view(const X& x) {
  return {x.data(), x.rows(), x.cols(), {x.colStride(), x.rowStride()}};
}

/// `function(row, samples)` for each row, in parallel. An error message names the row.
template <DataScalar S, class Function>
auto map_rows(const ExecutionContext& context, const View<S>& x, const Function& function) {
  using V = DoublePrecision<S>;
  using Result = std::invoke_result_t<Function, Index, Samples<V>>;
  check_not_empty(context.get_function_name(), x.rows(), x.cols());
  // Unlike the bits of a std::vector<bool>, these can be written concurrently.
  std::vector<std::optional<Result>> slots(static_cast<std::size_t>(x.rows()));
  // Adjacent rows share cache lines, so they are gathered together. Small data is one task.
  const Index group_size = x.size() < 20'000 ? x.rows() : std::clamp<Index>(x.rows() / 8, 1, 8);
  context.for_each_with_workspace(ceil_divide(x.rows(), group_size), [&] {
    return [&, group = allocate_matrix<V>(x.cols(), group_size)](Index task) mutable {
      const Index first_row = task * group_size;
      const Index row_count = std::min(group_size, x.rows() - first_row);
      const S* const first_value = x.data() + first_row * x.innerStride();
      for (Index sample = 0; sample < x.cols(); ++sample) {
        if (sample + 32 < x.cols())
          __builtin_prefetch(first_value + (sample + 32) * x.outerStride());
        for (Index i = 0; i < row_count; ++i) group(sample, i) = x(first_row + i, sample);
      }
      for (Index row = first_row; row < first_row + row_count; ++row) {
        slots[static_cast<std::size_t>(row)].emplace(call_with_error_context(
            [&] { return function(row, Samples<V>(group.col(row - first_row))); },
            context.get_function_name(), ": channel ", row));
      }
    };
  });
  std::vector<Result> results;
  results.reserve(slots.size());
  for (std::optional<Result>& slot : slots) results.push_back(std::move(*slot));
  return results;
}

} // namespace nisica::detail
