// Artifacts are excluded, and the events of sparse sources are not.
#include "sweep.hpp"

#include <nisica/ica/components.hpp>
#include <nisica/io/npy.hpp>

#include <support/fits.hpp>

using namespace nisica;

namespace {

/// `corrupt(x, random)` changes some samples of the base case. The fit must recover the clean
/// sources, and exclude no clean sample, and every sample that moved by more than 100 standard
/// deviations.
void check_corruption(const std::string& name,
                      const std::function<void(Matrix<double>&, Random&)>& corrupt,
                      double offset = 0) {
  sweep::for_each_seed(name, [&](Random& random) {
    auto mixture = sweep::mix(sweep::draw_base_sources(random), random);
    mixture.x.array() += offset;
    Matrix<double> x = mixture.x;
    corrupt(x, random);
    const IcaFit<double> fit = ica(x);
    sweep::check_sources(fit, mixture);
    const Vector<double> changes = (x - mixture.x).colwise().norm();
    Index error_count = 0;
    for (Index t = 0; t < x.cols(); ++t) {
      const bool is_listed = std::ranges::binary_search(fit.report.left_out, t);
      error_count += (is_listed ? changes(t) == 0 : changes(t) > 200) ? 1 : 0;
    }
    CHECK(error_count == 0);
  });
}

void check_nothing_excluded(const std::string& name,
                            const std::function<Matrix<double>(Random&)>& draw_sources,
                            int max_iterations = 10000) {
  sweep::for_each_seed(name, [&](Random& random) {
    const auto mixture = sweep::mix(draw_sources(random), random);
    const IcaFit<double> fit = ica(mixture.x, {.max_iterations = max_iterations});
    sweep::check_sources(fit, mixture);
    CHECK(fit.report.left_out.empty());
  });
}

} // namespace

TEST_CASE("spikes and bursts are excluded") {
  check_corruption("two unequal spikes", [](Matrix<double>& x, Random& /*random*/) {
    x(2, 500) += 1e4;
    x(2, 9000) += 3e3;
  });
  for (const Index length : {3, 7, 100}) {
    check_corruption("a burst of " + std::to_string(length),
                     [&](Matrix<double>& x, Random& random) {
                       x.row(1).segment(7000, length) += 1e4 * random.gaussian(1, length);
                     });
  }
  check_corruption("a burst on all channels", [](Matrix<double>& x, Random& random) {
    x.middleCols(7000, 50) += 400 * random.gaussian(8, 50);
  });
}

TEST_CASE("stuck channels and sentinel values are excluded") {
  check_corruption("a stuck channel", [](Matrix<double>& x, Random& /*random*/) {
    x.row(3).segment(7000, 120).setConstant(300);
  });
  for (const double sentinel : {-9999.0, -0x1p31}) {
    check_corruption("5% sentinels", [&](Matrix<double>& x, Random& random) {
      for (Index count = 0; count < 1000; ++count)
        x.col(random.below(x.cols())).setConstant(sentinel);
    });
  }
  check_corruption(
      "trailing zeros", [](Matrix<double>& x, Random& /*random*/) { x.rightCols(10).setZero(); },
      1000);
}

TEST_CASE("a fill value is excluded at any fraction of the samples") {
  for (const Index percentage : {16, 30, 50, 80}) {
    check_corruption(std::to_string(percentage) + "% fill", [&](Matrix<double>& x, Random& random) {
      for (Index t = 0; t < x.cols(); ++t) {
        if (random.below(100) < percentage) x.col(t).setConstant(-9999);
      }
    });
  }
  check_corruption("a channel saturated for 40%", [](Matrix<double>& x, Random& /*random*/) {
    x.row(3).segment(7000, 8000).setConstant(300);
  });
  check_corruption(
      "60% zero padding",
      [](Matrix<double>& x, Random& /*random*/) { x.rightCols(12000).setZero(); }, 1000);
}

TEST_CASE("a burst is excluded under a mixing matrix with one weak direction") {
  sweep::for_each_seed("", [](Random& random) {
    Matrix<double> left = random_unitary(8, random);
    left.col(7) *= 1e-3;
    const support::LinearMixture<double> mixture(
        sweep::draw_base_sources(random),
        support::compute_product(left, random_unitary(8, random)));
    Matrix<double> x = mixture.x;
    x.row(1).segment(7000, 100) += 1e4 * random.gaussian(1, 100);
    sweep::check_sources(ica(x), mixture);
  });
}

