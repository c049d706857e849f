/* HCCL's results, data types and configuration. */
#ifndef PLAIT_CANN_HCCL_TYPES_H
#define PLAIT_CANN_HCCL_TYPES_H

#include <plait_cann/abi.h>

PLAIT_ABI_BEGIN

typedef enum {
  HCCL_SUCCESS,
  HCCL_E_PARA,
  HCCL_E_PTR,
  HCCL_E_MEMORY,
  HCCL_E_INTERNAL,
  HCCL_E_NOT_SUPPORT,
  HCCL_E_NOT_FOUND,
  HCCL_E_UNAVAIL,
  HCCL_E_SYSCALL,
  HCCL_E_TIMEOUT,
  HCCL_E_OPEN_FILE_FAILURE,
  HCCL_E_TCP_CONNECT,
  HCCL_E_ROCE_CONNECT,
  HCCL_E_TCP_TRANSFER,
  HCCL_E_ROCE_TRANSFER,
  HCCL_E_RUNTIME,
  HCCL_E_DRV,
  HCCL_E_PROFILING,
  HCCL_E_CCE,
  HCCL_E_NETWORK,
  HCCL_E_AGAIN,
  HCCL_E_REMOTE,
  HCCL_E_SUSPENDING,
  HCCL_E_OPRETRY_FAIL,
  HCCL_E_OOM,
  HCCL_E_IN_STATUS = 1041,
  HCCL_E_RESERVED
} HcclResult;

typedef void* HcclComm;
typedef void* HcclCommSymWindow;

typedef enum {
  HCCL_REDUCE_SUM,
  HCCL_REDUCE_PROD,
  HCCL_REDUCE_MAX,
  HCCL_REDUCE_MIN,
  HCCL_REDUCE_RESERVED = 255
} HcclReduceOp;

typedef enum {
  HCCL_DATA_TYPE_INT8,
  HCCL_DATA_TYPE_INT16,
  HCCL_DATA_TYPE_INT32,
  HCCL_DATA_TYPE_FP16,
  HCCL_DATA_TYPE_FP32,
  HCCL_DATA_TYPE_INT64,
  HCCL_DATA_TYPE_UINT64,
  HCCL_DATA_TYPE_UINT8,
  HCCL_DATA_TYPE_UINT16,
  HCCL_DATA_TYPE_UINT32,
  HCCL_DATA_TYPE_FP64,
  HCCL_DATA_TYPE_BFP16,
  HCCL_DATA_TYPE_INT128,
  HCCL_DATA_TYPE_HIF8 = 14,
  HCCL_DATA_TYPE_FP8E4M3,
  HCCL_DATA_TYPE_FP8E5M2,
  HCCL_DATA_TYPE_FP8E8M0,
  HCCL_DATA_TYPE_RESERVED = 255
} HcclDataType;

typedef enum {
  HCCL_CMD_INVALID,
  HCCL_CMD_BROADCAST,
  HCCL_CMD_ALLREDUCE,
  HCCL_CMD_REDUCE,
  HCCL_CMD_SEND,
  HCCL_CMD_RECEIVE,
  HCCL_CMD_ALLGATHER,
  HCCL_CMD_REDUCE_SCATTER,
  HCCL_CMD_ALLTOALLV,
  HCCL_CMD_ALLTOALLVC,
  HCCL_CMD_ALLTOALL,
  HCCL_CMD_GATHER,
  HCCL_CMD_SCATTER,
  HCCL_CMD_BATCH_SEND_RECV,
  HCCL_CMD_BATCH_PUT,
  HCCL_CMD_BATCH_GET,
  HCCL_CMD_ALLGATHER_V,
  HCCL_CMD_REDUCE_SCATTER_V,
  HCCL_CMD_BARRIER = 103,
  HCCL_CMD_MAX
} HcclCMDType;

typedef enum { HCCL_SEND, HCCL_RECV, HCCL_SEND_RECV_RESERVED } HcclSendRecvType;

typedef struct HcclSendRecvItemDef {
  HcclSendRecvType sendRecvType;
  void* buf;
  uint64_t count;
  HcclDataType dataType;
  uint32_t remoteRank;
} HcclSendRecvItem;

PLAIT_ABI_CONSTANT(uint32_t, HCCL_ROOT_INFO_BYTES, 4108);

/* Opaque, and copied bytewise from the root to the other ranks. */
typedef struct HcclRootInfoDef {
  char internal[HCCL_ROOT_INFO_BYTES];
} HcclRootInfo;

typedef enum { HCCL_DETERMINISTIC, HCCL_CONFIG_RESERVED } HcclConfig;

typedef union HcclConfigValue {
  int32_t value;
} HcclConfigValue;

