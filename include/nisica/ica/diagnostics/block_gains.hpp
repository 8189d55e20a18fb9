// Estimates the gains between sources and outputs in each block of time, by one Newton step from
// the fit. Their variance gives the sampling error, and their slow variation a drift of the
// mixture.
#pragma once

#include <nisica/ica/diagnostics/output_blocks.hpp>
#include <nisica/ica/objective/ica_objective.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace nisica::detail {

/// For matrices of consecutive blocks, the products of each with a moving average of those
/// before it.
template <ParameterScalar S>
class BlockSeries {
public:
  /// For each row.
  Vector<double> neighbor_products;

  explicit BlockSeries(Index n)
      : neighbor_products(make_constant_vector(n, 0)), previous_(make_zero_matrix<S>(n, n)) {}

  /// Ignores the diagonal.
  [[gnu::noinline]] void add_block(Matrix<S> block) {
    double product = 0;
    double squared_norm = 0;
    for (Index j = 0; j < block.cols(); ++j) {
      S* const entries = get_column(block, j).data();
      entries[j] = 0;
      for (Index i = 0; i < block.rows(); ++i) {
        const double square = Eigen::numext::abs2(entries[i]);
        // Keeps a pair that the contrast does not determine from masking the others.
        if (!(square <= 1)) entries[i] = std::isfinite(square) ? entries[i] / std::sqrt(square) : 0;
        const double term =
            std::real(entries[i] * Eigen::numext::conj(get_column(previous_, j)[i]));
        neighbor_products.data()[i] += term;
        product += term;
        squared_norm += std::fmin(square, 1.0);
      }
    }
    if (const double scale = squared_norm * compute_inner_product(previous_, previous_);
        scale > 0) {
      cosine_sum_ += product / std::sqrt(scale);
      squared_cosine_sum_ += product * product / scale;
    }
    weight_ = std::max(1 / (1 / weight_ + 1), 1.0 / averaged_count);
    previous_ = add_scaled(scale_matrix(std::move(previous_), 1 - weight_), weight_, block);
  }

  /// Over the angles between neighbors.
  double get_cosine_sum() const { return cosine_sum_; }

  /// Self-normalized, so for independent blocks of any distribution it is about standard Gaussian.
  double compute_z_score() const { return cosine_sum_ / std::sqrt(squared_cosine_sum_); }

private:
  /// More blocks have less noise, and fewer follow a faster drift.
  static constexpr int averaged_count = 4;

  Matrix<S> previous_;
  double weight_ = infinity;
  double cosine_sum_ = 0;
  double squared_cosine_sum_ = 0;
};

/// Whether neighbors in `series`, which is of the blocks of `y`, are significantly similar.
template <ParameterScalar S>
NISICA_COLD bool is_drifting(const BlockSeries<S>& series, const Matrix<S>& y, Index length) {
  constexpr double significance = 3; // chance exceeds it in one fit of a thousand
  if (!(series.compute_z_score() > significance)) return false;
  // Sources that are slower than a block make neighbors similar too, even if shifted in time.
  const Index block_count = y.cols() / length;
  BlockSeries<S> shifted(y.rows());
  for (Index block = 0; block < block_count; ++block) {
    const Matrix<S> later = copy_block(y, (block + block_count / 3) % block_count, length);
    shifted.add_block(
        scale_matrix(multiply_matrices(copy_block(y, block, length), compute_adjoint(later)),
                     1 / static_cast<double>(length)));
  }
  return 2 * shifted.get_cosine_sum() < series.get_cosine_sum();
}

/// For each block of the outputs `y`, the means of (y, 1) (ψ, y)ᴴ, side by side. `loss` applies to
/// the outputs times `deviations`, and ψ is without its sign.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> compute_block_moments(const AnyLoss<S>& loss,
                                                  const Vector<double>& deviations,
                                                  const Matrix<S>& y, Index length) {
  using Single = SinglePrecision<S>;
  const Index n = y.rows();
  Matrix<S> moments(n + 1, 2 * n * (y.cols() / length));
  OuterProduct<Single> product(2 * n, n + 1);
  // Its rows are ψ, y and 1.
  TileBuffer<Single> buffer(2 * n + 1);
  const auto get_rows = [&](Index first, Index count, Index sample_count) {
    return Tile<Single>(buffer.get_tile(0).get_line(reals_per_scalar<S> * first), count,
                        sample_count);
  };
  for (Index part = 0; part < reals_per_scalar<S>; ++part)
    std::fill_n(get_rows(2 * n, 1, 0).get_line(part), tile_width, part == 0 ? 1.0F : 0.0F);
  RowSums discarded_sums(n);
  const Vector<S> zero = make_constant_vector<S>(n, 0);
  for (Index block = 0; block < y.cols() / length; ++block) {
    const Matrix<S> samples = copy_block(y, block, length);
    visit_tiles(AnySource(samples).get_tiles(zero, deviations), [&](Tile<S> tile) {
      const Index count = tile.samples();
      copy_tile(tile, get_rows(0, n, count));
      copy_tile(tile, get_rows(n, n, count));
      loss.evaluate(get_rows(0, n, count), discarded_sums, /*is_score_only*/ true);
      product.pack_operand(get_rows(n, n + 1, count));
      product.accumulate(get_rows(0, 2 * n, count));
    });
    product.extract_sum(get_column(moments, 2 * n * block).data());
  }
  return scale_matrix(std::move(moments), 1 / static_cast<double>(length));
}

