// The default thread count: the CPUs that this process may use, which in a container or a batch job
// are fewer than the machine has.
#pragma once

#include <nisica/core/linkage.hpp>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace nisica::detail {

/// The lowest CPU quota, in CPUs, of a process's control groups and their ancestors; infinite if
/// there is none. `membership_path` lists the groups, which are mounted under `mount_path`. The
/// formats are in the Linux kernel's admin-guide/cgroup-v2.rst and scheduler/sched-bwc.rst.
NISICA_COLD inline double read_cpu_quota(const std::string& membership_path,
                                         const std::string& mount_path) {
  double lowest_quota = std::numeric_limits<double>::infinity();
  std::ifstream membership(membership_path);
  for (std::string id, controllers, group; std::getline(membership, id, ':') &&
                                           std::getline(membership, controllers, ':') &&
                                           std::getline(membership, group);) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    for (group += '/'; group.find('/') != std::string::npos;) {
      group.erase(group.rfind('/'));
      double quota = 0; // "max" and -1 mean no quota
      double period = 0;
      if (is_version_2) {
        std::ifstream(mount_path + group + "/cpu.max") >> quota >> period;
      } else {
        std::ifstream(mount_path + "/cpu" + group + "/cpu.cfs_quota_us") >> quota;
        std::ifstream(mount_path + "/cpu" + group + "/cpu.cfs_period_us") >> period;
      }
      if (quota > 0 && period > 0) lowest_quota = std::min(lowest_quota, quota / period);
    }
  }
  return lowest_quota;
}

/// The CPUs in the calling thread's affinity mask, limited by the control group's quota.
inline int count_available_cpus() {
#ifdef __linux__
  static const double quota = std::ceil(read_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
  if (cpu_set_t mask; sched_getaffinity(0, sizeof mask, &mask) == 0)
    return static_cast<int>(std::min<double>(CPU_COUNT(&mask), quota));
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

} // namespace nisica::detail
