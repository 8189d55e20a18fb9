// Rounding noise is not a component, and a weak signal is.
#include "sweep.hpp"

#include <nisica/io/npy.hpp>

#include <support/fits.hpp>

using namespace nisica;

namespace {

using Storage = std::function<Matrix<double>(const Matrix<double>&)>;

Matrix<double> round_to_float(const Matrix<double>& x) {
  return x.cast<float>().eval().cast<double>();
}

Matrix<double> apply_average_reference(const Matrix<double>& x) {
  const Matrix<float> narrow = x.cast<float>();
  return (narrow.rowwise() - narrow.colwise().mean()).eval().cast<double>();
}

/// The ways in which data with a standard deviation of about 25 is commonly stored.
std::vector<std::pair<std::string, Storage>> list_storage_formats() {
  const auto round_to = [](double step) {
    return [step](const Matrix<double>& x) -> Matrix<double> {
      return (x / step).array().round() * step;
    };
  };
  const auto apply_high_pass = [](const Matrix<double>& x) -> Matrix<double> {
    Matrix<double> y = 1e-6 * x;
    for (Index t = 1; t < x.cols(); ++t)
      y.col(t) = 0.97 * (y.col(t - 1) + 1e-6 * (x.col(t) - x.col(t - 1)));
    return y;
  };
  return {
      {"float", round_to_float},
      {"float, then scaled", [](const Matrix<double>& x) -> Matrix<double> { return 1e-6 * x; }},
      {"float, then filtered", apply_high_pass},
      {"int16 over the full range",
       [=](const Matrix<double>& x) { return round_to(1)(x * (32000 / x.cwiseAbs().maxCoeff())); }},
      {"truncated to int16",
       [](const Matrix<double>& x) -> Matrix<double> {
         return (50 * x).cast<int>().eval().cast<double>();
       }},
      {"integers", round_to(1)},
      {"4 decimals", round_to(1e-4)},
      {"3 decimals in float",
       [=](const Matrix<double>& x) { return round_to_float(round_to(1e-3)(x)); }},
      {"2 decimals in float",
       [=](const Matrix<double>& x) { return round_to_float(round_to(1e-2)(x)); }},
      {"float16", [](const Matrix<double>& x) -> Matrix<double> {
         return x.cast<Eigen::half>().eval().cast<double>();
       }}};
}

void check_full_rank(const std::string& name, Index n, double condition_number,
                     const Storage& store) {
  sweep::for_each_seed(
      name + ", n = " + std::to_string(n),
      [&](Random& random) {
        const auto mixture =
            sweep::mix(sweep::draw_matrix<double>(n, 5000, sweep::draw_laplace, random), random,
                       condition_number);
        CHECK(whiten(store(mixture.x)).outputs() == n);
      },
      n > 8 ? 3 : sweep::seed_count);
}

} // namespace

TEST_CASE("an average reference lowers the rank by 1 in every storage format") {
  for (const auto& format : list_storage_formats()) {
    sweep::for_each_seed(format.first, [&](Random& random) {
      Matrix<double> mixing = Matrix<double>::Zero(9, 8);
      mixing.topRows(8) = support::draw_mixing_matrix<double>(8, 3, random, 50);
      const Matrix<double> x = support::compute_product(
          mixing, sweep::draw_matrix<double>(8, 5000, sweep::draw_laplace, random));
      CHECK(whiten(format.second(apply_average_reference(x))).outputs() == 8);
    });
  }
}

TEST_CASE("the average-referenced EEG has rank 31 in every storage format" *
          support::require_real_data()) {
  const Matrix<double> x = load_npy(support::get_data_directory() / "signals/eeg.npy");
  for (const auto& [name, store] : list_storage_formats()) {
    INFO(std::string(name));
    CHECK(whiten(store(apply_average_reference(x))).outputs() == 31);
    CHECK(whiten(store(x)).outputs() == 32);
  }
}