/// For each output, the power of the other sources in it.
struct GainErrors {
  Vector<double> sampling_power;
  /// Zero unless it is significant.
  Vector<double> drift_power;
  /// The blocks suggest a drift, or differ much in an output's power, as those of speech do.
  bool is_inconclusive = false;
};

/// `y` holds blocks of the outputs at `evaluation`, scaled to unit variance. Let τ = E ψ′ − E ψ ȳ,
/// and let r be ψ less its regression on 1 and y. With the block means r = E rᵢ ȳⱼ, r′ = E r̄ⱼ yᵢ
/// and c = E yᵢ ȳⱼ, source j's gain in output i is
///
///     unitary:         (r − r′ + τⱼ c) / (τᵢ + τⱼ)
///     general linear:  ((τⱼ + μ) r − μ r′ + μ τⱼ c) / (τᵢ τⱼ + μ τᵢ + μ τⱼ),  μ = E ψ ȳ
///
/// (Tichavský, Koldovský and Oja 2006; Pham and Garat 1997).
template <ParameterScalar S>
[[gnu::noinline]] GainErrors estimate_gain_errors(const IcaObjective<S>& objective,
                                                  const IcaEvaluation<S>& evaluation,
                                                  const Matrix<S>& y) {
  constexpr double mu = reals_per_scalar<S>;
  const Index n = y.rows();
  const Index length = get_block_length(y.cols());
  const Index block_count = y.cols() / length;
  const Vector<double> deviations = compute_square_roots(evaluation.variance);
  const Matrix<S> moments = compute_block_moments(objective.get_contrast(), deviations, y, length);
  Matrix<S> totals = copy_block(moments, 0, 2 * n);
  for (Index block = 1; block < block_count; ++block)
    add_multiple(get_reals(totals), 1, as_reals(get_column(moments, 2 * n * block).data()));

  const double* const tau = evaluation.stability.data();
  const auto degrees_of_freedom = static_cast<double>(block_count - 1);
  const double weight = static_cast<double>(length) / degrees_of_freedom /
                        static_cast<double>(objective.get_data().get_sample_count());
  GainErrors errors{make_constant_vector(n, 0), make_constant_vector(n, 0)};
  // A gain is a rotation plus half a covariance.
  BlockSeries<S> rotations(n);
  BlockSeries<S> covariances(n);
  Vector<double> power_squares = make_constant_vector(n, 0);
  // Column i holds the conjugates of row i of r and of c.
  Matrix<S> r(n, n);
  Matrix<S> c(n, n);
  for (Index block = 0; block < block_count; ++block) {
    for (Index i = 0; i < n; ++i) {
      const S* const score_products = get_column(moments, 2 * n * block + i).data();
      const S* const output_products = score_products + n * (n + 1);
      const S mean_score = totals(n, i) / static_cast<double>(block_count);
      const double slope = std::real(totals(i, i)) / std::real(totals(i, n + i));
      for (Index j = 0; j < n; ++j) {
        const S mean_output = Eigen::numext::conj(get_column(moments, 2 * n * block + n + j)[n]);
        const double scale = 1 / deviations.data()[j];
        get_column(c, i)[j] = scale / deviations.data()[i] * output_products[j];
        get_column(r, i)[j] =
            scale * deviations.data()[i] * objective.get_signs().data()[i] *
            (score_products[j] - slope * output_products[j] - mean_score * mean_output);
      }
    }
    Matrix<S> gains = make_matrix<S>(n, n, [&](Index i, Index j) -> S {
      if (i == j) return 0;
      const S direct = get_column(r, i)[j];
      const S common =
          tau[j] * get_column(c, i)[j] + direct - Eigen::numext::conj(get_column(r, j)[i]);
      return objective.is_unitary()
                 ? common / (tau[i] + tau[j])
                 : (mu * common + tau[j] * direct) / (mu * (tau[i] + tau[j]) + tau[i] * tau[j]);
    });
    add_multiple(get_reals(errors.sampling_power), weight, compute_squared_row_norms(gains).data());
    rotations.add_block(add_scaled(std::move(gains), -0.5, transpose_matrix(c)));
    covariances.add_block(c);
    const Vector<double> powers = get_real_diagonal(c);
    add_multiple(get_reals(power_squares), 1, multiply_entries(powers, powers).data());
  }
  constexpr double max_power_variance = 0.25; // it is 0.03 for independent Laplace samples
  for (Index i = 0; i < n; ++i) {
    const double total = std::real(totals(i, n + i)) / evaluation.variance(i);
    if (static_cast<double>(block_count) * power_squares(i) >
        (1 + max_power_variance) * total * total)
      errors.is_inconclusive = true;
  }
  // The covariances count twice, for the rotation that a Newton step misses in a large drift.
  for (const auto& [series, factor] : {std::pair{&rotations, 1.0}, {&covariances, 0.5}}) {
    constexpr double min_z_score = 2; // chance exceeds it in one test of 40
    if (series->compute_z_score() > min_z_score) errors.is_inconclusive = true;
    if (is_drifting(*series, y, length))
      add_multiple(get_reals(errors.drift_power), factor / degrees_of_freedom,
                   series->neighbor_products.data());
  }
  return errors;
}

} // namespace nisica::detail
