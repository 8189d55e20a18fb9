#include <nisica/marginal.hpp>

#include <support/models.hpp>

#include <barrier>
#include <future>
#include <span>

using namespace nisica;
using support::approx_relative;
using support::draw_samples;
using support::StreamedSource;

namespace {

Matrix<double> draw_three_rows(Index samples) {
  Matrix<double> x(3, samples);
  x.row(0) = draw_samples(ExponentialPower(0.6, 1e-160), samples, 1);
  x.row(1) = draw_samples(ExponentialPower(1.5, 1), samples, 2);
  x.row(2) = draw_samples(ExponentialPower(4, 1e160), samples, 3);
  return x;
}

/// The shared state of two threads that simulate two MPI ranks.
struct SharedState {
  std::barrier<> barrier{2};
  std::array<Vector<double>, 2> contributions;

  void all_reduce(int rank, std::span<double> values) {
    Eigen::Map<Vector<double>> local(values.data(), std::ssize(values));
    contributions[static_cast<std::size_t>(rank)] = local;
    barrier.arrive_and_wait();
    local = contributions[0] + contributions[1];
    barrier.arrive_and_wait();
  }
};

struct DistributedStream : StreamedSource<double>, detail::DistributedBase {};

/// Starts a fit on each of two ranks, which partition the samples at `split`.
template <class M>
auto fit_on_two_ranks(const Matrix<double>& x, Index split, SharedState& state) {
  const auto start = [&](const Matrix<double>& local, int rank) {
    const auto make_communicator = [&state, rank] {
      return detail::Communicator(
          rank, 2, [&state, rank](std::span<double> values) { state.all_reduce(rank, values); });
    };
    return std::async(std::launch::async,
                      [source = DistributedStream{{local}, {make_communicator}}] {
                        return fit_marginals<M>(source, {.subsample = 500});
                      });
  };
  return std::array{start(x.leftCols(split), 0), start(x.rightCols(x.cols() - split), 1)};
}

} // namespace

TEST_CASE("a streamed fit equals the fit in memory, with the same bits on any thread count") {
  const StreamedSource<double> stream{draw_three_rows(50'001)};
  const auto in_memory = fit_marginals<ExponentialPower>(stream.data);
  const auto serial = fit_marginals<ExponentialPower>(stream, {.threads = 1});
  const auto parallel = fit_marginals<ExponentialPower>(stream, {.threads = 5});
  for (std::size_t row = 0; row < 3; ++row) {
    CHECK(serial[row].exponent() == approx_relative(in_memory[row].exponent(), 1e-9));
    CHECK(serial[row].scale() == approx_relative(in_memory[row].scale(), 1e-9));
    CHECK(serial[row].scale() == parallel[row].scale());
  }
  CHECK(fit_marginals(stream.data, ExponentialPower::fit_cdf)[1].exponent() ==
        approx_relative(1.5, 0.03));
}

TEST_CASE("a model without statistics is fitted to a stratified subsample of a stream") {
  const StreamedSource<float> ramp{Eigen::RowVectorXf::LinSpaced(100'000, 0, 2)};
  const auto fit = [&](int seed) {
    return fit_marginals<support::MinimalExponential>(ramp, {.subsample = 200, .seed = seed})[0]
        .mean;
  };
  CHECK(fit(1) == approx_relative(1, 1e-3));
  CHECK(fit(1) == fit(1));
  CHECK(fit(1) != fit(2));
}

TEST_CASE("ranks agree with one process, and fail together") {
  Matrix<double> x = draw_three_rows(3000);
  SharedState state;
  const double expected_exponent = fit_marginals<ExponentialPower>(x)[2].exponent();
  for (const Index split : {0, 1000}) {
    for (auto& rank : fit_on_two_ranks<ExponentialPower>(x, split, state))
      CHECK(rank.get()[2].exponent() == approx_relative(expected_exponent, 1e-9));
  }
  const double expected_mean =
      fit_marginals<support::MinimalExponential>(StreamedSource<double>{x}, {.subsample = 500})[1]
          .mean;
  for (auto& rank : fit_on_two_ranks<support::MinimalExponential>(x, 1000, state))
    CHECK(rank.get()[1].mean == expected_mean);
  x(1, 2500) = NAN;
  for (auto& rank : fit_on_two_ranks<ExponentialPower>(x, 1000, state))
    CHECK_THROWS_INVALID_INPUT(rank.get(), "channel 1");
}

TEST_CASE("fit_marginals names the row that cannot be fitted") {
  StreamedSource<double> stream{draw_three_rows(500)};
  CHECK_THROWS_INVALID_INPUT(fit_marginals<Gamma>(stream), "support");
  CHECK_THROWS_INVALID_INPUT(fit_marginals<Gamma>(stream.data), "support");
  stream.data.row(1).setConstant(3);
  CHECK_THROWS_INVALID_INPUT(fit_marginals<ExponentialPower>(stream),
                             "channel 1: all samples are equal to 3");
  CHECK_THROWS_INVALID_INPUT(fit_marginals<ExponentialPower>(stream.data),
                             "channel 1: ExponentialPower::fit: every sample equals 3");
  stream.data(0, 321) = INFINITY;
  CHECK_THROWS_INVALID_INPUT(fit_marginals<ExponentialPower>(stream), "channel 0, sample 321");
  CHECK_THROWS_INVALID_INPUT(fit_marginals<support::MinimalExponential>(stream),
                             "channel 0, sample 321");
  CHECK_THROWS_INVALID_INPUT(fit_marginals<Gamma>(StreamedSource<double>{}), "empty");
  CHECK_THROWS_INVALID_INPUT(fit_marginals<Gamma>(Matrix<double>(3, 0)), "empty");
}
