// The options of nisica::ica, and their validation.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/context.hpp>
#include <nisica/optimize/minimize.hpp>
#include <nisica/transform/linear.hpp>
#include <nisica/transform/whitening.hpp>

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace nisica {
namespace detail {

/// The type of IcaOptions::start: a model, or an unmixing matrix (components x channels).
struct WarmStart {
  /// Empty for a random start.
  Matrix<Complex> unmixing;

  WarmStart() = default;

  template <MatrixExpression X>
  WarmStart(const X& matrix) : unmixing(matrix.matrix().template cast<Complex>()) {}

  template <ParameterScalar S>
  WarmStart(const LinearMap<S>& model) : WarmStart(model.unmixing()) {}

  bool is_empty() const { return unmixing.size() == 0; }

  /// A hash of the entries, small enough for a double to hold exactly.
  double compute_checksum() const {
    const std::string_view bytes(reinterpret_cast<const char*>(unmixing.data()),
                                 sizeof(Complex) * static_cast<std::size_t>(unmixing.size()));
    return static_cast<double>(std::hash<std::string_view>{}(bytes) >> 12);
  }
};

} // namespace detail

struct IcaOptions {
  /// The number of sources, within the largest principal components. 0 means the row count of
  /// `start`, or else the data's rank.
  Index components = 0;
  /// For the max-norm of the projected gradient. 0 means 1e-6 for double data and 1e-5 for float.
  double tolerance = 0;
  int max_iterations = 10000;
  std::int64_t seed = 0;
  /// 0 means one per core. The result does not depend on it.
  int threads = 0;
  /// An earlier model, or an unmixing matrix for the data as given. By default the start is random.
  detail::WarmStart start = {};
  /// Empty, or one flag per sample: true excludes the sample, which may then hold NaN.
  std::vector<bool> skip = {};
  /// Called before each step; return false to stop.
  Callback callback = {};
  /// The data is already white. This is checked, and the model is then a rotation.
  bool white = false;
  /// The data's relative precision, as in WhiteningOptions.
  double epsilon = 0;
  /// Keeps the order of the components of `start`, and their signs or phases.
  bool keep_order = false;
  /// Excludes samples that dominate a direction of the data without belonging to one source.
  bool exclude_outliers = true;
  /// In place of `components`, these three bound the count, as in WhiteningOptions.
  double variance_fraction = 1;
  Index max_components = 0;
  ComponentEstimator component_estimator = ComponentEstimator::none;
  /// Empty, or one weight per sample, as in WhiteningOptions.
  Vector<double> weights = {};
};

namespace detail {

[[gnu::noinline]] inline void validate_options(const IcaOptions& options,
                                               Index local_sample_count) {
  validate_options("ica", MinimizeOptions{options.tolerance, options.max_iterations});
  validate_options("ica", WhiteningOptions{options.components, options.threads, options.epsilon});
  ComponentCountRule(options).validate("ica", options.components > 0 || !options.start.is_empty() ||
                                                  options.white);
  check_argument(options.skip.empty() || std::ssize(options.skip) == local_sample_count,
                 "ica: IcaOptions::skip.size() = ", options.skip.size(),
                 " must be 0 or the sample count, ", local_sample_count);
  check_argument(are_all_finite(options.start.unmixing), "ica: IcaOptions::start must be finite");
}

/// Validates the options, once, on all ranks.
template <SampleData X>
ExecutionContext make_execution_context(const X& x, const IcaOptions& options) {
  return make_execution_context(
      "ica", x, options.threads,
      {{"IcaOptions::components", static_cast<double>(options.components)},
       {"IcaOptions::tolerance", options.tolerance},
       {"IcaOptions::max_iterations", static_cast<double>(options.max_iterations)},
       {"IcaOptions::seed", static_cast<double>(options.seed)},
       {"the low word of IcaOptions::seed", static_cast<double>(options.seed % (1LL << 32))},
       {"the checksum of IcaOptions::start", options.start.compute_checksum()},
       {"IcaOptions::white", static_cast<double>(options.white)},
       {"IcaOptions::epsilon", options.epsilon},
       {"IcaOptions::variance_fraction", options.variance_fraction},
       {"IcaOptions::max_components", static_cast<double>(options.max_components)},
       {"IcaOptions::component_estimator", static_cast<double>(options.component_estimator)},
       {"IcaOptions::exclude_outliers", static_cast<double>(options.exclude_outliers)},
       {"IcaOptions::keep_order", static_cast<double>(options.keep_order)}},
      [&] { validate_options(options, x.cols()); });
}

} // namespace detail
} // namespace nisica