TEST_CASE("pulses under sensor noise are not excluded") {
  sweep::for_each_seed(
      "",
      [](Random& random) {
        Matrix<double> sources = sweep::draw_base_sources(random);
        sources.row(0).setZero();
        for (int pulse = 0; pulse < 5; ++pulse) sources(0, random.below(sources.cols())) = 63;
        const Matrix<double> x = support::compute_product(random.gaussian(8, 8), sources) +
                                 0.01 * random.gaussian(8, sources.cols());
        CHECK(ica(x).report.left_out.empty());
      },
      60);
}

TEST_CASE("sparse and heavy-tailed sources are not excluded") {
  for (const double floor : {0.0, 1e-3, 1e-2}) {
    check_nothing_excluded("pulses over " + std::to_string(floor), [&](Random& random) {
      Matrix<double> sources = sweep::draw_base_sources(random);
      sources.row(0) = floor * random.gaussian(1, sources.cols());
      for (int pulse = 0; pulse < 5; ++pulse) sources(0, random.below(sources.cols())) += 1;
      sources.row(0) /= std::sqrt(sources.row(0).squaredNorm() / 20000);
      return sources;
    });
  }
  sweep::for_each_seed(
      "a square wave and a Cauchy source",
      [](Random& random) {
        Matrix<double> sources = sweep::draw_matrix<double>(2, 1000, sweep::draw_cauchy, random);
        sources.row(0) = Eigen::RowVectorXd::LinSpaced(1000, 0, 100).array().sin().sign();
        sources.row(1) /= std::sqrt(sources.row(1).squaredNorm() / 1000);
        const auto mixture = sweep::mix(sources, random);
        const IcaFit<double> fit = ica(mixture.x);
        sweep::check_sources(fit, mixture);
        CHECK(fit.report.left_out.empty());
      },
      1000); // one random start in 200 is near a saddle point
}

TEST_CASE("sources that share their variance, as in image patches, lose only true outliers") {
  for (const Index n : {12, 24}) {
    sweep::for_each_seed(
        "n = " + std::to_string(n),
        [&](Random& random) {
          const Eigen::RowVectorXd scales = (1.5 * random.gaussian(1, 4000)).array().exp();
          const Matrix<double> sources =
              sweep::draw_matrix<double>(n, 4000, sweep::draw_laplace, random) *
              scales.cwiseMin(40).asDiagonal();
          Matrix<double> x = sweep::mix(sources, random).x;
          CHECK(ica(x).report.left_out.empty());
          x(2, 500) += 1e5;
          CHECK(ica(x).report.left_out == std::vector<Index>{500});
        },
        5);
  }
}

TEST_CASE("a channel that is zero except in two samples is a component") {
  sweep::for_each_seed("", [](Random& random) {
    Matrix<double> x = Matrix<double>::Zero(9, 20000);
    x.topRows(8) = sweep::mix(sweep::draw_base_sources(random), random).x;
    x(8, 100) = 1;
    x(8, 15000) = 5;
    const IcaFit<double> fit = ica(x);
    CHECK(fit.report.converged());
    CHECK(fit.report.rank == 9);
    CHECK(support::compute_round_trip_error(fit.model, x) < 1e-11);
  });
}

TEST_CASE("constant segments neither fail nor stall the fit") {
  const auto check_silence = [](Index n, Index active_count, int max_iterations) {
    check_nothing_excluded(
        "silence, n = " + std::to_string(n),
        [&](Random& random) {
          Matrix<double> sources = Matrix<double>::Zero(n, 50000);
          sources.leftCols(active_count) =
              sweep::draw_matrix<double>(n, active_count, sweep::draw_laplace, random);
          return sources;
        },
        max_iterations);
  };
  check_silence(1, 2500, 100);
  check_silence(2, 2500, 100);
  check_silence(3, 500, 100);
  sweep::for_each_seed(
      "99% zeros at random indices",
      [](Random& random) {
        Matrix<double> sources = Matrix<double>::Zero(3, 50000);
        for (int count = 0; count < 500; ++count) {
          sources.col(random.below(sources.cols())) =
              sweep::draw_matrix<double>(3, 1, sweep::draw_laplace, random);
        }
        const auto mixture = sweep::mix(sources, random);
        sweep::check_sources(ica(mixture.x, {.max_iterations = 100}), mixture);
      },
      40);
  check_nothing_excluded("skewed sources, then silence", [](Random& random) {
    Matrix<double> sources = Matrix<double>::Zero(3, 20000);
    sources.leftCols(4000) = random.gaussian(3, 4000).cwiseAbs().array() - 0.8; // zero mean
    return sources;
  });
  check_nothing_excluded(
      "spike trains",
      [](Random& random) {
        return sweep::draw_matrix<double>(8, 20000, sweep::make_bernoulli(0.001), random);
      },
      100);
}

