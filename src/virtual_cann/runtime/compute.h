/* How a framework's compute operators run on a simulated device. The caller does the arithmetic on
 * the host, at once, and the simulator gives the operator its place and its time on a stream:
 *
 *   PlaitSimCatchUp(stream);  PlaitSimViewMemory(...) for each operand;  the arithmetic;
 *   PlaitSimAddOperator(stream, ...);
 *
 * This is private to the toolkit, whose python/plait_torch_npu calls it. */
#pragma once

#include <acl/acl_base.h>

PLAIT_ABI_BEGIN

/* `rows` runs of `length` bytes of device memory, each `pitch` bytes after the one before. */
struct PlaitSimOperand {
  const void* start;
  uint64_t length;
  uint64_t rows;
  uint64_t pitch;
  uint64_t is_written;
};

struct PlaitSimCost {
  /* Floating-point operations in products of matrices, of 16-bit and of wider elements. */
  double flops_16;
  double flops_32;
  /* Read from and written to the device's memory. */
  double bytes;
};

/* Returns when the stream's work has moved its data. Unlike a synchronisation, it neither moves the
 * host's clock nor orders the host's later work after the stream's. */
PLAIT_ABI aclError PlaitSimCatchUp(aclrtStream stream);
/* An address at which the host can reach device memory, for as long as that is allocated. */
PLAIT_ABI aclError PlaitSimViewMemory(const void* start, size_t length, void** view);
PLAIT_ABI aclError PlaitSimAddOperator(aclrtStream stream, const char* name,
                                       const struct PlaitSimOperand* operands, size_t count,
                                       const struct PlaitSimCost* cost);
/* For a stream that is capturing. Each execution of the graph calls `replay` with `id` and the
 * stream that it runs on, to go through the calls above. That leaves `failure` empty, or says why
 * not. */
typedef void (*PlaitSimReplay)(uint64_t id, aclrtStream stream, char* failure, size_t room);
PLAIT_ABI aclError PlaitSimCaptureOperator(aclrtStream stream, PlaitSimReplay replay, uint64_t id);
/* Says that the calling thread gives the stream's device a framework's work, as adding an operator
 * does. That changes what its polls mean, and makes a race fail the job. */
PLAIT_ABI aclError PlaitSimNoteFramework(aclrtStream stream);
/* A training step ends when the stream gets here. */
PLAIT_ABI aclError PlaitSimEndStep(aclrtStream stream);

PLAIT_ABI_END
