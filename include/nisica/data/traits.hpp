// The optional capabilities of a SampleSource. Each is a base class and not a member name, so that
// no member of a user's source enables one by coincidence.
#pragma once

#include <nisica/data/source.hpp>
#include <nisica/parallel/communicator.hpp>

#include <concepts>
#include <functional>

namespace nisica::detail {

/// The base of a source that holds one rank's part of the samples.
struct DistributedBase {
  std::function<Communicator()> make_communicator;
};

/// A source whose samples can be read in place.
template <class Source>
concept InMemory = std::derived_from<Source, MatrixSource<typename Source::Scalar>>;

template <class X>
concept IsDistributed = std::derived_from<X, DistributedBase>;

/// Data whose samples are all in this process's memory.
template <class X>
concept Resident = InMemory<SourceOf<X>> && !IsDistributed<X>;

template <SampleData X>
Communicator make_communicator(const X& x) {
  if constexpr (IsDistributed<X>) {
    return x.DistributedBase::make_communicator();
  } else {
    return {};
  }
}

} // namespace nisica::detail
