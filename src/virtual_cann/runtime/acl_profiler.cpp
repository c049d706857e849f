// The profiler's entry points. They let programs link, and point to the simulator's own timeline.
#include <acl/acl_prof.h>

#include "core/base/log.hpp"

struct aclprofConfig {};

aclError aclprofInit(const char*, size_t) {
  plait::log::warn("the virtual CANN has no profiler: `plait run --trace FILE` writes a timeline");
  return ACL_SUCCESS;
}

aclError aclprofFinalize() { return ACL_SUCCESS; }

aclprofConfig* aclprofCreateConfig(uint32_t*, uint32_t, aclprofAicoreMetrics,
                                   const aclprofAicoreEvents*, uint64_t) {
  static aclprofConfig only;
  return &only;
}

aclError aclprofDestroyConfig(const aclprofConfig*) { return ACL_SUCCESS; }
aclError aclprofStart(const aclprofConfig*) { return ACL_SUCCESS; }
aclError aclprofStop(const aclprofConfig*) { return ACL_SUCCESS; }
