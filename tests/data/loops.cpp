#include <nisica/core/random.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/parallel/cpu_count.hpp>
#include <nisica/statistics/moments.hpp>

#include <support/checks.hpp>
#include <support/files.hpp>
#include <support/streamed_source.hpp>

#include <atomic>
#include <filesystem>
#include <stdexcept>
#include <vector>

using namespace nisica;

TEST_CASE("a masked source holds the retained samples, in memory and streamed") {
  Random random(4);
  const Matrix<double> x = Eigen::RowVectorXd::LinSpaced(900, 0, 899);
  std::vector<bool> skip(900);
  std::vector<double> expected;
  for (std::size_t i = 0; i < skip.size(); ++i) {
    skip[i] = i == 0 || i == 899 || (i < 500 && random.uniform() < 0.3);
    if (!skip[i]) expected.push_back(static_cast<double>(i));
  }
  const detail::SampleMask mask = detail::SampleMask(skip).exclude_samples({0, 7, 8, 200});
  for (const Index index : {200, 8, 7, 0}) expected.erase(expected.begin() + index);

  for (const auto& source :
       {detail::AnySource(x), detail::AnySource(support::StreamedSource<double>{x})}) {
    const Matrix<double> actual =
        detail::collect_tiles({"test", 1}, source.apply_mask(mask).get_tiles());
    CHECK(std::vector<double>(actual.data(), actual.data() + actual.size()) == expected);
  }
  const std::vector<Index> excluded = mask.list_excluded_samples();
  CHECK(excluded.size() + expected.size() == 900);
  for (const Index index : excluded)
    CHECK(std::count(expected.begin(), expected.end(), static_cast<double>(index)) == 0);
}

TEST_CASE("a source owns a temporary matrix, and accepts a strided indexed view") {
  const auto& source = as_source(Matrix<double>(Matrix<double>::Constant(2, 3, 7)));
  const Matrix<double> reuses_freed_memory = Matrix<double>::Zero(2, 3);
  Matrix<double> actual(2, 3);
  source.read(0, actual);
  CHECK(actual == Matrix<double>::Constant(2, 3, 7));

  const Matrix<double> x = Random().gaussian(2, 6);
  as_source(x(detail::all_indices, Eigen::seq(0, 5, 2))).read(0, actual);
  for (Index t = 0; t < 3; ++t) CHECK(actual.col(t) == x.col(2 * t));
}

TEST_CASE("a subsample has one sample from each stratum") {
  const Matrix<double> x = Eigen::RowVectorXd::LinSpaced(1000, 0, 999);
  const Matrix<double> actual = detail::draw_subsample({"test", 1}, detail::AnySource(x), 100, 3);
  REQUIRE(actual.cols() == 100);
  for (Index i = 0; i < 100; ++i) CHECK(static_cast<Index>(actual(i)) / 10 == i);
  CHECK(actual != detail::draw_subsample({"test", 1}, detail::AnySource(x), 100, 4));
}

TEST_CASE("a reduction has the same bits on any thread count") {
  const Matrix<double> x = Random(5).gaussian(8, 100001);
  REQUIRE(detail::Partition(x.cols(), Index{8} * 28).size() > 8);
  const auto compute_covariance = [&](int threads) {
    return detail::compute_moments({"test", threads}, detail::AnySource(x).get_tiles()).covariance;
  };
  const Matrix<double> centered = x.colwise() - x.rowwise().mean();
  const Matrix<double> expected = centered.lazyProduct(centered.transpose()) / x.cols();
  CHECK(support::compute_max_abs_difference(compute_covariance(1), expected) < 1e-13);
  CHECK(compute_covariance(2) == compute_covariance(1));
  CHECK(compute_covariance(8) == compute_covariance(1));
}

TEST_CASE("a pool rethrows the exception of the lowest failing task, and stays usable") {
  ThreadPool pool(4);
  const auto fail_from_ten = [](Index task) {
    if (task >= 10) throw std::runtime_error(std::to_string(task));
  };
  for (int round = 0; round < 50; ++round) {
    CHECK_THROWS_WITH(pool.for_each(100, fail_from_ten), "10");
    std::atomic<Index> sum = 0;
    pool.for_each(100, [&](Index task) { sum += task; });
    CHECK(sum == 4950);
  }
  CHECK_THROWS_INVALID_INPUT(ThreadPool(-1), "threads = -1");
}

TEST_CASE("a task can use the pool that runs it") {
  ThreadPool pool(4);
  std::atomic<Index> sum = 0;
  pool.for_each(10,
                [&](Index outer) { pool.for_each(10, [&](Index i) { sum += 10 * outer + i; }); });
  CHECK(sum == 4950);
}

TEST_CASE("the CPU quota is the lowest of a control group and its ancestors") {
  const support::TemporaryDirectory directory;
  for (const char* group : {"job/step", "cpu/job"}) create_directories(directory / group);
  const auto read_quota = [&](const std::string& membership) {
    return detail::read_cpu_quota(directory.write_file("membership", membership), directory / ".");
  };
  directory.write_file("job/step/cpu.max", "max 100000\n");
  CHECK(read_quota("0::/job/step\n") == detail::infinity);
  directory.write_file("job/cpu.max", "250000 100000\n");
  CHECK(read_quota("0::/job/step\n") == 2.5);
  directory.write_file("cpu.max", "50000 100000\n");
  CHECK(read_quota("0::/\n") == 0.5);

  directory.write_file("cpu/job/cpu.cfs_period_us", "100000\n");
  directory.write_file("cpu/job/cpu.cfs_quota_us", "-1\n");
  CHECK(read_quota("3:cpu,cpuacct:/job\n") == detail::infinity);
  directory.write_file("cpu/job/cpu.cfs_quota_us", "300000\n");
  CHECK(read_quota("4:cpuset:/other\n3:cpu,cpuacct:/job\n") == 3);
}
