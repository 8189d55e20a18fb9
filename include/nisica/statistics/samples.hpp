// The samples of one variable, and their validation.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/entries.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>

namespace nisica {

/// A read-only column vector of the samples of one variable: an Eigen::Ref that checks the shape of
/// its argument in every build mode. It refers to contiguous storage, and copies anything else.
template <ParameterScalar V = double>
class Samples : public Eigen::Ref<const Vector<V>> {
public:
  /// `x` is any dense Eigen expression of shape N x 1 or 1 x N; other shapes throw InvalidInput.
  template <class Derived>
    requires std::same_as<typename Derived::Scalar, V>
  Samples(const Eigen::DenseBase<Derived>& x) : Eigen::Ref<const Vector<V>>(to_vector(x)) {}

private:
  template <class Derived>
  static decltype(auto) to_vector(const Eigen::DenseBase<Derived>& x) {
    if constexpr (Derived::IsVectorAtCompileTime) {
      return x;
    } else {
      detail::check_argument(x.rows() <= 1 || x.cols() <= 1, "Samples: the argument is ", x.rows(),
                             " x ", x.cols(), ", and must be one row or one column; pass ",
                             "x.row(i), or x.reshaped() to pool all the values");
      return x.reshaped();
    }
  }
};

namespace detail {

/// Throws InvalidInput if `samples` is empty or has a non-finite value.
template <ParameterScalar V>
void check_finite_samples(const char* function_name, const Samples<V>& samples) {
  check_argument(samples.size() > 0, function_name, ": samples must not be empty");
  if (are_all_finite(samples)) return;
  const auto* const invalid =
      std::find_if_not(samples.data(), samples.data() + samples.size(), is_finite<V>);
  throw_invalid_input(function_name, ": sample ", invalid - samples.data(),
                      " (zero-based) = ", *invalid, " must be finite");
}

/// Throws InvalidInput unless a density can be fitted to `samples`: they must be finite, not all
/// equal, and within range. Returns the maximum magnitude of their real and imaginary parts.
template <ParameterScalar V>
double check_fit_samples(const char* function_name, const Samples<V>& samples) {
  check_finite_samples<V>(function_name, samples);
  check_argument(std::any_of(samples.data(), samples.data() + samples.size(),
                             [&](V y) { return y != samples(0); }),
                 function_name, ": every sample equals ", samples(0),
                 ", and the samples must not be constant");
  const double max_magnitude = measure_magnitudes(get_reals(samples)).maximum;
  check_argument(max_magnitude > 1e-280 && max_magnitude < 1e280, function_name,
                 ": max |sample| = ", max_magnitude,
                 " must be between 1e-280 and 1e280; rescale the samples");
  return max_magnitude;
}

inline void check_weight_count(const char* function_name, std::size_t weight_count,
                               std::size_t sample_count) {
  check_argument(weight_count == 0 || weight_count == sample_count, function_name,
                 ": weights.size() = ", weight_count, " must be 0 or the sample count, ",
                 sample_count);
}

/// Throws InvalidInput at the first negative sample.
inline void check_nonnegative_samples(const char* function_name, const Samples<>& samples) {
  if (samples.minCoeff() >= 0) return;
  const auto* const invalid =
      std::find_if(samples.data(), samples.data() + samples.size(), [](double r) { return r < 0; });
  throw_invalid_input(function_name, ": sample ", invalid - samples.data(),
                      " (zero-based) = ", *invalid,
                      " must be nonnegative, to lie in the model's support");
}

/// Returns √(mean y²). Scaling by `max_magnitude` = max |y| prevents overflow and underflow.
inline double compute_root_mean_square(const Samples<>& samples, double max_magnitude) {
  return max_magnitude * std::sqrt(sum_scaled_squares(get_reals(samples), 1 / max_magnitude) /
                                   static_cast<double>(samples.size()));
}

} // namespace detail
} // namespace nisica
