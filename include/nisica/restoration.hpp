// Denoising and inpainting of images, with a density of their patches as the prior.
#pragma once

#include <nisica/restoration/denoiser.hpp>
#include <nisica/restoration/noise_level.hpp>
#include <nisica/restoration/options.hpp>
#include <nisica/restoration/restore.hpp>
