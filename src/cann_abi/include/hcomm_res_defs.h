/* Engines, protocols and the ends of a link. */
#ifndef PLAIT_CANN_HCOMM_RES_DEFS_H
#define PLAIT_CANN_HCOMM_RES_DEFS_H

#include <arpa/inet.h>
#include <plait_cann/abi.h>
#include <securec.h>

PLAIT_ABI_BEGIN

typedef int32_t HcommResult;
/* A stream of tasks with notifies of its own. It is not a thread of the host. */
typedef uint64_t ThreadHandle;
typedef uint64_t ChannelHandle;

/* Who issues tasks. With _TS, the device's task scheduler then runs them in stream order. */
typedef enum {
  COMM_ENGINE_RESERVED = -1,
  COMM_ENGINE_CPU,
  COMM_ENGINE_CPU_TS,
  COMM_ENGINE_AICPU,
  COMM_ENGINE_AICPU_TS,
  COMM_ENGINE_AIV,
  COMM_ENGINE_CCU
} CommEngine;

typedef enum {
  COMM_PROTOCOL_RESERVED = -1,
  COMM_PROTOCOL_HCCS,
  COMM_PROTOCOL_ROCE,
  COMM_PROTOCOL_PCIE,
  COMM_PROTOCOL_SIO,
  COMM_PROTOCOL_UB_CTP,
  COMM_PROTOCOL_UBC_TP,
  COMM_PROTOCOL_UB_MEM,
  COMM_PROTOCOL_UBOE,
  COMM_PROTOCOL_HCCS_ONLY,
  COMM_PROTOCOL_UB_RTP,
  COMM_PROTOCOL_UBC_CTP = COMM_PROTOCOL_UB_CTP
} CommProtocol;

/* Opens each structure that may grow. */
typedef struct {
  uint32_t version;
  uint32_t magicWord;
  uint32_t size;
  uint32_t reserved;
} CommAbiHeader;

typedef enum {
  COMM_ADDR_TYPE_RESERVED = -1,
  COMM_ADDR_TYPE_IP_V4,
  COMM_ADDR_TYPE_IP_V6,
  COMM_ADDR_TYPE_ID,
  COMM_ADDR_TYPE_EID
} CommAddrType;

typedef enum { THREAD_RES_TYPE_INVALID = -1, THREAD_RES_TYPE_STREAM } ThreadResType;

PLAIT_ABI_CONSTANT(uint32_t, COMM_ADDR_EID_LEN, 16);

typedef struct {
  CommAddrType type;
  __extension__ union {
    uint8_t raws[36];
    struct in_addr addr;
    struct in6_addr addr6;
    uint32_t id;
    uint8_t eid[COMM_ADDR_EID_LEN];
  };
} CommAddr;

typedef enum {
  ENDPOINT_LOC_TYPE_RESERVED = -1,
  ENDPOINT_LOC_TYPE_DEVICE,
  ENDPOINT_LOC_TYPE_HOST
} EndpointLocType;

typedef struct {
  EndpointLocType locType;
  __extension__ union {
    uint8_t raws[60];
    struct {
      uint32_t devPhyId;
      uint32_t superDevId;
      uint32_t serverIdx;
      uint32_t superPodIdx;
    } device;
    struct {
      uint32_t id;
    } host;
  };
} EndpointLoc;

typedef struct {
  CommProtocol protocol;
  CommAddr commAddr;
  EndpointLoc loc;
  uint8_t raws[52];
} EndpointDesc;

/* All ones stands for "not given", and is each enumeration's reserved value. */
static inline HcommResult EndpointDescInit(EndpointDesc* endpoint, uint32_t num) {
  if (num == 0) return 0;
  if (!endpoint) return 2;
  memset(endpoint, 0xFF, num * sizeof *endpoint);
  return 0;
}

PLAIT_ABI_END

#endif
