// The smooth negentropy as a contrast of its own.
#pragma once

#include <nisica/ica/contrast/negentropy_loss.hpp>

#include <vector>

namespace nisica {

/// Minus the approximate negentropy of each component, real or complex; see docs/mathematics.md. It
/// separates skewed, sub-Gaussian and super-Gaussian sources with no sign to choose. It is
/// quadratic in means over the samples, so a fit minimizes its tangent, and renews that as the
/// outputs move. It needs a unitary solver.
class Negentropy {
public:
  static constexpr bool has_slope = true;

  void prepare(Index rows) {
    real_ = detail::NegentropyLoss<double>(rows);
    complex_ = detail::NegentropyLoss<Complex>(rows);
  }

  /// Each component's approximate negentropy in nats, as of the last update.
  Vector<double> get_negentropies() const {
    return is_complex_ ? complex_.get_negentropies() : real_.get_negentropies();
  }

  template <Wanted requested, DataScalar T>
  void evaluate(Tile<T> y, RowSums& sums) const {
    get_loss<T>().template evaluate<requested>(y, sums);
  }

  /// The sums for real data, and then those for complex data. Only one kind is gathered.
  static Index statistics() { return real_count + complex_count; }

  template <DataScalar T>
  void gather(Tile<T> y, Matrix<double>& sums) const {
    for (Index row = 0; row < y.rows(); ++row) {
      const auto terms = detail::evaluate_negentropy_row(y, row, get_loss<T>().tangents[row]).terms;
      detail::add_multiple(detail::get_column(sums, row).subspan(ComplexScalar<T> ? real_count : 0,
                                                                 get_loss<T>().statistic_count),
                           1, detail::as_reals(terms.data()));
    }
  }

  bool update(const Matrix<double>& means, Index /*sample_count*/) {
    is_complex_ = means(0, 0) == 0; // the mean of the constant term is otherwise 1
    if (is_complex_) {
      complex_.update(detail::copy_rows(means, real_count, real_count + complex_count));
    } else {
      real_.update(means);
    }
    return true;
  }

  /// Output i becomes `phases(i)` times the previous output `order[i]`.
  template <ParameterScalar S>
  void reorder(const std::vector<Index>& order, const Vector<S>& phases) {
    detail::NegentropyLoss<S> loss = get_loss<S>();
    for (Index i = 0; i < phases.size(); ++i)
      loss.tangents[i] = get_loss<S>().tangents[order[i]].rotate_variable(phases(i));
    if constexpr (ComplexScalar<S>) {
      complex_ = loss;
    } else {
      real_ = loss;
    }
  }

private:
  static constexpr Index real_count = detail::NegentropyLoss<double>::statistic_count;
  static constexpr Index complex_count = detail::NegentropyLoss<Complex>::statistic_count;

  template <DataScalar T>
  const detail::NegentropyLoss<DoublePrecision<T>>& get_loss() const {
    if constexpr (ComplexScalar<T>) {
      return complex_;
    } else {
      return real_;
    }
  }

  detail::NegentropyLoss<double> real_{0};
  detail::NegentropyLoss<Complex> complex_{0};
  bool is_complex_ = false;
};

} // namespace nisica
