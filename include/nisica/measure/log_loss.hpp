// How well a density predicts data that it was not fitted to.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/density/concepts.hpp>
#include <nisica/marginal/rows.hpp>

#include <algorithm>

namespace nisica {
namespace detail {

/// Throws InvalidInput at the first sample of `x` that has both an exact zero and density zero. The
/// origin has probability zero under a model of a magnitude, but occurs in rounded data.
template <MatrixExpression X>
void check_zero_samples(const char* function_name, const X& x, const Vector<double>& log_densities,
                        Index first_sample) {
  for (Index sample = 0; sample < x.cols(); ++sample) {
    if (log_densities(sample) > -infinity) continue;
    const auto column = x.col(sample);
    const auto zero = std::find(column.begin(), column.end(), typename X::Scalar{0});
    check_argument(zero == column.end(), function_name, ": channel ", zero - column.begin(),
                   ", sample ", first_sample + sample,
                   " (zero-based) is exactly 0 and has density 0; dequantize rounded data, or "
                   "remove the sample");
  }
}

/// Calls `function(x, first, log_densities)` for consecutive blocks of samples of a bounded size.
template <class D, SampleSource Source, class Function>
void for_each_log_density(const ExecutionContext& context, const D& density, const Source& source,
                          const Function& function) {
  const char* const name = context.get_function_name();
  const auto evaluate_block = [&](const auto& x, Index first) {
    try {
      const Vector<double> values = evaluate_log_density(density, x, context.get_threads());
      check_argument((values.array() < infinity).all(), name,
                     ": the density returned a log-density of NaN or +inf");
      if (!values.allFinite()) check_finite(name, x);
      function(x, first, values);
    } catch (const InvalidInput&) {
      check_finite(name, x, first); // the density knows only a sample's index within the block
      throw;
    }
  };
  const Index block_size = std::max<Index>((Index{1} << 21) / source.rows(), 2048);
  for (Index first = 0; first < source.cols(); first += block_size) {
    const Index count = std::min<Index>(block_size, source.cols() - first);
    if constexpr (InMemory<Source>) {
      evaluate_block(source.get_view(first, count), first);
    } else {
      evaluate_block(make_view(read_columns(context, source, first, count)), first);
    }
  }
}

} // namespace detail

/// −log p of each of this process's samples in `test` (dimensions x samples), in nats. The
/// differences between two models give a paired standard error.
///
/// Throws InvalidInput if `test` is empty or not finite, or if the density returns NaN.
template <SampleData X, Density<typename X::Scalar> D>
Vector<double> log_losses(const D& density, const X& test, int threads = 0) {
  detail::check_not_empty("log_losses", test.rows(), test.cols());
  Vector<double> losses(test.cols());
  detail::for_each_log_density({"log_losses", threads}, density, as_source(test),
                               [&](const auto& /*x*/, Index first, const auto& values) {
                                 losses.segment(first, values.size()) = -values;
                               });
  return losses;
}

/// The mean of −log p over `test` (dimensions x samples) on all ranks, in nats per sample. It is
/// infinite if a sample is outside the density's support. Throws as log_losses does, and if such a
/// sample contains an exact zero.
template <SampleData X, Density<typename X::Scalar> D>
double log_loss(const D& density, const X& test, int threads = 0) {
  const auto context = detail::make_execution_context("log_loss", test, threads);
  return context.run([&] {
    detail::check_not_empty("log_loss", test.rows(),
                            detail::count_on_all_ranks(context, test.cols()));
    double sum = 0;
    detail::for_each_log_density(context, density, as_source(test),
                                 [&](const auto& x, Index first, const auto& values) {
                                   detail::check_zero_samples("log_loss", x, values, first);
                                   sum -= values.sum();
                                 });
    return detail::reduce_local_sums(context, sum, test.cols()).compute_means();
  });
}

/// The differential log-likelihood (Eichhorn, Sinz and Bethge 2009): the log-loss minus the
/// density's entropy, in nats per sample. It is near zero for a good fit.
template <SampleData X, DensityWithEntropy D>
double differential_log_likelihood(const D& density, const X& test, int threads = 0) {
  return log_loss(density, test, threads) - density.entropy();
}

} // namespace nisica