TEST_CASE("ill-conditioned data keeps its full rank") {
  const auto round_to_24_bits = [](const Matrix<double>& x) -> Matrix<double> {
    return (x * (8e6 / x.cwiseAbs().maxCoeff())).array().round();
  };
  for (const Index n : {2, 4, 8}) {
    check_full_rank("24-bit integers", n, 1e5, round_to_24_bits);
    check_full_rank("double", n, 1e8, [](const Matrix<double>& x) { return x; });
    check_full_rank("float", n, 1e6, round_to_float);
  }
  check_full_rank("float", 64, 1e5, round_to_float);
  check_full_rank("mains interference", 8, 3, [&](const Matrix<double>& x) {
    return round_to_24_bits(
        x.rowwise() +
        8000 * Eigen::RowVectorXd::LinSpaced(x.cols(), 0, 1571).array().sin().matrix());
  });
  check_full_rank("an offset of 8e6", 8, 3, [](const Matrix<double>& x) -> Matrix<double> {
    return (15 * x.array() + 8e6).round();
  });
}

TEST_CASE("one weak direction is kept if it holds a source") {
  for (const double weakness : {1e-5, 1e-8}) {
    sweep::for_each_seed(std::to_string(std::log10(weakness)), [&](Random& random) {
      Matrix<double> left = random_unitary(6, random);
      left.col(5) *= weakness;
      const support::LinearMixture<double> mixture(
          sweep::draw_matrix<double>(6, 20000, sweep::draw_laplace, random),
          support::compute_product(left, random_unitary(6, random)));
      sweep::check_sources(ica(weakness > 1e-6 ? round_to_float(mixture.x) : mixture.x), mixture);
    });
  }
}

TEST_CASE("a source at twice the rounding noise is kept, and the rounding noise is not") {
  for (const double weakness : {0.0, 6e-3}) {
    for (const bool truncates : {false, true}) {
      sweep::for_each_seed(std::to_string(weakness) + (truncates ? ", truncated" : ", rounded"),
                           [&](Random& random) {
                             Matrix<double> left = 100 * random_unitary(8, random);
                             left.col(7) *= weakness;
                             const Matrix<double> x = support::compute_product(
                                 support::compute_product(left, random_unitary(8, random)),
                                 sweep::draw_base_sources(random));
                             const Matrix<double> stored =
                                 truncates ? x.cast<int>().eval().cast<double>().eval()
                                           : x.array().round().matrix().eval();
                             CHECK(whiten(stored).outputs() == (weakness > 0 ? 8 : 7));
                           });
    }
  }
}

TEST_CASE("the residue of a filtered constant channel is not a component") {
  for (const double offset : {0.0, 5.0}) {
    sweep::for_each_seed(
        "",
        [&](Random& random) {
          const auto base = sweep::mix(sweep::draw_base_sources(random), random);
          Matrix<double> mixing = Matrix<double>::Zero(9, 8);
          mixing.topRows(8) = base.mixing;
          support::LinearMixture<double> mixture(base.sources, mixing);
          mixture.x.row(8) = 1e-15 * random.gaussian(1, 20000).array() + offset;
          sweep::check_sources(ica(mixture.x), mixture);
        },
        5);
  }
}

TEST_CASE("data with more channels than samples can be reduced") {
  sweep::for_each_seed(
      "",
      [](Random& random) {
        support::LinearMixture<double> mixture(
            sweep::draw_matrix<double>(
                3, 150, [](Random& r) { return r.sign(); }, random),
            random.gaussian(160, 3));
        mixture.x += 0.1 * random.gaussian(160, 150);
        sweep::check_sources(ica(mixture.x, {.components = 3}), mixture);
        CHECK_THROWS_INVALID_INPUT(ica(mixture.x), "must exceed the channel count");
      },
      2);
}

TEST_CASE("a reduction keeps the sources that reach only the sensors in smaller units") {
  sweep::for_each_seed(
      "",
      [](Random& random) {
        Vector<double> units = Vector<double>::Constant(40, 1e-5);
        units.tail(20).setConstant(1e-13);
        Matrix<double> mixing = random.gaussian(40, 10);
        mixing.topRightCorner(20, 3).setZero();
        support::LinearMixture<double> mixture(
            sweep::draw_matrix<double>(10, 10000, sweep::draw_laplace, random),
            units.asDiagonal() * mixing);
        mixture.x += 0.05 * units.asDiagonal() * random.gaussian(40, 10000);
        sweep::check_sources(ica(mixture.x, {.components = 10}), mixture);
      },
      5);
}
