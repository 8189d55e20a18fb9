// Combines partial results over threads and ranks.
//
// A partial result is one field, or a struct whose `list_fields(FieldList&)` adds its fields. A
// field is a double or an Eigen matrix, which is summed; a `Maxima`; or a `std::vector`, which is
// concatenated over threads and stays on its own rank.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/parallel/communicator.hpp>

#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A field that is reduced to its elementwise maximum.
struct Maxima {
  Vector<double> values;
};

/// Refers to the fields of a partial result, so that one function reduces results of any type.
class FieldList {
public:
  template <class Sums>
  explicit FieldList(Sums& sums) {
    add(sums);
  }

  template <class... Fields>
  void add(Fields&... fields) {
    (add_field(fields), ...);
  }

  /// Adds `term`, which has the same fields, to these.
  NISICA_FUNCTION void merge(const FieldList& term) const;
  /// Multiplies the fields that are summed by `factor`.
  NISICA_FUNCTION void scale(double factor) const;
  /// Replaces each field by its reduction over all ranks, and returns the sum of their
  /// `sample_count`, in one collective.
  NISICA_FUNCTION Index reduce_over_ranks(Communicator& communicator, Index sample_count) const;

private:
  static constexpr std::size_t max_field_count = 8;

  struct Field {
    std::span<double> summands;
    std::span<double> maxima;
    void* list;
    void (*append)(void* list, const void* other_list);
  };

  template <class Sums>
  void add_field(Sums& sums) {
    sums.list_fields(*this);
  }

  void add_field(double& field) { add_next().summands = {&field, 1}; }
  void add_field(Maxima& field) { add_next().maxima = get_reals(field.values); }

  template <ParameterScalar S, int Cols>
  void add_field(Eigen::Matrix<S, Eigen::Dynamic, Cols>& field) {
    add_next().summands = get_reals(field);
  }

  template <class Item>
  void add_field(std::vector<Item>& field) {
    add_next() = {{}, {}, &field, [](void* list, const void* other_list) {
                    for (const Item& item : *static_cast<const std::vector<Item>*>(other_list))
                      static_cast<std::vector<Item>*>(list)->push_back(item);
                  }};
  }

  Field& add_next() { return fields_.at(field_count_++); }

  std::array<Field, max_field_count> fields_{};
  std::size_t field_count_ = 0;
};

/// The reduction of partial results over all samples on all ranks.
template <class Sums>
struct Reduction {
  Sums sums;
  Index sample_count = 0;

  /// The sums divided by the sample count. Maxima and lists are unchanged.
  Sums compute_means() && {
    FieldList(sums).scale(1 / static_cast<double>(sample_count));
    return std::move(sums);
  }
};

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/parallel/impl/reduction.hpp>
#endif
