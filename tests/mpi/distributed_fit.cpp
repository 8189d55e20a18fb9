// Run with mpirun -n 3. Each rank generates the whole mixture, for the single-process reference,
// and passes only its own partition to the distributed call.
#include <nisica/density/factorial.hpp>
#include <nisica/density/mixture.hpp>
#include <nisica/ica.hpp>
#include <nisica/ica/density.hpp>
#include <nisica/io/mpi.hpp>
#include <nisica/measure/log_loss.hpp>

#include <mpi/ranks.hpp>
#include <support/elliptical.hpp>
#include <support/fits.hpp>
#include <support/time_series.hpp>

#include <cstdlib>
#include <new>
#include <vector>

using namespace nisica;
using support::get_local_partition;
using support::get_rank;
using support::is_equal_to_root;

namespace {

int collective_count = 0;
/// If positive, the calling thread's allocation with this ordinal fails.
thread_local int allocation_countdown = 0;

} // namespace

// The MPI profiling interface lets a program wrap any MPI function.
extern "C" int MPI_Reduce(const void* input, void* output, int count, MPI_Datatype type,
                          MPI_Op operation, int root, MPI_Comm communicator) {
  ++collective_count;
  return PMPI_Reduce(input, output, count, type, operation, root, communicator);
}

[[gnu::noinline]] void* operator new(std::size_t size) {
  const bool should_fail = allocation_countdown == 1;
  if (allocation_countdown > 0) --allocation_countdown;
  if (void* const memory = should_fail ? nullptr : std::malloc(size)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

TEST_CASE_TEMPLATE("3 ranks reproduce the objective and the fit of a single process", S, double,
                   Complex) {
  const auto mixture = support::make_mixture<S>({.sample_count = 40000});
  const Matrix<S> whitened = whiten(mixture.x).forward(mixture.x);
  const Matrix<S> w = Matrix<S>::Identity(8, 8);
  const auto expected = ica_objective(whitened, detail::DefaultContrast<S>{})(w);
  const Matrix<S> expected_mixing = ica(mixture.x).model.mixing();
  for (const Index root_sample_count : {0, 3001, 20000}) {
    CAPTURE(root_sample_count);
    const Matrix<S> local_whitened = get_local_partition(whitened, root_sample_count);
    const auto actual = ica_objective(Distributed(local_whitened), detail::DefaultContrast<S>{})(w);
    CHECK(std::abs(actual.value - expected.value) < 1e-13);
    CHECK(support::compute_max_abs_difference(actual.gradient, expected.gradient) < 1e-13);
    CHECK(support::compute_max_abs_difference(actual.slope, expected.slope) < 1e-13);
    if constexpr (ComplexScalar<S>) {
      CHECK(support::compute_max_abs_difference(actual.conjugate_slope, expected.conjugate_slope) <
            1e-13);
    }

    const Matrix<S> local = get_local_partition(mixture.x, root_sample_count);
    const auto fit = ica(Distributed(local));
    CHECK(fit.report.converged());
    CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.01);
    CHECK(support::compute_max_abs_difference(fit.model.mixing(), expected_mixing) < 1e-4);
    CHECK(is_equal_to_root<S>(fit.model.unmixing()));
  }
}

TEST_CASE("a distributed likelihood fit and log_loss use the samples of all ranks") {
  const auto mixture = support::make_mixture<double>();
  const Matrix<double> local = get_local_partition(mixture.x);
  const auto fit = ica(Distributed(local), Likelihood<ExponentialPower>{});
  CHECK(fit.report.converged());
  CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.02);
  using Model = Factorial<ExponentialPower>;
  CHECK(log_loss(Model::fit(Distributed(local)), Distributed(local)) ==
        doctest::Approx(log_loss(Model::fit(mixture.x), mixture.x)).epsilon(1e-9));
  CHECK(fit_marginals<LogSpline>(Distributed(local))[0].entropy() ==
        doctest::Approx(fit_marginals<LogSpline>(mixture.x, LogSplineEstimator{})[0].entropy())
            .epsilon(1e-6));
}

