/* What Plait's Python package tells the virtual CANN about a program, so that a report can name its
 * lines and its groups, and find its deadlocks. It is no public interface. */
#ifndef PLAIT_CANN_PYTHON_HOOKS_H
#define PLAIT_CANN_PYTHON_HOOKS_H

#include <acl/acl_base.h>

PLAIT_ABI_BEGIN

/* It is called on the thread that makes or uses the named communicator, and may answer by calling
 * PlaitSimDescribeCall. Null removes it. */
typedef void (*PlaitSimDescriber)(const char* communicator);
PLAIT_ABI void PlaitSimSetDescriber(PlaitSimDescriber describer);
/* Each text may be empty. `reduction` is what the program has asked for, whatever HCCL is given. */
PLAIT_ABI aclError PlaitSimDescribeCall(const char* line, const char* group, const char* reduction);

/* A plait::cann::ThreadState, for the id that the kernel gives a thread of this process. */
PLAIT_ABI int PlaitSimGetThreadState(int thread);
/* Says that this process, at this line, can go on only if another one does. That holds for a
 * second. It does nothing in a process that has not used the runtime. */
PLAIT_ABI aclError PlaitSimReportStall(const char* line);

PLAIT_ABI_END

#endif
