// Changes of coordinates, and their composition.
#pragma once

#include <nisica/transform/bases.hpp>
#include <nisica/transform/blocks.hpp>
#include <nisica/transform/chain.hpp>
#include <nisica/transform/concepts.hpp>
#include <nisica/transform/dc_split.hpp>
#include <nisica/transform/fourier.hpp>
#include <nisica/transform/high_pass.hpp>
#include <nisica/transform/linear.hpp>
#include <nisica/transform/stft.hpp>
#include <nisica/transform/whitening.hpp>
