// A quick part of `./dev bench robustness`, and inputs beyond its factors.
#include "sweep.hpp"

#include <nisica/ica.hpp>
#include <nisica/io/npy.hpp>

#include <support/random_problems.hpp>

using namespace nisica;

namespace {

/// Runs `is_solved` on 20 seeds, of which at most `max_failure_count` may fail.
void check_success_rate(const std::string& name, const std::function<bool(Random&)>& is_solved,
                        int max_failure_count = 1) {
  int failure_count = 0;
  sweep::for_each_seed(name, [&](Random& random) { failure_count += is_solved(random) ? 0 : 1; });
  INFO(name);
  CHECK(failure_count <= max_failure_count);
}

template <ParameterScalar S>
bool is_recovered(const IcaFit<S>& fit, const support::LinearMixture<S>& mixture) {
  return fit.model.outputs() == mixture.sources.rows() &&
         sweep::compute_min_correlation(fit.model.unmixing(), mixture) > 0.95;
}

/// Sources of unit variance under a Gaussian mixing matrix.
template <ParameterScalar S>
support::LinearMixture<S> mix_gaussian(Matrix<S> sources, Random& random,
                                       Index extra_channel_count = 0) {
  for (auto source : sources.rowwise()) {
    source.array() -= source.mean();
    source *= std::sqrt(source.size()) / source.norm();
  }
  const Index n = sources.rows();
  return {std::move(sources), random.gaussian<S>(n + extra_channel_count, n)};
}

void check_base_case(const std::string& name,
                     const std::function<void(Matrix<double>&, Random&)>& corrupt) {
  check_success_rate(name, [&](Random& random) {
    const auto mixture = mix_gaussian(sweep::draw_base_sources(random), random);
    Matrix<double> x = mixture.x;
    corrupt(x, random);
    return is_recovered(ica(x), mixture);
  });
}

sweep::Sampler<Complex> make_constellation(Index real_count, Index imaginary_count) {
  return [=](Random& random) {
    return Complex{static_cast<double>(random.below(real_count)),
                   static_cast<double>(random.below(imaginary_count))};
  };
}

double draw_ternary(Random& random) { return random.uniform() < 0.4 ? random.sign() : 0; }

} // namespace

