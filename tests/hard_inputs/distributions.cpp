// The default fit separates every identifiable distribution, and flags those that are not.
#include "sweep.hpp"

#include <nisica/io/npy.hpp>
#include <nisica/measure/amari.hpp>

#include <support/bach_jordan.hpp>

#include <array>
#include <tuple>
#include <utility>

using namespace nisica;

namespace {

template <class S>
void check_distribution(const std::string& name, Index n, Index sample_count,
                        const sweep::Sampler<S>& draw) {
  sweep::for_each_seed(name, [&](Random& random) {
    const auto mixture = sweep::mix(sweep::draw_matrix<S>(n, sample_count, draw, random), random);
    const IcaFit<S> fit = ica(mixture.x);
    sweep::check_sources(fit, mixture);
    CHECK(fit.report.identifiable());
    CHECK(fit.report.left_out.empty());
  });
}

/// Gaussian noise through the filter y(t) = e(t) + a₁ y(t − 1) + a₂ y(t − 2).
Matrix<double> draw_autoregression(Index n, double a1, double a2, Random& random) {
  Matrix<double> y = random.gaussian(n, 20000);
  for (Index t = 2; t < y.cols(); ++t) y.col(t) += a1 * y.col(t - 1) + a2 * y.col(t - 2);
  return y;
}

} // namespace

TEST_CASE("skewed and discrete real sources are separated") {
  check_distribution<double>("Bernoulli(0.2)", 8, 20000, sweep::make_bernoulli(0.2));
  check_distribution<double>("Poisson(1)", 8, 20000, support::draw_poisson);
  check_distribution<double>("half-normal", 8, 20000,
                             [](Random& random) { return std::abs(random.normal()); });
  check_distribution<double>("Rayleigh", 8, 20000,
                             [](Random& random) { return std::sqrt(-std::log(random.uniform())); });
}

TEST_CASE("complex mixtures of communication signals are separated") {
  check_distribution<Complex>("BPSK", 4, 2000, [](Random& random) { return random.sign(); });
  check_distribution<Complex>("4-PAM", 4, 2000, [](Random& random) {
    return static_cast<double>(2 * random.below(4) - 3);
  });
  check_distribution<Complex>("real uniform", 4, 2000,
                              [](Random& random) { return 2 * random.uniform() - 1; });
  check_distribution<Complex>("8-PSK", 2, 2000, [](Random& random) {
    return std::polar(1.0, std::numbers::pi / 4 * static_cast<double>(random.below(8)));
  });
  sweep::for_each_seed("two tones", [](Random& random) {
    Matrix<Complex> tones(2, 2000);
    for (Index i = 0; i < 2; ++i) {
      const double frequency = 0.1 + random.uniform() + 1.2 * static_cast<double>(i);
      for (Index t = 0; t < tones.cols(); ++t)
        tones(i, t) = std::polar(1.0, frequency * static_cast<double>(t));
    }
    const auto mixture = sweep::mix(tones, random);
    const IcaFit<Complex> fit = ica(mixture.x);
    sweep::check_sources(fit, mixture);
    CHECK(fit.report.identifiable());
  });
}

TEST_CASE("Gaussian processes are not identifiable") {
  const auto check_process = [](const std::string& name, const auto& draw_sources) {
    for (const Index n : {3, 8}) {
      sweep::for_each_seed(
          name + ", n = " + std::to_string(n),
          [&](Random& random) {
            CHECK_FALSE(ica(sweep::mix(draw_sources(n, random), random).x).report.identifiable());
          },
          sweep::seed_count / 2);
    }
  };
  // The last is a resonance at 10 Hz, 4 Hz wide, at a sample rate of 1 kHz.
  for (const auto& filter : {std::tuple{"AR(0.99)", 0.99, 0.0},
                             {"random walk", 1.0, 0.0},
                             {"narrowband", 1.9711, -0.9752}}) {
    check_process(std::get<0>(filter), [&](Index n, Random& random) {
      return draw_autoregression(n, std::get<1>(filter), std::get<2>(filter), random);
    });
  }
  check_process("zero padding", [](Index n, Random& random) {
    Matrix<double> sources = random.gaussian(n, 20000);
    sources.rightCols(2000).setZero();
    return sources;
  });
  check_process("dropouts", [](Index n, Random& random) {
    Matrix<double> sources = random.gaussian(n, 20000);
    for (Index t = 0; t < sources.cols(); t += 10) sources.col(t).setZero();
    return sources;
  });
  check_process("real sources, complex mixing", [](Index n, Random& random) {
    return Matrix<Complex>(random.gaussian(n, 20000).cast<Complex>());
  });
}

