// The optional members of a MarginalModel. No other header tests for them.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/optional_member.hpp>
#include <nisica/core/random.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/statistics/samples.hpp>

#include <concepts>
#include <utility>

namespace nisica {
namespace detail {

template <class M>
struct ValueType {
  using Type = double;
};

template <class M>
  requires requires { typename M::Value; }
struct ValueType<M> {
  using Type = typename M::Value;
};

template <class M, class V>
concept FitsTo = requires(const Samples<V>& samples) { M::fit(samples); };

template <class M>
  requires(!requires { typename M::Value; } && !FitsTo<M, double> && FitsTo<M, Complex>)
struct ValueType<M> {
  static_assert(sizeof(M) == 0, "MarginalModel: a model of a complex variable must declare "
                                "`using Value = std::complex<double>`");
  using Type = Complex; // so that no other error follows
};

} // namespace detail

/// The type of the model's variable: `M::Value` if it is declared, and otherwise double.
template <class M>
using ValueOf = typename detail::ValueType<M>::Type;

/// The means of a model's statistics: a std::array<double, K>.
template <class M>
using StatisticsOf = decltype(std::declval<const M&>().statistics(ValueOf<M>{}));

// Defines `has_<member>`, and rejects a function of that name with another signature.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define NISICA_MARGINAL_MEMBER(Result, member, parameters, arguments)                              \
  static constexpr bool has_##member = requires(const M& model) {                                  \
    { model.member arguments } -> std::convertible_to<Result>;                                     \
  };                                                                                               \
  static_assert(has_##member || !NISICA_DECLARES_FUNCTION(M, member, arguments),                   \
                "MarginalModel: declare `" #Result " " #member #parameters " const`")
// NOLINTEND(bugprone-macro-parentheses)

namespace detail {

/// Which optional members M has. Instantiating it diagnoses those that are misdeclared.
template <class M>
struct MarginalTraits {
  using Value = ValueOf<M>;

  /// ψ(y) = −d log p / dy.
  NISICA_MARGINAL_MEMBER(Value, score, (Value y), (std::declval<const Value&>()));
  /// dψ / dy.
  NISICA_MARGINAL_MEMBER(Value, slope, (Value y), (std::declval<const Value&>()));
  /// P(Y ≤ y).
  NISICA_MARGINAL_MEMBER(double, cdf, (Value y), (std::declval<const Value&>()));
  /// P(Y > y), which is more accurate than 1 − cdf(y) in the upper tail.
  NISICA_MARGINAL_MEMBER(double, survival, (Value y), (std::declval<const Value&>()));
  /// −E log p, in nats.
  NISICA_MARGINAL_MEMBER(double, entropy, (), ());
  /// E log y, for a positive variable.
  NISICA_MARGINAL_MEMBER(double, mean_log, (), ());
  /// One random variate.
  NISICA_MARGINAL_MEMBER(Value, sample, (Random & random), (std::declval<Random&>()));
  /// The number of fitted parameters.
  NISICA_MARGINAL_MEMBER(Index, parameter_count, (), ());

  static constexpr bool has_statistics = requires(const M& model, Value y) { model.statistics(y); };
  static_assert(
      has_statistics || !requires(M& model, Value y) { model.statistics(y); },
      "MarginalModel: declare `statistics(y) const`");

  static constexpr bool has_improved = requires(const M& model) {
    { model.improved(std::declval<const StatisticsOf<M>&>()) } -> std::same_as<M>;
  };
  static_assert(
      has_improved || !has_statistics ||
          !NISICA_DECLARES_FUNCTION(M, improved, (std::declval<StatisticsOf<M>&>())),
      "MarginalModel: declare `Model improved(const std::array<double, K>& means) const`");

  /// `statistics` also accepts a batch, and `improved` accepts its means.
  static constexpr bool is_summable =
      has_improved && requires(const M& model, BatchOf<Value> y) { model.statistics(y); };

  /// `check_fit(means)` throws InvalidInput if a converged fit from sums is degenerate.
  static constexpr bool has_check_fit =
      requires(const M& model) { model.check_fit(std::declval<const StatisticsOf<M>&>()); };

  /// A model of an angle φ has versions of `log_density` and `statistics` that take the direction
  /// exp(iφ), and so need no arctangent. A direction of zero denotes a sample with no angle.
  static constexpr bool is_directional = requires(const M& model, ComplexBatch<double> direction) {
    { model.direction_log_density(direction) } -> std::same_as<Batch<double>>;
    model.direction_statistics(direction);
  };
};

} // namespace detail
} // namespace nisica

#undef NISICA_MARGINAL_MEMBER
