// The definitions for parallel/reduction.hpp.
#pragma once

#include <nisica/kernel/vector_operations.hpp>
#include <nisica/parallel/reduction.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace nisica::detail {

NISICA_FUNCTION void FieldList::merge(const FieldList& term) const {
  for (std::size_t index = 0; index < field_count_; ++index) {
    const Field& total = fields_[index];
    const Field& other = term.fields_[index];
    add_multiple(total.summands, 1, other.summands.data());
    for (std::size_t k = 0; k < total.maxima.size(); ++k)
      total.maxima[k] = std::max(total.maxima[k], other.maxima[k]);
    if (total.append != nullptr) total.append(total.list, other.list);
  }
}

NISICA_FUNCTION void FieldList::scale(double factor) const {
  for (const Field& field : fields_) scale_values(field.summands, factor);
}

NISICA_FUNCTION Index FieldList::reduce_over_ranks(Communicator& communicator,
                                                   Index sample_count) const {
  if (communicator.get_rank_count() == 1) return sample_count;
  // Each maximum has one slot per rank, in which the other ranks send zero.
  std::vector<double> message{static_cast<double>(sample_count)};
  for (const Field& field : fields_) {
    for (const double value : field.summands) message.push_back(value);
    for (const double value : field.maxima) {
      for (int rank = 0; rank < communicator.get_rank_count(); ++rank)
        message.push_back(rank == communicator.get_rank() ? value : 0);
    }
  }
  communicator.sum(message);
  const double* next = message.data() + 1;
  for (const Field& field : fields_) {
    for (double& value : field.summands) value = *next++;
    for (double& value : field.maxima) {
      for (int rank = 0; rank < communicator.get_rank_count(); ++rank)
        value = std::max(value, *next++);
    }
  }
  return static_cast<Index>(message[0]);
}

} // namespace nisica::detail
