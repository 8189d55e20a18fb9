// The execution context of a call on all the ranks that hold its data.
#pragma once

#include <nisica/data/source.hpp>
#include <nisica/data/traits.hpp>
#include <nisica/parallel/execution_context.hpp>
#include <nisica/parallel/reduction.hpp>

#include <concepts>
#include <initializer_list>

namespace nisica::detail {

/// Calls `validate_options()` on every rank, and checks that the row count and `settings` are equal
/// on all of them. Throws on all ranks if anything fails on one. Do the work inside `context.run`.
template <SampleData X, std::invocable Validate = void(*)()>
ExecutionContext make_execution_context(
    const char* function_name, const X& x, int threads,
    std::initializer_list<SharedSetting> settings = {}, const Validate& validate_options = [] {}) {
  const ExecutionContext context(function_name, threads, make_communicator(x));
  context.run([&] {
    validate_options();
    context.select_common_instruction_set();
    context.check_shared_settings({{"the row count", static_cast<double>(x.rows())}});
    context.check_shared_settings(settings);
  });
  return context;
}

/// Reduces one partial result per rank, of the kind that parallel/reduction.hpp describes.
template <class Sums>
Reduction<Sums> reduce_local_sums(const ExecutionContext& context, Sums sums, Index sample_count) {
  sample_count = FieldList(sums).reduce_over_ranks(context.get_communicator(), sample_count);
  return {std::move(sums), sample_count};
}

/// The sum of `local_count` over all ranks.
[[gnu::noinline]] inline Index count_on_all_ranks(const ExecutionContext& context,
                                                  Index local_count) {
  return reduce_local_sums(context, 0.0, local_count).sample_count;
}

/// The columns of every rank's matrix, side by side in rank order.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> gather_columns(const ExecutionContext& context,
                                           Matrix<S> local_columns) {
  if (context.get_rank_count() == 1) return local_columns;
  const std::vector<double> values = context.get_communicator().gather(get_reals(local_columns));
  const Index rows = local_columns.rows();
  Matrix<S> columns(rows, std::ssize(values) / (reals_per_scalar<S> * rows));
  std::copy(values.begin(), values.end(), as_reals(columns.data()));
  return columns;
}

} // namespace nisica::detail
