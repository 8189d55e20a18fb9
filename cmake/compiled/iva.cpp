// The part of nisica::compiled for `iva` and `Stft`.
#include <nisica/iva/impl/fit.hpp>
#include <nisica/iva/impl/model.hpp>
#include <nisica/iva/impl/source_models.hpp>
#include <nisica/transform/impl/frames.hpp>
