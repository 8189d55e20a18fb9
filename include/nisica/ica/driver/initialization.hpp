// The unmixing matrix at which a fit starts.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/options.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/linalg/unitary.hpp>

namespace nisica::detail {

template <ParameterScalar S>
NISICA_COLD bool is_invertible(const Matrix<S>& w) {
  return w.rows() == w.cols() && are_all_finite(w) &&
         decompose_hermitian(compute_gram(w)).get_reciprocal_condition() > 1e-14;
}

/// `options.start` as a member of the group that acts on the white data, or else a random unitary
/// matrix.
template <ParameterScalar S>
NISICA_COLD Matrix<S> make_initial_unmixing(const WhitenedData<S>& data, const IcaOptions& options,
                                            bool is_unitary) {
  const Index n = data.get_component_count();
  Random random(options.seed);
  if (options.start.is_empty()) return random_unitary<S>(n, random);

  const Whitener<S>& whitener = data.get_whitener();
  const Matrix<Complex>& start = options.start.unmixing;
  check_argument(start.rows() == n && start.cols() == whitener.coloring.rows(),
                 "ica: IcaOptions::start is ", start.rows(), " x ", start.cols(), ", and must be ",
                 n, " x ", whitener.coloring.rows(), " (components x channels)");
  const Matrix<S> w =
      whitener.convert_to_white_space(make_matrix<S>(n, start.cols(), [&](Index i, Index j) {
        const Complex entry = start.data()[i + j * n];
        if constexpr (ComplexScalar<S>) {
          return entry;
        } else {
          check_argument(entry.imag() == 0, "ica: IcaOptions::start must be real for real data");
          return entry.real();
        }
      }));
  check_argument(is_invertible(w), "ica: IcaOptions::start must not be singular");
  return is_unitary ? nearest_unitary(w) : w;
}

} // namespace nisica::detail