TEST_CASE("exclude_outliers = false keeps every sample") {
  Random random;
  Matrix<double> x = sweep::mix(sweep::draw_base_sources(random), random).x;
  x(2, 500) += 1e4;
  CHECK(ica(x).report.left_out == std::vector<Index>{500});
  CHECK(ica(x, {.exclude_outliers = false}).report.left_out.empty());
}

TEST_CASE("explained_variance ignores the samples that the fit excluded") {
  sweep::for_each_seed(
      "",
      [](Random& random) {
        const Matrix<double> clean = sweep::mix(sweep::draw_base_sources(random), random).x;
        Matrix<double> x(clean.rows(), clean.cols() + 1);
        x << clean, 300 * std::pow(1e4, random.uniform()) * random.gaussian(8, 1);
        const IcaFit<double> fit = ica(x);
        REQUIRE(fit.report.left_out == std::vector<Index>{clean.cols()});
        const Vector<double> powers = fit.model.mixing().colwise().squaredNorm();
        CHECK(support::compute_max_abs_difference(explained_variance(fit.model, x),
                                                  powers / powers.sum()) < 1e-3);
      },
      5);
}

TEST_CASE("the fits that test outliers obey the callback") {
  Random random(1);
  Matrix<double> x = sweep::mix(sweep::draw_base_sources(random), random).x;
  x(2, 500) += 1e4;
  int total_call_count = 0;
  const IcaFit<double> complete =
      ica(x, {.callback = [&](const Progress& /*progress*/) { return ++total_call_count > 0; }});
  REQUIRE(complete.report.left_out == std::vector<Index>{500});
  CHECK(total_call_count > complete.report.iterations);

  // Whichever fit is running, a cancellation is reported, and is the last call.
  for (int last_call = 1; last_call <= total_call_count; ++last_call) {
    int call_count = 0;
    const IcaFit<double> fit = ica(
        x, {.callback = [&](const Progress& /*progress*/) { return ++call_count < last_call; }});
    CHECK(fit.report.status == Status::cancelled);
    CHECK(call_count == last_call);
  }
}

TEST_CASE("a fit that tests for outliers converges when it is resumed with a low iteration limit") {
  for (const double spike : {0.0, 1e4}) {
    Random random(2);
    Matrix<double> sources = sweep::draw_base_sources(random);
    for (Index t = 0; t < sources.cols(); ++t) sources(0, t) *= t % 500 == 0 ? 10 : 1e-3;
    if (spike > 0) sources.row(0) = sweep::draw_base_sources(random).row(0);
    const auto mixture = sweep::mix(sources, random);
    Matrix<double> x = mixture.x;
    x(2, 501) += spike;
    IcaFit<double> fit = ica(x, {.max_iterations = 5});
    for (int call = 0; call < 30 && !fit.report.converged(); ++call)
      fit = ica(x, {.max_iterations = 5, .start = fit.model});
    sweep::check_sources(fit, mixture);
    CHECK(std::ssize(fit.report.left_out) == (spike > 0 ? 1 : 0));
  }
}

TEST_CASE("the ECG keeps its heartbeats, and loses a spike and fill values" *
          support::require_real_data()) {
  const Matrix<double> ecg = load_npy(support::get_data_directory() / "signals/foetal_ecg.npy");
  REQUIRE(ecg.rows() == 8);
  CHECK(ica(ecg).report.left_out.empty());
  for (int seed = 0; seed < 30; ++seed) { // on fewer channels and samples
    Random random(seed);
    const Index n = 3 + random.below(6);
    const Index count = 1000 + random.below(1500);
    const Index first_channel = random.below(9 - n);
    CHECK(ica(ecg.block(first_channel, random.below(2500 - count), n, count))
              .report.left_out.empty());
  }
  Matrix<double> x = ecg;
  x(1, 100) += 1e6;
  CHECK(ica(x).report.left_out == std::vector<Index>{100});
  x = ecg;
  x.row(1).segment(200, 250).setConstant(-9999);
  CHECK(ica(x).report.left_out.size() == 250);
}
