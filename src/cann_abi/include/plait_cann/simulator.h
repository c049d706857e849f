/* What only the virtual CANN offers, from libascendcl.so. A program that must also run on NPUs
 * looks these up with dlsym. The first two act on the host of the calling thread's device. */
#ifndef PLAIT_CANN_SIMULATOR_H
#define PLAIT_CANN_SIMULATOR_H

#include <acl/acl_base.h>

PLAIT_ABI_BEGIN

/* Simulated seconds since the job began. Issuing tasks and waiting for them move this clock. */
PLAIT_ABI aclError PlaitSimGetTime(double* seconds);
/* Stands for work on the host, which otherwise takes no simulated time. It returns at once. */
PLAIT_ABI aclError PlaitSimSpendTime(double seconds);
/* Has `plait run` exit with 1, for code that cannot choose its process's exit status. */
PLAIT_ABI aclError PlaitSimFailJob(void);

PLAIT_ABI_END

#endif
