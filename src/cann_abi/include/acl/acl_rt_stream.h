/* Streams, events and graph capture. Programs include acl/acl_rt.h. */
#ifndef PLAIT_CANN_ACL_RT_STREAM_H
#define PLAIT_CANN_ACL_RT_STREAM_H

#include <acl/acl_base.h>

PLAIT_ABI_BEGIN

#define ACL_STREAM_FAST_LAUNCH 0x1U
#define ACL_STREAM_FAST_SYNC 0x2U
#define ACL_CONTINUE_ON_FAILURE 0x0U
#define ACL_STOP_ON_FAILURE 0x1U
#define ACL_EVENT_SYNC 0x1U
#define ACL_EVENT_CAPTURE_STREAM_PROGRESS 0x2U
#define ACL_EVENT_TIME_LINE 0x8U

typedef enum aclrtStreamStatus {
  ACL_STREAM_STATUS_COMPLETE,
  ACL_STREAM_STATUS_NOT_READY,
  ACL_STREAM_STATUS_RESERVED = 0xFFFF
} aclrtStreamStatus;

typedef enum aclrtEventRecordedStatus {
  ACL_EVENT_RECORDED_STATUS_NOT_READY,
  ACL_EVENT_RECORDED_STATUS_COMPLETE
} aclrtEventRecordedStatus;

PLAIT_ABI aclError aclrtCreateStream(aclrtStream* stream);
PLAIT_ABI aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority,
                                               uint32_t flag);
PLAIT_ABI aclError aclrtDestroyStream(aclrtStream stream);
PLAIT_ABI aclError aclrtDestroyStreamForce(aclrtStream stream);
PLAIT_ABI aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode);
PLAIT_ABI aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status);
/* This is where a task's failure shows. */
PLAIT_ABI aclError aclrtSynchronizeStream(aclrtStream stream);
/* In milliseconds; -1 waits for ever. */
PLAIT_ABI aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout);

/* The function runs on a thread of the runtime, holds the stream, and must not call the runtime. */
typedef void (*aclrtHostFunc)(void* args);
PLAIT_ABI aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc fn, void* args);

PLAIT_ABI aclError aclrtCreateEvent(aclrtEvent* event);
PLAIT_ABI aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag);
PLAIT_ABI aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag);
PLAIT_ABI aclError aclrtDestroyEvent(aclrtEvent event);
PLAIT_ABI aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
PLAIT_ABI aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream);
PLAIT_ABI aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);
PLAIT_ABI aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status);
PLAIT_ABI aclError aclrtSynchronizeEvent(aclrtEvent event);
PLAIT_ABI aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout);
PLAIT_ABI aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent);

/* A capturing stream keeps its tasks for a graph instead of running them. */
typedef void* aclmdlRI;

typedef enum {
  ACL_MODEL_RI_CAPTURE_MODE_GLOBAL,
  ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL,
  ACL_MODEL_RI_CAPTURE_MODE_RELAXED
} aclmdlRICaptureMode;

typedef enum {
  ACL_MODEL_RI_CAPTURE_STATUS_NONE,
  ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE,
  ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED
} aclmdlRICaptureStatus;

PLAIT_ABI aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode);
PLAIT_ABI aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                          aclmdlRI* modelRI);
PLAIT_ABI aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* modelRI);
PLAIT_ABI aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode);
PLAIT_ABI aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream);
PLAIT_ABI aclError aclmdlRIDestroy(aclmdlRI modelRI);

PLAIT_ABI_END

#endif