TEST_CASE("periodic and bursting sources are identifiable despite their autocorrelation") {
  sweep::for_each_seed("", [](Random& random) {
    Matrix<double> sources = draw_autoregression(4, 0.9, 0, random);
    for (Index i = 0; i < 2; ++i) {
      const double frequency = 0.01 + 0.02 * (random.uniform() + static_cast<double>(i));
      for (Index t = 0; t < sources.cols(); ++t) {
        sources(i, t) = std::sin(frequency * static_cast<double>(t));
        if (t / 2500 != 3 * i) sources(2 + i, t) *= 0.1;
      }
    }
    const auto mixture = sweep::mix(sources, random);
    const IcaFit<double> fit = ica(mixture.x);
    sweep::check_sources(fit, mixture);
    CHECK(fit.report.gaussian_components.empty());
  });
}

TEST_CASE("a fit that stops after one iteration has not converged, and is not called Gaussian") {
  sweep::for_each_seed(
      "",
      [](Random& random) {
        const IcaReport report =
            ica(sweep::mix(sweep::draw_base_sources(random), random).x, {.max_iterations = 1})
                .report;
        CHECK(report.status == Status::iteration_limit);
        CHECK(report.gaussian_components.empty());
      },
      5);
}

TEST_CASE("the default reaches its accuracy on Bach and Jordan's distributions") {
  for (const auto& [n, sample_count, fit_count, max_error] :
       {std::tuple{2, 1000, 360, 2.9}, {4, 1000, 100, 7.2}, {8, 2000, 40, 11.5}}) {
    double mean_error = 0;
    for (int seed = 0; seed < fit_count; ++seed) {
      const auto mixture = support::make_bach_jordan_problem(n, sample_count, seed).mixture;
      mean_error += 100.0 * (n - 1) / fit_count *
                    amari_distance(ica(mixture.x).model.unmixing(), mixture.mixing);
    }
    CHECK(mean_error <= max_error);
  }
}

TEST_CASE("the result holds each learned marginal with its source's order and sign") {
  sweep::for_each_seed(
      "",
      [](Random& random) {
        Matrix<double> sources = sweep::draw_matrix<double>(4, 5000, sweep::draw_laplace, random);
        sources.topRows(2) = sources.topRows(2).cwiseAbs(); // exponential
        const Matrix<double> x = sweep::mix(sources, random).x;
        const IcaFit<double> fit = ica(x);
        const Adaptive contrast = fit.get_contrast<Adaptive>();
        const Matrix<double> y = fit.model.forward(x);
        for (Index i = 0; i < y.rows(); ++i) {
          const bool is_skewed = std::abs(y.row(i).array().cube().mean()) > 1;
          REQUIRE(contrast.marginals[i].has_value() == is_skewed);
          if (!is_skewed) continue;
          double log_loss = 0;
          for (const double value : y.row(i))
            log_loss -= contrast.marginals[i]->log_density(value) / 5000;
          CHECK(std::abs(log_loss - 1) < 0.1); // the entropy of an exponential variable
        }
        CHECK_THROWS_INVALID_INPUT(fit.get_contrast<LogCosh>(), "contrast type");
      },
      5);
}

TEST_CASE("the estimated separation errors match the spread over repeated draws") {
  using support::Distribution;
  const auto check_estimate = [](const std::vector<Distribution>& distributions, auto scalar,
                                 const auto& fit_mixture) {
    using S = decltype(scalar);
    std::array<double, 4> actual{};
    std::array<double, 4> estimated{};
    for (int seed = 0; seed < 60; ++seed) {
      const auto mixture = support::make_mixture<S>(
          {.source_count = 4, .sample_count = 4000, .distributions = distributions, .seed = seed});
      const IcaFit<S> fit = fit_mixture(mixture.x);
      REQUIRE(fit.report.separation_errors.size() == 4);
      const Matrix<double> powers =
          support::compute_product(fit.model.unmixing(), mixture.mixing).cwiseAbs2();
      for (Index i = 0; i < 4; ++i) {
        Index source = 0;
        const double signal = powers.row(i).maxCoeff(&source);
        actual[source] += powers.row(i).sum() / signal - 1;
        estimated[source] += std::pow(fit.report.separation_errors(i), 2);
      }
    }
    for (std::size_t source = 0; source < 4; ++source) {
      const double ratio = std::sqrt(estimated[source] / actual[source]);
      CHECK(ratio < 1.5);
      CHECK(ratio > 1 / 1.5);
    }
  };
  const auto fit_default = [](const auto& x) { return ica(x); };
  const std::vector kinds{Distribution::laplace, Distribution::uniform, Distribution::student_3};
  check_estimate({Distribution::laplace}, 0.0, fit_default);
  check_estimate(kinds, 0.0, fit_default);
  check_estimate(kinds, Complex{}, fit_default);
  check_estimate(kinds, 0.0, [](const auto& x) { return ica(x, Unconstrained{}); });
}

