/* Channels: the connections to peers over which primitives move data. */
#ifndef PLAIT_CANN_HCCL_CHANNEL_H
#define PLAIT_CANN_HCCL_CHANNEL_H

#include <hccl/hccl_types.h>
#include <hcomm_res_defs.h>

PLAIT_ABI_BEGIN

typedef void* HcclMemHandle;

PLAIT_ABI_CONSTANT(uint32_t, HCCL_CHANNEL_MAGIC_WORD, 0x0f0f0f0f);
PLAIT_ABI_CONSTANT(uint32_t, HCCL_CHANNEL_VERSION, 1);

/* Start from HcclChannelDescInit. Only the 950 needs the endpoints. */
typedef struct {
  CommAbiHeader header;
  uint32_t remoteRank;
  CommProtocol channelProtocol;
  EndpointDesc localEndpoint;
  EndpointDesc remoteEndpoint;
  uint32_t notifyNum;
  HcclMemHandle* memHandles;
  uint32_t memHandleNum;
  __extension__ union {
    uint8_t raws[128];
    struct {
      uint32_t queueNum;
      uint32_t retryCnt;
      uint32_t retryInterval;
      uint8_t tc;
      uint8_t sl;
    } roceAttr;
  };
} HcclChannelDesc;

static inline HcclResult HcclChannelDescInit(HcclChannelDesc* channelDesc, uint32_t descNum) {
  const CommAbiHeader header = {HCCL_CHANNEL_VERSION, HCCL_CHANNEL_MAGIC_WORD,
                                sizeof(HcclChannelDesc), 0};
  if (descNum > 0 && !channelDesc) return HCCL_E_PTR;
  for (; descNum > 0; --descNum, ++channelDesc) {
    memset(channelDesc, 0xFF, sizeof *channelDesc);
    channelDesc->header = header;
    channelDesc->notifyNum = 0;
    channelDesc->memHandles = PLAIT_ABI_NULL;
    channelDesc->memHandleNum = 0;
  }
  return HCCL_SUCCESS;
}

/* Blocks until each peer asks too. A channel that exists is returned with the notifies it has. */
PLAIT_ABI HcclResult HcclChannelAcquire(HcclComm comm, CommEngine engine,
                                        const HcclChannelDesc* channelDescs, uint32_t channelNum,
                                        ChannelHandle* channels);
/* The peer's HCCL buffer, at an address that holds for this channel only. */
PLAIT_ABI HcclResult HcclChannelGetHcclBuffer(HcclComm comm, ChannelHandle channel, void** buffer,
                                              uint64_t* size);

PLAIT_ABI_END

#endif
