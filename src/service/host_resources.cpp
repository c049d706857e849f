#include "service/host_resources.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace plait {

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

double available_memory() {
  double least = std::numeric_limits<double>::infinity();
  double amount = 0;
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (word == "MemAvailable:" && meminfo >> amount) least = amount * 1024;
  }
  for (const char* limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::ifstream(limit) >> amount) least = std::min(least, amount);
  }
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0) {
    least = std::min(least, static_cast<double>(limit.rlim_cur));
  }
  return least;
}

}  // namespace plait