TEST_CASE("distributed Jade, Sobi and estimate_stability agree with a single process") {
  const auto mixture = support::make_autoregressive_mixture<double>({0.9, 0.4, -0.5}, 9000);
  // A skipped sample stands for the boundary between ranks 1 and 2, and rank 0 is empty.
  Matrix<double> local = get_local_partition(mixture.x, 0);
  if (get_rank() == 2) local = local.rightCols(5999).eval();
  IcaOptions options{.skip = std::vector<bool>(9000)};
  options.skip[3000] = true;
  const auto check_solver = [&](const auto& solver) {
    const auto fit = ica(Distributed(local), solver);
    CHECK(support::compute_max_abs_difference(
              fit.model.mixing(), ica(mixture.x, solver, options).model.mixing()) < 1e-9);
    CHECK(is_equal_to_root<double>(fit.model.unmixing()));
  };
  check_solver(Jade{});
  check_solver(Sobi{});
  const auto estimate =
      estimate_stability(Distributed(local), Sobi{}, {.run_count = 3, .block_size = 100});
  CHECK(estimate.stability.minCoeff() > 0.9);
  CHECK(is_equal_to_root<double>(estimate.model.unmixing()));
  CHECK_THROWS_INVALID_INPUT(ica(Distributed(local), Sobi{.lag_count = 1 + get_rank()}), "lags");
}

TEST_CASE("an outlier is excluded and reported only on the rank that holds it") {
  const auto mixture = support::make_mixture<double>();
  Matrix<double> local = get_local_partition(mixture.x);
  const bool has_outlier = get_rank() == 1;
  if (has_outlier) local(3, 77) = 1e6;
  const auto fit = ica(Distributed(local));
  CHECK(fit.report.left_out == (has_outlier ? std::vector<Index>{77} : std::vector<Index>{}));
  CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.02);
}

TEST_CASE("invalid input on one rank throws on all ranks") {
  Matrix<double> local = get_local_partition(support::make_mixture<double>().x);
  const bool is_invalid = get_rank() == 2;
  const Matrix<double> truncated = local.topRows(is_invalid ? 7 : 8);
  CHECK_THROWS_INVALID_INPUT(ica(Distributed(truncated)), "row count differs across MPI ranks");
  CHECK_THROWS_INVALID_INPUT(
      ica(Distributed(local), {.skip = std::vector<bool>(is_invalid ? 5 : 0)}), "skip.size() = 5");
  CHECK_THROWS_INVALID_INPUT(ica(Distributed(local), {.threads = is_invalid ? -1 : 1}), "threads");
  CHECK_THROWS_INVALID_INPUT(whiten(Distributed(local), {.threads = is_invalid ? -1 : 1}),
                             "threads");
  CHECK_THROWS_INVALID_INPUT(ica(Distributed(local), {.tolerance = is_invalid ? 1e-3 : 1e-6}),
                             "IcaOptions::tolerance differs across MPI ranks");
  CHECK_THROWS_INVALID_INPUT(ica(Distributed(local), {.seed = is_invalid ? 2 : 1}),
                             "IcaOptions::seed differs across MPI ranks: 1 on rank 0, 2 on rank 2");
  Matrix<double> start = Matrix<double>::Identity(8, 8);
  start(0, 1) = is_invalid ? 1e-9 : 0;
  CHECK_THROWS_INVALID_INPUT(ica(Distributed(local), {.start = start}),
                             "IcaOptions::start differs");
  CHECK_THROWS_INVALID_INPUT(fit_marginals<ExponentialPower>(Distributed(truncated)),
                             "row count differs");
  CHECK_THROWS_INVALID_INPUT(
      fit_marginals<ExponentialPower>(Distributed(local), {.threads = is_invalid ? -1 : 1}),
      "threads = -1");
  CHECK_THROWS_INVALID_INPUT(fit_marginals(Distributed(local), ExponentialPower::fit_cdf,
                                           {.subsample = is_invalid ? 0 : 100}),
                             "subsample = 0");
  if (is_invalid) local(2, 5) = std::nan("");
  CHECK_THROWS_INVALID_INPUT(ica(Distributed(local)), "channel 2, sample 5");
}

TEST_CASE("a callback on one rank cancels the fit on all ranks") {
  const Matrix<double> local = get_local_partition(support::make_mixture<double>().x);
  const Callback cancel = [](const Progress& progress) { return progress.iterations < 2; };
  const auto fit = ica(Distributed(local), {.callback = get_rank() == 1 ? cancel : Callback{}});
  CHECK(fit.report.status == Status::cancelled);
}

