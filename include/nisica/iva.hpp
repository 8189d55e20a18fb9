// Independent vector analysis: the separation of sound that was recorded in a room.
#pragma once

#include <nisica/iva/fit.hpp>
#include <nisica/iva/model.hpp>
#include <nisica/iva/source_models.hpp>
#include <nisica/iva/stage.hpp>
#include <nisica/iva/updates.hpp>
#include <nisica/transform/stft.hpp>
