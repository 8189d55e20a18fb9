// The options and the report of a mixture's fit.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/context.hpp>
#include <nisica/density/radial_profiles.hpp>
#include <nisica/optimize/report.hpp>

#include <cstdint>

namespace nisica {

enum class EmAlgorithm {
  /// `stepwise` if the data has more than four mini-batches, and otherwise `batch`.
  automatic,
  /// Each iteration uses all samples.
  batch,
  /// Each iteration uses one mini-batch, and takes a decreasing fraction of its EM step.
  stepwise,
};

struct MixtureOptions {
  /// Required by `fit`: from 1 to 65,536, with at least dimensions + 1 samples per component.
  Index component_count = 0;
  EmAlgorithm algorithm = EmAlgorithm::automatic;
  /// The approximate sample count of a mini-batch, over all ranks.
  Index batch_size = 50'000;
  /// Stepwise EM always takes this many iterations, since its step sizes depend on the number.
  int max_iterations = 200;
  /// Batch EM stops when an iteration changes the log-loss by at most this, in nats per sample and
  /// dimension.
  double tolerance = 1e-6;
  /// The number of runs. A run is abandoned once it cannot catch up with an earlier one, and more
  /// runs never give a lower likelihood.
  int start_count = 3;
  /// This multiple of each channel's squared median absolute deviation is added to the diagonal of
  /// an elliptical component's scatter matrix, which bounds the density on repeated samples.
  double regularization = 1e-12;
  /// The number of scales of each GaussianScaleMixture component, from 1 to 64.
  Index scale_count = 8;
  std::int64_t seed = 0;
  /// 0 means one per core.
  int threads = 0;
  /// Called after each iteration but the trial ones; returning false cancels the fit.
  Callback callback = {};
  /// Each block of this many consecutive samples of a rank comes from one component. From 1 to
  /// batch_size.
  Index block_size = 1;
};

/// `value` is the log-loss in nats per sample of the last iteration's samples, before its update.
/// `evaluations` also counts the iterations of the discarded runs.
struct MixtureReport : Report {
  /// `batch` or `stepwise`.
  EmAlgorithm algorithm = EmAlgorithm::batch;
  /// How often a collapsed or empty component was replaced by splitting the heaviest one.
  Index replacement_count = 0;
};

namespace detail {

/// Validates the options, once, on all ranks.
template <SampleData X>
ExecutionContext make_execution_context(const char* function_name, const X& x,
                                        const MixtureOptions& options) {
  const auto validate = [&] {
    const auto check = [&](bool condition, const char* name, auto value, const char* constraint) {
      check_argument(condition, function_name, ": ", name, " = ", value, " must be ", constraint);
    };
    check(options.component_count >= 1 && options.component_count <= 65'536, "component_count",
          options.component_count, "in [1, 65536]");
    check(options.batch_size >= 1000, "batch_size", options.batch_size, "at least 1000");
    check(options.block_size >= 1 && options.block_size <= options.batch_size, "block_size",
          options.block_size, "from 1 to batch_size");
    check(options.max_iterations >= 1, "max_iterations", options.max_iterations, "positive");
    check(options.tolerance >= 0, "tolerance", options.tolerance, "nonnegative");
    check(options.start_count >= 1, "start_count", options.start_count, "positive");
    check(options.regularization >= 1e-20 && options.regularization <= 1, "regularization",
          options.regularization, "in [1e-20, 1]");
    check(options.scale_count >= 1 && options.scale_count <= ScaleMixtureProfile::max_scale_count,
          "scale_count", options.scale_count, "in [1, 64]");
  };
  return make_execution_context(function_name, x, options.threads,
                                {{"component_count", static_cast<double>(options.component_count)},
                                 {"algorithm", static_cast<double>(options.algorithm)},
                                 {"batch_size", static_cast<double>(options.batch_size)},
                                 {"block_size", static_cast<double>(options.block_size)},
                                 {"max_iterations", static_cast<double>(options.max_iterations)},
                                 {"tolerance", options.tolerance},
                                 {"start_count", static_cast<double>(options.start_count)},
                                 {"regularization", options.regularization},
                                 {"scale_count", static_cast<double>(options.scale_count)},
                                 {"seed", static_cast<double>(options.seed)}},
                                validate);
}

} // namespace detail
} // namespace nisica