PLAIT_ABI_CONSTANT(uint32_t, COMM_NAME_MAX_LENGTH, 128);
PLAIT_ABI_CONSTANT(uint32_t, BUFFER_NAME_MAX_LENGTH, 128);
PLAIT_ABI_CONSTANT(uint32_t, UDI_MAX_LENGTH, 128);
PLAIT_ABI_CONSTANT(uint32_t, HCCL_COMM_ALGO_MAX_LENGTH, 1600);
PLAIT_ABI_CONSTANT(uint32_t, HCCL_COMM_RETRY_ENABLE_MAX_LENGTH, 50);
PLAIT_ABI_CONSTANT(uint32_t, HCCL_COMM_RETRY_PARAMS_MAX_LENGTH, 128);
PLAIT_ABI_CONSTANT(uint32_t, HCCL_COMM_CONFIG_INFO_BYTES, 24);
PLAIT_ABI_CONSTANT(uint32_t, HCCL_COMM_CONFIG_VERSION, 11);
PLAIT_ABI_CONSTANT(uint32_t, HCCL_COMM_DEFAULT_BUFFSIZE, 200);
PLAIT_ABI_CONSTANT(uint32_t, HCCL_COMM_DEFAULT_DETERMINISTIC, 0);
PLAIT_ABI_CONSTANT(uint32_t, HCCL_COMM_DEFAULT_OP_EXPANSION_MODE, 0);
PLAIT_ABI_CONSTANT(uint64_t, HCCL_DEFAULT_SYMMETRIC_MEMORY_STRIDE, 16);
PLAIT_ABI_CONSTANT(int32_t, HCCL_COMM_EXECTIMEOUT_CONFIG_NOT_SET, -1);
static const uint32_t HCCL_COMM_CONFIG_MAGIC_WORD = 0xf0f0f0f0;
static const uint32_t HCCL_COMM_BUFFSIZE_CONFIG_NOT_SET = 0xffffffff;
static const uint32_t HCCL_COMM_DETERMINISTIC_CONFIG_NOT_SET = 0xffffffff;
static const uint32_t HCCL_COMM_TRAFFIC_CLASS_CONFIG_NOT_SET = 0xffffffff;
static const uint32_t HCCL_COMM_SERVICE_LEVEL_CONFIG_NOT_SET = 0xffffffff;
static const uint32_t HCCL_COMM_QOS_CONFIG_NOT_SET = 0xffffffff;
static const uint32_t HCCL_COMM_SQ_DEPTH_CONFIG_NOT_SET = 0xffffffff;

/* Start from HcclCommConfigInit. A field that is set overrides the environment. Binaries carry the
 * version that they were built with, and each comment gives the version that a field came in. */
typedef struct HcclCommConfigDef {
  /* size_t size, uint32_t magic word, uint32_t version, and eight zero bytes. */
  char reserved[HCCL_COMM_CONFIG_INFO_BYTES];
  uint32_t hcclBufferSize;                                 /* 1; MiB */
  uint32_t hcclDeterministic;                              /* 1 */
  char hcclCommName[COMM_NAME_MAX_LENGTH];                 /* 2 */
  char hcclUdi[UDI_MAX_LENGTH];                            /* 3 */
  uint32_t hcclOpExpansionMode;                            /* 4 */
  uint32_t hcclRdmaTrafficClass;                           /* 5 */
  uint32_t hcclRdmaServiceLevel;                           /* 5 */
  uint32_t hcclWorldRankID;                                /* 6 */
  uint64_t hcclJobID;                                      /* 6 */
  uint8_t aclGraphZeroCopyEnable;                          /* 7 */
  int32_t hcclExecTimeOut;                                 /* 8; seconds */
  char hcclAlgo[HCCL_COMM_ALGO_MAX_LENGTH];                /* 8 */
  char hcclRetryEnable[HCCL_COMM_RETRY_ENABLE_MAX_LENGTH]; /* 8 */
  char hcclRetryParams[HCCL_COMM_RETRY_PARAMS_MAX_LENGTH]; /* 8 */
  char hcclBufferName[BUFFER_NAME_MAX_LENGTH];             /* 9 */
  uint32_t hcclQos;                                        /* 10 */
  uint64_t hcclSymWinMaxMemSizePerRank;                    /* 10 */
  uint32_t hcclChannelSqDepth;                             /* 11 */
} HcclCommConfig;

/* A library honours the settings that are below HcclGetCommConfigCapability(). */
typedef enum {
  HCCL_COMM_CONFIG_BUFFER_SIZE,
  HCCL_COMM_CONFIG_DETERMINISTIC,
  HCCL_COMM_CONFIG_COMM_NAME,
  HCCL_COMM_CONFIG_OP_EXPANSION_MODE,
  HCCL_COMM_CONFIG_SUPPORT_INIT_BY_ENV,
  HCCL_COMM_CONFIG_WORLD_RANKID,
  HCCL_COMM_CONFIG_JOBID,
  HCCL_COMM_CONFIG_ACLGRAPH_ZEROCOPY_ENABLE,
  HCCL_COMM_CONFIG_EXEC_TIMEOUT,
  HCCL_COMM_CONFIG_ALGO,
  HCCL_COMM_CONFIG_RETRY,
  HCCL_COMM_CONFIG_BUFFER_NAME,
  HCCL_COMM_CONFIG_RESERVED
} HcclCommConfigCapability;

typedef enum {
  HCCL_COMM_STATUS_READY,
  HCCL_COMM_STATUS_SUSPENDING,
  HCCL_COMM_STATUS_INVALID = 254,
  HCCL_COMM_STATUS_RESERVED
} HcclCommStatus;

PLAIT_ABI_END

#endif
