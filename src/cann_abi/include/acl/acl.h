/* The runtime: devices, memory, streams, events and kernels. */
#ifndef PLAIT_CANN_ACL_H
#define PLAIT_CANN_ACL_H

#include <acl/acl_rt.h>

#endif
