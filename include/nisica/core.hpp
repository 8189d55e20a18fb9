// Matrices, errors, random streams, threads, sample sources and vector math.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/core/version.hpp>
#include <nisica/data/source.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/linalg/unitary.hpp>
#include <nisica/parallel/thread_pool.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/dispatch.hpp>
#include <nisica/simd/math.hpp>
