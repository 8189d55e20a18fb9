// estimate_stability.
#include <nisica/ica.hpp>
#include <nisica/ica/stability/consensus.hpp>

#include <support/fits.hpp>
#include <support/time_series.hpp>

#include <cmath>
#include <vector>

using namespace nisica;

TEST_CASE("the stability index has its closed form for runs that differ by a rotation") {
  const double c = std::cos(0.3);
  const double s = std::sin(0.3);
  // The second run also permutes and negates its rows.
  detail::Runs<double> runs{Matrix<double>::Identity(3, 3),
                            Matrix<double>{{0, -c, -s}, {1, 0, 0}, {0, -s, c}}};
  const Matrix<double> means = detail::align_runs(runs);
  const Vector<double> indices = detail::compute_stability_indices(runs);
  for (Index cluster = 0; cluster < 3; ++cluster) {
    const bool is_rotated = means(cluster, 0) == 0;
    CHECK(indices(cluster) == doctest::Approx(is_rotated ? c - s / 4 : 1));
    CHECK(means.row(cluster).norm() == doctest::Approx(is_rotated ? std::cos(0.15) : 1));
  }
}

TEST_CASE_TEMPLATE("estimate_stability separates reproducible components from noise", S, double,
                   Complex) {
  using enum support::Distribution;
  const auto mixture = support::make_mixture<S>(
      {.source_count = 6,
       .sample_count = 3000,
       .distributions = {laplace, uniform, gaussian, gaussian, gaussian, gaussian}});
  const auto estimate = estimate_stability(mixture.x, {.run_count = 8, .block_size = 1});
  CHECK(estimate.reports.size() == 8);
  const Matrix<S> y = estimate.model.forward(mixture.x);
  CHECK(support::compute_max_abs_difference(support::compute_cross_moment(y, y),
                                            Matrix<S>::Identity(6, 6)) < 1e-10);
  const Matrix<double> correlations =
      support::compute_cross_moment<S>(y, mixture.sources.topRows(2)).cwiseAbs();
  CHECK((correlations.array() > 0.97).count() == 2);
  for (Index i = 0; i < 6; ++i)
    CHECK((estimate.stability(i) > 0.85) == (correlations.row(i).maxCoeff() > 0.97));
}

TEST_CASE("runs that agree have a stability of 1, and the consensus is their fit") {
  Matrix<double> x = support::make_mixture<double>({.source_count = 4, .sample_count = 3000}).x;
  x.col(5).setConstant(std::nan(""));
  x(1, 77) = 1e6;
  IcaOptions options{.threads = 1, .skip = std::vector<bool>(3000)};
  options.skip[5] = true;
  const auto estimate = estimate_stability(x, LogCosh{}, {.run_count = 5, .ica = options});
  CHECK(estimate.converged());
  CHECK(estimate.reports.front().left_out == std::vector<Index>{77});
  CHECK(estimate.stability.minCoeff() > 0.9999);
  CHECK(support::compute_max_abs_difference(estimate.model.mixing(),
                                            ica(x, LogCosh{}, options).model.mixing()) < 1e-4);
  CHECK(estimate.reports[1].history[0].value != estimate.reports[2].history[0].value);

  options.threads = 3;
  options.skip[77] = true; // the callback would also see the fit that finds the outlier
  int call_count = 0;
  options.callback = [&](const Progress& /*progress*/) { return ++call_count > 0; };
  const auto threaded = estimate_stability(x, LogCosh{}, {.run_count = 5, .ica = options});
  CHECK(threaded.model.unmixing() == estimate.model.unmixing());
  for (std::size_t run = 0; run < 5; ++run) {
    if (run > 0) CHECK(threaded.reports[run].passes == estimate.reports[run].passes);
    call_count -= threaded.reports[run].iterations;
  }
  CHECK(call_count == 0);
  // Without `skip`, the first run also counts the fits that find the outlier.
  CHECK(threaded.reports[0].passes < estimate.reports[0].passes);
}

TEST_CASE("a block bootstrap keeps the temporal structure that Sobi needs") {
  const auto mixture = support::make_autoregressive_mixture<double>({0.8, 0, -0.8}, 4000);
  const auto estimate = estimate_stability(mixture.x, Sobi{}, {.run_count = 4, .block_size = 100});
  CHECK(estimate.stability.minCoeff() > 0.9);
  CHECK(estimate.stability.maxCoeff() < 0.999); // the resamples differ
  CHECK(amari_distance(estimate.model.unmixing(), mixture.mixing) < 0.04);
  CHECK_THROWS_INVALID_INPUT(estimate_stability(mixture.x, Sobi{}, {.block_size = 12}),
                             "resample 1: Sobi: lag = 12");
}

TEST_CASE("a source that is one short pulse has a low stability") {
  auto mixture = support::make_mixture<double>({.source_count = 3, .sample_count = 4000});
  mixture.sources.row(2).setZero();
  mixture.sources.row(2).segment(1000, 10).setLinSpaced(10, 30);
  const auto estimate =
      estimate_stability(support::compute_product(mixture.mixing, mixture.sources),
                         {.run_count = 10, .block_size = 200});
  const Matrix<double> gains = support::compute_product(estimate.model.unmixing(), mixture.mixing);
  Index pulse = 0;
  gains.col(2).cwiseAbs().maxCoeff(&pulse);
  CHECK(estimate.stability(pulse) < 0.8);
  CHECK((estimate.stability.array() > 0.9).count() == 2);
}

TEST_CASE("estimate_stability validates its options") {
  const Matrix<double> x = support::make_mixture<double>({.sample_count = 100}).x;
  CHECK_THROWS_INVALID_INPUT(estimate_stability(x, {.run_count = 1}), "run_count = 1");
  CHECK_THROWS_INVALID_INPUT(estimate_stability(x, {.block_size = -1}), "block_size = -1");
  CHECK_THROWS_INVALID_INPUT(estimate_stability(x, {.block_size = 51}), "block_size = 51");
  CHECK_THROWS_INVALID_INPUT(estimate_stability(x, {.ica = {.start = x.leftCols(8)}}), "start");
}
