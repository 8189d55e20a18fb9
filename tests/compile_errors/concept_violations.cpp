// Each ERROR_CASE above 0 violates one concept, and must fail to compile with a short diagnostic
// that names the missing member. ERROR_CASE=0 is the control: it must compile.
#include <compile_errors/headers.hpp>

struct LaplaceMarginal {
#if ERROR_CASE != 1
  static double log_density(double y) { return -std::abs(y) - std::log(2); }
#endif
#if ERROR_CASE != 2
  static double score(double y) { return std::copysign(1, y); }
#endif
  static LaplaceMarginal fit(const nisica::Samples<>& /*samples*/) { return {}; }
};

struct ScaleByTwo {
  static Eigen::MatrixXd forward(const Eigen::MatrixXd& x) { return 2 * x; }
#if ERROR_CASE != 3
  static double log_jacobian(const Eigen::MatrixXd& x) { return std::log(2) * double(x.rows()); }
#endif
};

struct RampSource {
  using Scalar = double;
  static nisica::Index rows() { return 1; }
  static nisica::Index cols() { return 9; }
#if ERROR_CASE != 4
  static void read(nisica::Index first_sample, nisica::Block<double> block) {
    block.setConstant(double(first_sample));
  }
#endif
};

struct NoOpOptimizer {
#if ERROR_CASE != 5
  static bool step(auto& /*walk*/) { return false; }
#endif
};

struct ForwardingContrast {
#if ERROR_CASE != 6
  template <nisica::Wanted outputs, class S>
  void evaluate(nisica::Tile<S> y, nisica::RowSums& sums) const {
    nisica::Kurtosis{}.evaluate<outputs>(y, sums);
  }
#endif
};

struct CauchyMarginal {
  template <nisica::Number T>
  static T log_density(T y) {
#if ERROR_CASE == 11
    return -std::log(std::numbers::pi * (1 + y * y));
#else
    return -nisica::log(std::numbers::pi * (1 + y * y));
#endif
  }

  template <nisica::Number T>
  static T score(T y) {
    return 2 * y / (1 + y * y);
  }

  static CauchyMarginal fit(const nisica::Samples<>& /*samples*/) { return {}; }
};

struct CircularGaussianMarginal {
#if ERROR_CASE != 12
  using Value = nisica::Complex;
#endif
  static double log_density(nisica::Complex y) {
    return -std::norm(y) - std::log(std::numbers::pi);
  }
  static nisica::Complex score(nisica::Complex y) { return 2.0 * y; }
  static CircularGaussianMarginal fit(const nisica::Samples<nisica::Complex>& /*samples*/) {
    return {};
  }
};

#if ERROR_CASE == 7
using Data = Eigen::MatrixXi;
#else
using Data = Eigen::MatrixXd;
#endif

// Each case instantiates only the call that it tests, to reduce compile time.
void call_library([[maybe_unused]] const Data& x) {
#if ERROR_CASE == 0 || ERROR_CASE == 1 || ERROR_CASE == 2
  [[maybe_unused]] const nisica::Likelihood<LaplaceMarginal> contrast;
#endif
#if ERROR_CASE == 0 || ERROR_CASE == 3
  nisica::multi_information_change(ScaleByTwo{}, x);
#endif
#if ERROR_CASE == 0 || ERROR_CASE == 4
  nisica::ica(RampSource{}, {.seed = 1});
#endif
#if ERROR_CASE == 0 || ERROR_CASE == 5
  nisica::ica(x, NoOpOptimizer{}, {.seed = 1});
#endif
#if ERROR_CASE == 0 || ERROR_CASE == 6
  nisica::ica(x, ForwardingContrast{}, nisica::FastIca{});
#endif
#if ERROR_CASE == 0 || ERROR_CASE == 7
  nisica::ica(x);
#endif
#if ERROR_CASE == 0 || ERROR_CASE == 11
  nisica::ica(x, nisica::Likelihood<CauchyMarginal>{});
#endif
#if ERROR_CASE == 0 || ERROR_CASE == 12
  [[maybe_unused]] const nisica::Likelihood<CircularGaussianMarginal> complex_contrast;
#endif
#if ERROR_CASE == 8
  nisica::ica(x, 20);
#elif ERROR_CASE == 9
  nisica::ica(x, nisica::PhaseModel{});
#elif ERROR_CASE == 10
  struct NearMiss : nisica::LogCosh {
    bool has_cusp() { return true; } // not const
  };
  nisica::detail::check_contrast_members<NearMiss, double>();
#endif
}
