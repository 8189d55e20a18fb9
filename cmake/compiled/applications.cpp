// The part of nisica::compiled for `iva`, `Stft`, `denoise` and `inpaint`.
#include <nisica/iva/impl/fit.hpp>
#include <nisica/iva/impl/model.hpp>
#include <nisica/iva/impl/source_models.hpp>
#include <nisica/restoration/impl/denoiser.hpp>
#include <nisica/restoration/impl/restore.hpp>
#include <nisica/transform/impl/frames.hpp>
