// Assertions and comparisons shared by all test modules.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>

#include <doctest/doctest.h>

#include <Eigen/LU>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <limits>

/// Passes if `expression` throws InvalidInput with a message that contains `text`.
#define CHECK_THROWS_INVALID_INPUT(expression, text)                                               \
  CHECK_THROWS_WITH_AS((void)(expression), doctest::Contains(text), nisica::InvalidInput)

namespace support {

/// Returns max |actual - expected| over all entries, computed in double precision. The result is
/// infinite if the shapes differ, and NaN if any entry is NaN.
template <class Actual, class Expected>
double compute_max_abs_difference(const Actual& actual, const Expected& expected) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) {
    return std::numeric_limits<double>::infinity();
  }
  using Scalar = nisica::DoublePrecision<typename Actual::Scalar>;
  const nisica::Matrix<Scalar> actual_values = actual.matrix().template cast<Scalar>();
  const nisica::Matrix<Scalar> expected_values = expected.matrix().template cast<Scalar>();
  return (actual_values - expected_values).cwiseAbs().template maxCoeff<Eigen::PropagateNaN>();
}

/// Sets `max_error` to the maximum of itself and `error`. Unlike std::max, it propagates NaN.
inline void update_max_error(double& max_error, double error) {
  if (std::isnan(error) || error > max_error) max_error = error;
}

/// Returns the directory of real data sets that NISICA_DATA names, or an empty path if it is unset.
inline std::filesystem::path get_data_directory() {
  const char* directory = std::getenv("NISICA_DATA");
  return directory == nullptr ? "" : directory;
}

/// Decorates a test case that reads real data: `TEST_CASE("..." * support::require_real_data())`.
inline doctest::test_suite require_real_data() { return {"real data"}; }

} // namespace support
