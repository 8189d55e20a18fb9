// A property test: random combinations of source distribution, outliers, storage, units and rank.
#include "sweep.hpp"

#include <support/bach_jordan.hpp>

using namespace nisica;

namespace {

/// Sources of similar strength, each from its own distribution.
Matrix<double> draw_varied_sources(Index n, Index sample_count, Random& random) {
  const auto from_bach_jordan = [](char name) {
    return [name](Random& r) { return support::draw_bach_jordan_variate(name, r); };
  };
  const std::vector<sweep::Sampler<double>> samplers{
      sweep::draw_laplace,        support::draw_poisson,
      sweep::draw_cauchy,         sweep::make_bernoulli(0.5),
      sweep::make_bernoulli(0.2), sweep::make_bernoulli(0.01),
      from_bach_jordan('a'),      from_bach_jordan('c'),
      from_bach_jordan('e'),      from_bach_jordan('j'),
      from_bach_jordan('m'),      [](Random& r) { return std::abs(r.normal()); }};
  Matrix<double> sources(n, sample_count);
  for (Index i = 0; i < n; ++i) {
    Matrix<double> row =
        sweep::draw_matrix(1, sample_count, samplers[random.below(std::ssize(samplers))], random);
    row.array() -= row.mean();
    // The cap keeps the bulk of a Cauchy source as strong as the other sources.
    sources.row(i) = row / std::min(row.norm() / std::sqrt(sample_count), 3.0);
  }
  return sources;
}

void add_outliers(Matrix<double>& x, Index kind, Random& random) {
  const double magnitude = 1e3 * std::pow(1e3, random.uniform());
  const Index first = random.below(x.cols() - 100);
  const Index channel = random.below(x.rows());
  if (kind == 1) x(channel, first) += magnitude;
  if (kind == 2) x.row(channel).segment(first, 30) += magnitude * random.gaussian(1, 30);
  if (kind == 3) x.middleCols(first, 20) += magnitude * random.gaussian(x.rows(), 20);
  if (kind == 4) x.middleCols(first, 100).setConstant(-9999);
}

/// Whether a source is constant in over 95% of the samples.
bool has_floorless_source(const Matrix<double>& sources) {
  for (const auto source : sources.rowwise()) {
    if (20 * (source.array() > source.minCoeff()).count() < source.size()) return true;
  }
  return false;
}

/// Whether the `artifacts` of the retained samples reach a dimension that the columns of `mixing`
/// leave free. They are then a component of their own.
bool adds_dimension(Matrix<double> artifacts, Matrix<double> mixing,
                    const std::vector<Index>& left_out) {
  for (const Index sample : left_out) artifacts.col(sample).setZero();
  for (Index j = 0; j < mixing.cols(); ++j) { // Gram-Schmidt
    const Vector<double> axis = mixing.col(j).normalized();
    for (Matrix<double>* matrix : {&mixing, &artifacts}) {
      for (auto column : matrix->colwise()) column -= axis.dot(column) * axis;
    }
  }
  return artifacts.norm() > 1;
}

} // namespace

// An artifact and a source that is constant between its events differ only in magnitude, so draws
// with both are ambiguous. They are counted separately, and 95% of them must be right.
TEST_CASE("no fit of at least 500 unambiguous hard inputs is wrong") {
  constexpr int draw_count = 750;
  int ambiguous_count = 0;
  int ambiguous_error_count = 0;
  sweep::for_each_seed(
      "",
      [&](Random& random) {
        const Index n = 3 + random.below(6);
        const Index sample_count = 4000 + random.below(4000);
        const Index rank_kind = random.below(4);
        const Index outlier_kind = random.below(5);
        const Index storage_kind = random.below(4);
        const Index unit_kind = random.below(3);
        INFO("n = ", n, ", rank ", rank_kind, ", outliers ", outlier_kind, ", storage ",
             storage_kind, ", units ", unit_kind);

        // Full rank, or one more channel: constant, a duplicate, or from an average reference.
        Matrix<double> mixing = Matrix<double>::Zero(rank_kind == 0 ? n : n + 1, n);
        mixing.topRows(n) =
            support::draw_mixing_matrix<double>(n, 2 + 8 * random.uniform(), random, 3);
        if (rank_kind == 2) mixing.row(n) = mixing.row(0);
        if (rank_kind == 3) mixing.rowwise() -= mixing.colwise().mean().eval();
        support::LinearMixture<double> mixture(draw_varied_sources(n, sample_count, random),
                                               mixing);
        Matrix<double> x = mixture.x;
        add_outliers(x, outlier_kind, random);
        const Matrix<double> artifacts = x - mixture.x;

        if (storage_kind == 1) x = x.cast<float>().eval().cast<double>();
        if (storage_kind == 2) x = (1e4 * x).array().round() / 1e4;
        Vector<double> units = Vector<double>::Constant(x.rows(), unit_kind == 0 ? 1 : 1e-6);
        if (unit_kind == 2) units.head(n / 2) *= 1e-7;
        x = units.asDiagonal() * x;
        mixture.mixing = units.asDiagonal() * mixing;

        const IcaFit<double> fit = storage_kind == 3 ? ica(Matrix<float>(x.cast<float>())) : ica(x);
        const bool is_separated =
            sweep::compute_min_correlation(fit.model.unmixing(), mixture) > 0.95;
        const Index rank = n + (adds_dimension(artifacts, mixing, fit.report.left_out) ? 1 : 0);
        const bool has_true_rank = fit.model.outputs() == rank;
        if (outlier_kind > 0 && has_floorless_source(mixture.sources)) {
          ++ambiguous_count;
          ambiguous_error_count +=
              is_separated && (has_true_rank || fit.report.rank_is_uncertain) ? 0 : 1;
          return;
        }
        CHECK(fit.report.converged());
        CHECK(is_separated);
        CHECK(has_true_rank);
      },
      draw_count);
  CHECK(draw_count - ambiguous_count >= 500);
  CHECK(20 * ambiguous_error_count <= ambiguous_count);
}
