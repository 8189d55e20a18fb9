// Every entropy, rate and log-loss in the library is in nats. Tables are usually in bits.
#pragma once

#include <numbers>

namespace nisica {

/// Converts `nats` to bits.
constexpr double to_bits(double nats) { return nats / std::numbers::ln2; }

} // namespace nisica