TEST_CASE("a lower value means more independent sources") {
  Random random(3);
  const auto mixture = sweep::mix(
      sweep::draw_matrix<double>(2, 20000, sweep::draw_laplace, random).cwiseAbs().eval(), random);
  const IcaFit<double> fit = ica(mixture.x);
  double previous_value = fit.report.value;
  for (const double angle : {0.1, 0.2, 0.4}) {
    const Matrix<double> rotation{{std::cos(angle), std::sin(angle)},
                                  {-std::sin(angle), std::cos(angle)}};
    const Matrix<double> start = support::compute_product(rotation, fit.model.unmixing());
    const double value = ica(mixture.x, {.max_iterations = 0, .start = start}).report.value;
    CHECK(value > previous_value);
    previous_value = value;
  }
}

TEST_CASE("a contrast's value is the sum of its distances from a Gaussian's, whatever the signs") {
  using support::Distribution;
  const Matrix<double> x = support::make_mixture<double>(
                               {.distributions = {Distribution::laplace, Distribution::uniform}})
                               .x;
  const IcaFit<double> fit = ica(x, LogCosh{});
  constexpr double gaussian_log_cosh = 0.3745672075;
  const Eigen::ArrayXd means = fit.model.forward(x).array().cosh().log().rowwise().mean();
  CHECK(std::abs(fit.report.value + (means - gaussian_log_cosh).abs().sum()) < 1e-6);
}

TEST_CASE("on the EEG, the value ranks seeds as an independent entropy estimate does" *
          support::require_real_data()) {
  const Matrix<double> x = load_npy(support::get_data_directory() / "signals/eeg.npy");
  std::vector<std::pair<double, double>> values;
  for (int seed = 0; seed < 10; ++seed) {
    const IcaFit<double> fit = ica(x, {.seed = seed});
    CHECK(fit.report.converged());
    CHECK(fit.report.left_out.empty());
    Matrix<double> y = fit.model.forward(x).transpose();
    const auto spacing = static_cast<Index>(std::sqrt(y.rows()));
    double entropy = 0; // Vasicek's estimate, less a constant
    for (auto column : y.colwise()) {
      std::sort(column.begin(), column.end());
      const Index count = y.rows() - spacing;
      entropy += (column.tail(count) - column.head(count)).array().log().mean();
    }
    values.emplace_back(fit.report.value, entropy);
  }
  // Fits that are closer than the two estimators' disagreement may be ranked either way.
  for (const auto& [value, entropy] : values) {
    for (const auto& [other_value, other_entropy] : values) {
      if (entropy < other_entropy - 0.01) CHECK(value < other_value);
    }
  }
}

// From 96 components on, the early passes are in fixed point.
TEST_CASE("many sources of mixed kinds are separated, with the same bits on any thread count") {
  sweep::for_each_seed(
      "",
      [](Random& random) {
        Matrix<double> sources = sweep::draw_matrix<double>(97, 20000, sweep::draw_laplace, random);
        sources.topRows(8) = sweep::draw_matrix<double>(8, 20000, support::draw_poisson, random);
        sources.bottomRows(8) =
            sweep::draw_matrix<double>(8, 20000, sweep::make_bernoulli(0.5), random);
        const auto mixture = sweep::mix(sources, random);
        const IcaFit<double> fit = ica(mixture.x, {.threads = 1});
        sweep::check_sources(fit, mixture);
        CHECK(fit.model.unmixing() == ica(mixture.x, {.threads = 3}).model.unmixing());
      },
      1);
}
