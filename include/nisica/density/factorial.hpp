// Independent rows: the density that ICA assumes.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/source.hpp>
#include <nisica/density/columns.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/fit.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/simd/formula.hpp>

#include <cstdint>
#include <utility>
#include <vector>

namespace nisica {

/// A real marginal model with a score, which is fitted from sums.
template <class M>
concept IcaMarginal = ScoredMarginal<M> && MarginalEstimator<detail::EstimatorOf<M>, M>;

/// A Factorial under a LinearMap, with a fit; ica/density.hpp defines it.
template <IcaMarginal M>
class IcaDensity;

/// p(y) = ∏ pᵢ(yᵢ), real or complex.
template <MarginalModel M>
class Factorial {
public:
  using Scalar = ValueOf<M>;

  /// `marginals` has one model per row. Throws InvalidInput if it is empty.
  explicit Factorial(std::vector<M> marginals) : marginals_(std::move(marginals)) {
    detail::check_argument(!marginals_.empty(), "Factorial: marginals must not be empty");
  }

  /// Fits one M to each row of `x` (n x N). Throws as fit_marginals does.
  template <DataOf<M> X>
  static Factorial fit(const X& x, const FitOptions& options = {}) {
    return Factorial(fit_marginals<M>(x, options));
  }

  /// The same with one weight per sample of this rank.
  template <DataOf<M> X>
  static Factorial fit(const X& x, const Samples<>& weights, const FitOptions& options = {}) {
    return Factorial(fit_marginals<M>(x, weights, options));
  }

  const std::vector<M>& marginals() const& { return marginals_; }
  std::vector<M> marginals() const&& { return marginals_; }
  Index dimensions() const { return std::ssize(marginals_); }

  /// Returns log p of each column of `x` (dimensions() x N), in nats. Throws InvalidInput for
  /// another row count or a non-finite value.
  template <DataOf<M> X>
  Vector<double> log_density(const X& x, ThreadCount threads = {}) const {
    detail::check_row_count("Factorial::log_density", dimensions(), x.rows(), x.cols());
    const auto evaluate_batch = [&]<class Target>(Tile<Scalar, Target> tile, Index sample_index) {
      Batch<double, Target> sum = 0;
      for (Index row = 0; const M& model : marginals_) {
        const auto y = tile.load(row++, sample_index);
        // The last term is NaN for a non-finite y, even if the model's log-density is finite.
        sum += NISICA_APPLY_TO_BATCH(model, log_density, y) + norm(Batch<double, Target>(0) * y);
      }
      return sum;
    };
    return detail::map_columns({"Factorial::log_density", threads.value()}, detail::AnySource(x),
                               evaluate_batch);
  }

  double entropy() const
    requires MarginalWithEntropy<M>
  {
    double sum = 0;
    for (const M& model : marginals_) sum += model.entropy();
    return sum;
  }

  /// Returns dimensions() x `count` samples, determined by `seed`. Throws InvalidInput if count <
  /// 0.
  Matrix<Scalar> sample(Index count, std::int64_t seed = 0, ThreadCount threads = {}) const
    requires SampleableMarginal<M>
  {
    const auto draw_column = [&](auto column, Random& random) {
      for (Index row = 0; const M& model : marginals_) column(row++) = model.sample(random);
    };
    return detail::draw_columns<Scalar>({"Factorial::sample", threads.value()}, dimensions(), count,
                                        seed, draw_column);
  }

  Index parameter_count() const
    requires detail::MarginalTraits<M>::has_parameter_count
  {
    Index sum = 0;
    for (const M& model : marginals_) sum += model.parameter_count();
    return sum;
  }

private:
  std::vector<M> marginals_;
};

} // namespace nisica
