// In-memory images, preprocessing, patches, mosaics and Gabor fits. Image file I/O is in
// <nisica/io/image_files.hpp>.
#pragma once

#include <nisica/image/gabor.hpp>
#include <nisica/image/gabor_fit.hpp>
#include <nisica/image/image.hpp>
#include <nisica/image/mosaic.hpp>
#include <nisica/image/patch_grid.hpp>
#include <nisica/image/patch_layout.hpp>
#include <nisica/image/patches.hpp>
#include <nisica/image/preprocess.hpp>
#include <nisica/image/psnr.hpp>