TEST_CASE_TEMPLATE("the default fit solves all but 2 of 60 random problems", S, double, Complex) {
  constexpr int problem_count = 60;
  int failure_count = 0;
  for (int seed = 0; seed < problem_count; ++seed) {
    const support::RandomProblem<S> problem(ComplexScalar<S> ? support::ProblemSet::complex
                                                             : support::ProblemSet::real,
                                            100'000 + seed);
    failure_count += problem.is_solved(problem.fit().model) ? 0 : 1;
  }
  CHECK(failure_count <= 2);
}

TEST_CASE("ternary sources and large constellations are separated") {
  check_success_rate("ternary", [](Random& random) {
    const auto mixture =
        mix_gaussian(sweep::draw_matrix<double>(16, 20000, draw_ternary, random), random);
    return is_recovered(ica(mixture.x), mixture);
  });
  check_success_rate("16-QAM with a spike", [](Random& random) {
    const auto mixture =
        mix_gaussian(sweep::draw_matrix(6, 6000, make_constellation(4, 4), random), random);
    Matrix<Complex> x = mixture.x;
    x(2, 500) += 1000 * mixture.mixing.row(2).norm();
    return is_recovered(ica(x), mixture);
  });
  check_success_rate("64-QAM", [](Random& random) {
    const auto mixture =
        mix_gaussian(sweep::draw_matrix(32, 3200, make_constellation(8, 8), random), random);
    return is_recovered(ica(mixture.x), mixture);
  });
  check_success_rate("4-PAM", [](Random& random) {
    const auto mixture =
        mix_gaussian(sweep::draw_matrix(32, 9600, make_constellation(4, 1), random), random);
    return is_recovered(ica(mixture.x), mixture);
  });
}

TEST_CASE("many sources that are skewed or have no kurtosis are separated") {
  const sweep::Sampler<double> draw_rayleigh = [](Random& random) {
    return std::sqrt(-std::log(random.uniform()));
  };
  for (const sweep::Sampler<double>& draw : {draw_rayleigh, sweep::Sampler<double>(draw_ternary)}) {
    sweep::for_each_seed(
        "",
        [&](Random& random) {
          const auto mixture = mix_gaussian(sweep::draw_matrix(48, 30000, draw, random), random);
          CHECK(is_recovered(ica(mixture.x), mixture));
        },
        2);
  }
}

TEST_CASE("a weak source is kept, and the noise of decimal digits is not") {
  check_success_rate("a weak source", [](Random& random) {
    Matrix<double> mixing = random.gaussian(8, 8);
    mixing.col(0) *= 1e-6;
    const support::LinearMixture<double> mixture(sweep::draw_base_sources(random), mixing);
    return is_recovered(ica(mixture.x), mixture);
  });
  for (const int digit_count : {5, 10}) {
    check_success_rate(std::to_string(digit_count) + " digits", [&](Random& random) {
      auto mixture =
          mix_gaussian(sweep::draw_matrix<double>(5, 5000, sweep::draw_laplace, random), random, 3);
      for (double& value : mixture.x.reshaped())
        value = support::round_to_digits(value, digit_count);
      return is_recovered(ica(mixture.x), mixture);
    });
  }
}

TEST_CASE("long faults of a channel are excluded") {
  check_base_case("55% fill", [](Matrix<double>& x, Random& /*random*/) {
    x.row(3).head(11000).setConstant(-9999);
  });
  check_base_case("stuck at 6 deviations", [](Matrix<double>& x, Random& /*random*/) {
    x.row(3).segment(5000, 4000).setConstant(6 * x.row(3).norm() / std::sqrt(x.cols()));
  });
  check_base_case("loud noise", [](Matrix<double>& x, Random& random) {
    x.row(3).segment(5000, 4000) += 300 * random.gaussian(1, 4000);
  });
  check_base_case("either limit of int16", [](Matrix<double>& x, Random& random) {
    for (double& value : x.middleCols(5000, 6000).reshaped())
      value = random.below(2) == 0 ? -32768 : 32767;
  });
}

TEST_CASE("fill values in every channel are excluded, even from a dimension of their own") {
  check_success_rate("", [](Random& random) {
    Matrix<double> x =
        mix_gaussian(sweep::draw_matrix<double>(4, 5000, sweep::draw_laplace, random), random, 2).x;
    x.middleCols(1000, 600).setConstant(-9999);
    return ica(x).report.left_out.size() == 600;
  });
}

TEST_CASE("a spike among heartbeats is excluded" * support::require_real_data()) {
  const Matrix<double> clean = load_npy(support::get_data_directory() / "signals/foetal_ecg.npy");
  check_success_rate("", [&](Random& random) {
    Matrix<double> x = clean;
    const Index channel = random.below(x.rows());
    const Index sample = random.below(x.cols());
    x(channel, sample) += 50 * x.row(channel).norm() / std::sqrt(x.cols());
    return ica(x).report.left_out == std::vector{sample};
  });
}

TEST_CASE("short excerpts of an ECG keep their heartbeats" * support::require_real_data()) {
  const Matrix<double> x = load_npy(support::get_data_directory() / "signals/foetal_ecg.npy");
  for (const Index length : {833, 1250}) {
    for (Index first = 0; first + length <= x.cols(); first += 200)
      CHECK(ica(Matrix<double>(x.middleCols(first, length))).report.left_out.empty());
  }
}

TEST_CASE("a fit that resumes from an interrupted one leaves wrong optima") {
  check_success_rate("", [](Random& random) {
    const auto mixture =
        mix_gaussian(sweep::draw_matrix(4, 5000, sweep::make_bernoulli(0.3), random), random);
    return is_recovered(ica(mixture.x, {.start = ica(mixture.x, {.max_iterations = 2}).model}),
                        mixture);
  });
}

TEST_CASE("a sparse source beside a discrete one keeps its events") {
  check_success_rate("", [](Random& random) {
    Matrix<double> sources = sweep::draw_matrix<double>(2, 5000, support::draw_poisson, random);
    for (double& value : sources.row(0)) value = random.uniform() < 0.02 ? random.normal() : 0;
    return ica(mix_gaussian(sources, random).x).report.left_out.empty();
  });
}

TEST_CASE("a switched channel and neural spikes keep their samples") {
  check_success_rate("a switched channel", [](Random& random) {
    Matrix<double> x = Matrix<double>::Zero(9, 20000);
    x.topRows(8) = mix_gaussian(sweep::draw_base_sources(random), random).x;
    x.row(8).tail(12000) = 100 + 5 * random.gaussian(1, 12000).array();
    return ica(x).report.left_out.empty();
  });
  check_success_rate("neurons", [](Random& random) {
    Matrix<double> x = random.gaussian(8, 30000);
    for (int neuron = 0; neuron < 5; ++neuron) {
      const Eigen::ArrayXd distances =
          Eigen::ArrayXd::LinSpaced(8, 0, 7) - 1.5 * neuron - random.uniform();
      const Vector<double> gains = 40 * (-distances.square() / 4).exp();
      for (int spike = 0; spike < 20; ++spike) {
        const Index first = random.below(x.cols() - 40);
        for (Index t = 0; t < 40; ++t) {
          const double u = static_cast<double>(t - 15) / 4;
          x.col(first + t) += gains * (u * u - 1) * std::exp(-u * u / 2);
        }
      }
    }
    return ica(x).report.left_out.empty();
  });
}

TEST_CASE("six neurons keep their spikes in four channels") {
  check_success_rate("tetrode", [](Random& random) {
    Matrix<double> x = random.gaussian(4, 60'000);
    for (int neuron = 0; neuron < 6; ++neuron) {
      const Eigen::Array4d distances = Eigen::Array4d(0, 1, 2, 3) - 3 * random.uniform();
      const Eigen::Vector4d gains =
          30 * (0.5 + random.uniform()) *
          (0.6 + 0.8 * Eigen::Array4d::NullaryExpr([&] { return random.uniform(); })) /
          (1 + distances.square() / 2);
      for (int spike = 0; spike < 4; ++spike) {
        const Index first = random.below(x.cols() - 40);
        for (Index t = 0; t < 40; ++t)
          x.col(first + t) -= gains * std::exp(-std::pow(t - 20, 2) / 18);
      }
    }
    return ica(x).report.left_out.empty();
  });
}

TEST_CASE("a source and its delayed copy stay separated") {
  check_success_rate("delayed copy", [](Random& random) {
    constexpr Index symbol_length = 10;
    const Index delay = symbol_length + random.below(20);
    const Matrix<double> symbols = random.gaussian(1, 1100).array().sign();
    Matrix<double> sources(2, 10'000);
    for (Index t = 0; t < sources.cols(); ++t)
      sources.col(t) << symbols(t / symbol_length), symbols((t + delay) / symbol_length);
    const auto mixture = mix_gaussian(sources, random);
    return sweep::compute_min_correlation(ica(mixture.x).model.unmixing(), mixture) > 0.95;
  });
}

TEST_CASE("a frequent fill value and a burst are excluded if most dimensions are sensor noise") {
  for (const bool is_fill : {false, true}) {
    check_success_rate("few sources in noise", [=](Random& random) {
      const Matrix<double> sources =
          sweep::draw_matrix<double>(3, 10'000, sweep::draw_laplace, random);
      Matrix<double> x = random.gaussian(12, 3) * sources + random.gaussian(12, 10'000);
      x.middleCols(5000, 500) += 1000 * random.gaussian(12, 500);
      if (is_fill) x.middleCols(5000, 500).setConstant(-9999);
      const std::vector<Index> left_out = ica(x).report.left_out;
      return left_out.size() == 500 && left_out.front() == 5000 && left_out.back() == 5499;
    });
  }
}

TEST_CASE("the default fit separates harmonics, also beside other sources and in noise") {
  for (const Index harmonic_count : {2, 4}) {
    for (const Index other_count : {0, 3}) {
      check_success_rate("harmonics", [=](Random& random) {
        Matrix<double> sources = sweep::draw_matrix<double>(harmonic_count + other_count, 4000,
                                                            sweep::draw_laplace, random);
        const double frequency = other_count == 0 ? 0.05 : 0.01 + 0.05 * random.uniform();
        const double noise_deviation = other_count == 0 ? 0 : 0.05;
        for (Index i = 0; i < harmonic_count; ++i) {
          const double phase = random.uniform();
          for (Index t = 0; t < sources.cols(); ++t) {
            const double cycles = frequency * static_cast<double>((i + 1) * t) + phase;
            sources(i, t) =
                std::sin(2 * std::numbers::pi * cycles) + noise_deviation * random.normal();
          }
        }
        const auto mixture = mix_gaussian(sources, random);
        return sweep::compute_min_correlation(ica(mixture.x).model.unmixing(), mixture) > 0.95;
      });
    }
  }
}

TEST_CASE("Sobi excludes spikes among Gaussian sources") {
  check_success_rate("", [](Random& random) {
    Matrix<double> sources = random.gaussian(4, 20000);
    for (Index t = 1; t < sources.cols(); ++t)
      sources.col(t) += Eigen::Vector4d(0.9, 0.5, 0, -0.6).cwiseProduct(sources.col(t - 1));
    const auto mixture = mix_gaussian(sources, random);
    Matrix<double> x = mixture.x;
    for (int spike = 0; spike < 40; ++spike) {
      const Index channel = random.below(4);
      x(channel, random.below(x.cols())) += 1000;
    }
    return is_recovered(ica(x, Sobi{}), mixture);
  });
}
