// Estimates how well each source is separated, from the asymptotic variance of the estimator.
#pragma once

#include <nisica/ica/objective/ica_objective.hpp>
#include <nisica/kernel/tile.hpp>

#include <cmath>
#include <utility>

namespace nisica::detail {

/// Per row: y, ψ, |y|², |ψ|² and Re ψ ȳ.
template <ParameterScalar S>
struct ScoreSums {
  Vector<S> output;
  Vector<S> score;
  Vector<double> output_power;
  Vector<double> score_power;
  Vector<double> cross_power;

  [[gnu::noinline]] explicit ScoreSums(Index n)
      : output(make_constant_vector<S>(n, 0)), score(output),
        output_power(make_constant_vector(n, 0)), score_power(output_power),
        cross_power(output_power) {}

  void list_fields(FieldList& fields) {
    fields.add(output, score, output_power, score_power, cross_power);
  }

  /// For means: the variance of ψ that its regression on y leaves.
  double compute_residual_variance(Index i) const {
    const double covariance = cross_power(i) - std::real(score(i) * Eigen::numext::conj(output(i)));
    return std::max(0.0, score_power(i) - std::norm(score(i)) -
                             covariance * covariance / (output_power(i) - std::norm(output(i))));
  }
};

template <DataScalar T>
class ScoreAccumulator {
  using S = DoublePrecision<T>;

public:
  ScoreAccumulator(const AnyLoss<S>& loss, Index n)
      : loss_(loss), scores_(n), discarded_sums_(n), sums_(n) {}

  void add_tile(Tile<T> y, Index /*first*/) {
    const Tile<T> scores = scores_.get_tile(y.samples());
    copy_tile(y, scores);
    loss_.evaluate(scores, discarded_sums_, /*is_score_only*/ true);
    dispatch_tiles([this](auto outputs, auto psi) { this->add_products(outputs, psi); }, y, scores);
  }

  ScoreSums<S> extract_sum() { return std::exchange(sums_, ScoreSums<S>(sums_.output.size())); }

private:
  template <class Target>
  NISICA_INLINE void add_products(Tile<T, Target> y, Tile<T, Target> scores) {
    for (Index row = 0; row < y.rows(); ++row) {
      BatchOf<T, Target> output = S{};
      BatchOf<T, Target> score = S{};
      Batch<RealOf<T>, Target> output_power = 0;
      Batch<RealOf<T>, Target> score_power = 0;
      Batch<RealOf<T>, Target> sum_power = 0;
      for (Index index = 0; index < y.samples(); index += y.step) {
        const BatchOf<T, Target> value = y.weight(index) * y.load(row, index);
        const BatchOf<T, Target> psi = y.weight(index) * scores.load(row, index);
        output += value;
        score += psi;
        output_power += norm(value);
        score_power += norm(psi);
        sum_power += norm(value + psi);
      }
      sums_.output.data()[row] += output.sum();
      sums_.score.data()[row] += score.sum();
      sums_.output_power.data()[row] += output_power.sum();
      sums_.score_power.data()[row] += score_power.sum();
      sums_.cross_power.data()[row] += (sum_power - output_power - score_power).sum() / 2;
    }
  }

  const AnyLoss<S>& loss_;
  TileBuffer<T> scores_;
  RowSums discarded_sums_;
  ScoreSums<S> sums_;
};

/// For each row i of a stationary point `w`, √(Σⱼ Vᵢⱼ / N), at most 1. Vᵢⱼ / N is the variance of
/// source j's gain in output i. With τ the stability and γ the residual variance of the score,
///
///     unitary:         Vᵢⱼ = (γᵢ + γⱼ + τⱼ²) / (τᵢ + τⱼ)²
///     general linear:  Vᵢⱼ = ((τⱼ + μ)² γᵢ + μ² γⱼ + μ² τⱼ²) / (τᵢ τⱼ + μ τᵢ + μ τⱼ)², μ = E ψ ȳ
///
/// (Tichavský, Koldovský and Oja 2006; Pham and Garat 1997).
template <ParameterScalar S>
[[gnu::noinline]] Vector<double> estimate_separation_errors(IcaObjective<S>& objective,
                                                            const Matrix<S>& w) {
  const Index n = w.rows();
  const IcaEvaluation<S> evaluation = objective.evaluate(w);
  const Vector<double>& tau = evaluation.stability;
  const WhitenedData<S>& data = objective.get_data();
  const auto make_accumulator = [&] {
    return ScoreAccumulator<SinglePrecision<S>>(objective.get_contrast(), n);
  };
  const ScoreSums<S> means =
      data.reduce_outputs(w, data.get_passes().select_screening_pass(), 50, make_accumulator)
          .compute_means();
  Vector<double> gamma(n);
  for (Index i = 0; i < n; ++i)
    gamma(i) = means.compute_residual_variance(i) * evaluation.variance(i);

  const auto compute_variance = [&](Index i, Index j) {
    if (objective.is_unitary())
      return (gamma(i) + gamma(j) + tau(j) * tau(j)) / std::pow(tau(i) + tau(j), 2);
    constexpr double mu = reals_per_scalar<S>;
    return (std::pow(tau(j) + mu, 2) * gamma(i) + mu * mu * (gamma(j) + tau(j) * tau(j))) /
           std::pow(tau(i) * tau(j) + mu * (tau(i) + tau(j)), 2);
  };
  Vector<double> errors(n);
  for (Index i = 0; i < n; ++i) {
    double sum = 0;
    for (Index j = 0; j < n; ++j) sum += i == j ? 0 : compute_variance(i, j);
    errors(i) = std::fmin(std::sqrt(sum / static_cast<double>(data.get_sample_count())), 1.0);
  }
  return errors;
}

} // namespace nisica::detail