TEST_CASE("a pass costs one collective") {
  const Matrix<double> x = support::make_mixture<double>({.source_count = 12}).x;
  // A temporary matrix is moved into the source.
  const Distributed whitened(get_local_partition(whiten(x).forward(x)));
  auto objective = ica_objective(whitened, LogCosh{});
  Random random;
  objective(random_unitary(12, random)); // agrees on the message length
  const int initial_count = collective_count;
  for (int pass = 0; pass < 5; ++pass) objective(random_unitary(12, random));
  CHECK(collective_count - initial_count == 5);
}

TEST_CASE("a weighted mixture over the ranks equals the fit in one process") {
  using WeightedMixture = Mixture<MultivariateStudentT>;
  const Matrix<double> x = support::make_student_mixture(3, 2, 8, 0).sample(6000);
  const Matrix<double> weights = Random(1).gaussian(1, x.cols()).cwiseAbs();
  MixtureOptions options{.component_count = 2, .batch_size = 2000, .threads = 1};
  const Vector<double> expected = WeightedMixture::fit(x, weights, options).log_density(x, 1);
  for (const Index root_sample_count : {0, 3001}) {
    const Distributed local(get_local_partition(x, root_sample_count));
    const Matrix<double> local_weights = get_local_partition(weights, root_sample_count);
    for (const EmAlgorithm algorithm : {EmAlgorithm::batch, EmAlgorithm::stepwise}) {
      options.algorithm = algorithm;
      const Matrix<double> actual =
          WeightedMixture::fit(local, local_weights, options).log_density(x, 1);
      CHECK(is_equal_to_root(actual));
      CHECK((actual - expected).cwiseAbs().mean() <
            (algorithm == EmAlgorithm::batch ? 1e-8 : 0.02));
    }
  }
}

TEST_CASE("weighted ICA and a mixture of ICA models over the ranks equal the fits in one process") {
  Matrix<double> x(3, 6000);
  x << support::make_mixture<double>({.source_count = 3, .sample_count = 3000}).x,
      support::make_mixture<double>(
          {.source_count = 3, .sample_count = 3000, .condition_number = 20, .seed = 1})
          .x;
  const Matrix<double> weights = Random(1).gaussian(1, x.cols()).cwiseAbs();
  const auto expected = ica(x, LogCosh{}, {.threads = 1, .weights = weights.row(0)}).model;
  MixtureOptions options{
      .component_count = 2, .batch_size = 2000, .max_iterations = 30, .threads = 1};
  const double log_likelihood = Mixture<IcaDensity<>>::fit(x, options).log_density(x, 1).mean();
  for (const Index root_sample_count : {0, 3001}) {
    const Distributed local(get_local_partition(x, root_sample_count));
    const Matrix<double> local_weights = get_local_partition(weights, root_sample_count);
    const auto actual =
        ica(local, LogCosh{}, {.threads = 1, .weights = local_weights.row(0)}).model;
    CHECK(support::compute_max_abs_difference(actual.unmixing(), expected.unmixing()) < 1e-4);
    for (const EmAlgorithm algorithm : {EmAlgorithm::batch, EmAlgorithm::stepwise}) {
      options.algorithm = algorithm;
      const Matrix<double> values = Mixture<IcaDensity<>>::fit(local, options).log_density(x, 1);
      CHECK(is_equal_to_root(values));
      CHECK(std::abs(values.mean() - log_likelihood) < 0.02);
    }
  }
}

TEST_CASE("a failed allocation at any point on one rank throws on all ranks") {
  const Distributed local(get_local_partition(
      support::make_mixture<double>({.source_count = 9, .sample_count = 600}).x, 200));
  const IcaOptions options{.threads = 1};
  int failure_count = 0;
  for (int ordinal = 1;; ordinal += 1 + ordinal / 16, ++failure_count) {
    allocation_countdown = get_rank() == 1 ? ordinal : 0;
    std::string message;
    try {
      ica(local, options);
    } catch (const std::exception& error) {
      message = error.what();
    }
    const bool has_failed_here = std::exchange(allocation_countdown, 0) == 0;
    CAPTURE(ordinal);
    if (get_rank() == 1) CHECK(has_failed_here == !message.empty());
    if (message.empty()) break;
    CHECK(message == (get_rank() == 1 ? "std::bad_alloc" : "MPI rank 1 failed: std::bad_alloc"));
  }
  CHECK(failure_count > 40);
}
