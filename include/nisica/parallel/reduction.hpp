// Combines partial results over threads and ranks, in a fixed order, so that any thread count gives
// the same bits.
//
// A partial result is one field, or a struct whose `get_fields()` returns `std::tie` of its fields.
// A field is a double or an Eigen matrix, which is summed; a `Maxima`; or a `std::vector`, which is
// concatenated over threads and stays on its own rank.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/parallel/communicator.hpp>

#include <algorithm>
#include <mutex>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A field that is reduced to its elementwise maximum.
struct Maxima {
  Vector<double> values;
};

template <class Sums>
auto get_fields(Sums& sums) {
  if constexpr (requires { sums.get_fields(); }) {
    return sums.get_fields();
  } else {
    return std::tie(sums);
  }
}

template <class Sums, class Function>
void for_each_field(Sums& sums, const Function& function) {
  std::apply([&](auto&... fields) { (function(fields), ...); }, get_fields(sums));
}

/// The real numbers of a field that are summed.
inline std::span<double> get_summands(double& field) { return {&field, 1}; }
inline std::span<double> get_summands(Maxima& /*field*/) { return {}; }

template <class Item>
std::span<double> get_summands(std::vector<Item>& /*field*/) {
  return {};
}

template <ParameterScalar S, int Cols>
std::span<double> get_summands(Eigen::Matrix<S, Eigen::Dynamic, Cols>& field) {
  return {as_reals(field.data()), static_cast<std::size_t>(reals_per_scalar<S> * field.size())};
}

template <class Field>
void merge_field(Field& total, Field& term) {
  if constexpr (std::same_as<Field, Maxima>) {
    total.values = total.values.cwiseMax(term.values);
  } else if constexpr (requires { total.push_back(term.front()); }) {
    total.insert(total.end(), term.begin(), term.end());
  } else {
    total += term;
  }
}

/// Merges indexed terms in index order, whatever order they arrive in. A term is merged as soon as
/// all earlier ones have been, so only a few are in memory at once.
template <class Sums>
class OrderedReduction {
public:
  explicit OrderedReduction(Index term_count) : terms_(static_cast<std::size_t>(term_count)) {}

  [[gnu::noinline]] void add_term(Index index, Sums term) {
    const std::scoped_lock lock(mutex_);
    terms_[static_cast<std::size_t>(index)] = std::move(term);
    for (; terms_.front() && next_index_ < terms_.size() && terms_[next_index_]; ++next_index_) {
      std::apply(
          [&](auto&... totals) {
            std::apply([&](auto&... terms) { (merge_field(totals, terms), ...); },
                       get_fields(*terms_[next_index_]));
          },
          get_fields(*terms_.front()));
      terms_[next_index_].reset();
    }
  }

  Sums extract_sum() { return std::move(*terms_.front()); }

private:
  std::vector<std::optional<Sums>> terms_;
  std::size_t next_index_ = 1;
  std::mutex mutex_;
};

/// The fields of a partial result, which travel to the other ranks in one message.
class Message {
public:
  template <class Field>
  void add_field(Field& field) {
    summands_.push_back(get_summands(field));
    if constexpr (std::same_as<Field, Maxima>) maxima_.push_back(get_summands(field.values));
  }

  /// Replaces each field by its reduction over all ranks. Maxima get one slot per rank.
  void reduce(Communicator& communicator) {
    std::vector<double> values;
    for (const std::span<double> field : summands_)
      values.insert(values.end(), field.begin(), field.end());
    for (const std::span<double> field : maxima_) {
      for (int rank = 0; rank < communicator.get_rank_count(); ++rank) {
        for (const double value : field)
          values.push_back(rank == communicator.get_rank() ? value : 0);
      }
    }
    communicator.sum(values);
    auto next = values.begin();
    for (const std::span<double> field : summands_) {
      for (double& value : field) value = *next++;
    }
    for (const std::span<double> field : maxima_) {
      for (int rank = 0; rank < communicator.get_rank_count(); ++rank) {
        for (double& value : field) value = std::max(value, *next++);
      }
    }
  }

private:
  std::vector<std::span<double>> summands_;
  std::vector<std::span<double>> maxima_;
};

/// The reduction of partial results over all samples on all ranks.
template <class Sums>
struct Reduction {
  Sums sums;
  Index sample_count = 0;

  /// The sums divided by the sample count. Maxima and lists are unchanged.
  Sums compute_means() && {
    const double factor = 1 / static_cast<double>(sample_count);
    for_each_field(sums, [factor](auto& field) {
      for (double& value : get_summands(field)) value *= factor;
    });
    return std::move(sums);
  }
};

/// Reduces this rank's sums and sample count over all ranks, in one collective.
template <class Sums>
Reduction<Sums> reduce_over_ranks(Communicator& communicator, Sums sums, Index sample_count) {
  auto count = static_cast<double>(sample_count);
  if (communicator.get_rank_count() > 1) {
    Message message;
    message.add_field(count);
    for_each_field(sums, [&](auto& field) { message.add_field(field); });
    message.reduce(communicator);
  }
  return {std::move(sums), static_cast<Index>(count)};
}

} // namespace nisica::detail
