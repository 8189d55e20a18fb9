// The definitions for parallel/execution_context.hpp.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/function.hpp>
#include <nisica/parallel/execution_context.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <vector>

namespace nisica::detail {

NISICA_FUNCTION ExecutionContext::ExecutionContext(const char* function_name, int threads,
                                                   Communicator communicator)
    : function_name_(function_name), threads_(threads),
      state_(communicator.call_with_error_propagation([&] {
        check_thread_count(function_name, threads);
        return make_shared_object<State>(threads, communicator);
      })) {}

[[gnu::cold]] NISICA_FUNCTION void
ExecutionContext::check_shared_settings(std::initializer_list<SharedSetting> settings) const {
  if (get_rank_count() == 1) return;
  std::vector<double> values;
  for (const SharedSetting& setting : settings) values.push_back(setting.value);
  values = get_communicator().gather(values);
  for (std::size_t index = settings.size(); index < values.size(); ++index) {
    const std::size_t setting = index % settings.size();
    check_argument(values[index] == values[setting], function_name_, ": ",
                   std::data(settings)[setting].name,
                   " differs across MPI ranks: ", values[setting], " on rank 0, ", values[index],
                   " on rank ", index / settings.size());
  }
}

[[gnu::cold]] NISICA_FUNCTION void ExecutionContext::select_common_instruction_set() const {
  const InstructionSet active = get_active_instruction_set();
  if (get_rank_count() == 1) return;
  const auto local = static_cast<double>(active);
  const std::vector<double> all = get_communicator().gather({&local, 1});
  const auto narrowest = static_cast<InstructionSet>(*std::min_element(all.begin(), all.end()));
  call_with_error_context(
      [&] {
        get_active_instruction_set() =
            find_instruction_set("another MPI rank's instruction set", get_name(narrowest));
      },
      function_name_);
}

} // namespace nisica::detail
