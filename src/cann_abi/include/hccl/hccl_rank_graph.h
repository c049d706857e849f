/* How a communicator's ranks are wired. Layer 0 is a server, and each further layer joins
 * instances of the one before. A returned array lasts only until the next query. */
#ifndef PLAIT_CANN_HCCL_RANK_GRAPH_H
#define PLAIT_CANN_HCCL_RANK_GRAPH_H

#include <hccl/hccl_res.h>

PLAIT_ABI_BEGIN

typedef enum {
  COMM_TOPO_RESERVED = -1,
  COMM_TOPO_CLOS,
  COMM_TOPO_1DMESH,
  COMM_TOPO_910_93,
  COMM_TOPO_310P,
  COMM_TOPO_A2AXSERVER,
  COMM_TOPO_CUSTOM
} CommTopo;

PLAIT_ABI_CONSTANT(uint32_t, COMM_LINK_MAGIC_WORD, 0x0f0e0f0f);
PLAIT_ABI_CONSTANT(uint32_t, COMM_LINK_VERSION, 1);

typedef struct {
  CommAbiHeader header;
  EndpointDesc srcEndpointDesc;
  EndpointDesc dstEndpointDesc;
  union {
    uint8_t raws[128];
    __extension__ struct {
      CommProtocol linkProtocol;
      uint8_t hop;
    };
  } linkAttr;
} CommLink;

static inline HcclResult CommLinkInit(CommLink* commLink, uint32_t linkNum) {
  const CommAbiHeader header = {COMM_LINK_VERSION, COMM_LINK_MAGIC_WORD, sizeof(CommLink), 0};
  if (linkNum > 0 && !commLink) return HCCL_E_PTR;
  for (; linkNum > 0; --linkNum, ++commLink) {
    memset(commLink, 0xFF, sizeof *commLink);
    commLink->header = header;
    commLink->linkAttr.hop = 1;
  }
  return HCCL_SUCCESS;
}

PLAIT_ABI HcclResult HcclRankGraphGetLayers(HcclComm comm, uint32_t** netLayers,
                                            uint32_t* netLayerNum);
PLAIT_ABI HcclResult HcclRankGraphGetTopoTypeByLayer(HcclComm comm, uint32_t netLayer,
                                                     CommTopo* topoType);
/* These two describe the caller's own instance of the layer. */
PLAIT_ABI HcclResult HcclRankGraphGetRanksByLayer(HcclComm comm, uint32_t netLayer,
                                                  uint32_t** ranks, uint32_t* rankNum);
PLAIT_ABI HcclResult HcclRankGraphGetRankSizeByLayer(HcclComm comm, uint32_t netLayer,
                                                     uint32_t* rankNum);
/* The number of ranks in each instance of the layer. */
PLAIT_ABI HcclResult HcclRankGraphGetInstSizeListByLayer(HcclComm comm, uint32_t netLayer,
                                                         uint32_t** instSizeList,
                                                         uint32_t* listSize);
/* A pair that the layer does not join gives success and no links. */
PLAIT_ABI HcclResult HcclRankGraphGetLinks(HcclComm comm, uint32_t netLayer, uint32_t srcRank,
                                           uint32_t dstRank, CommLink** links, uint32_t* linkNum);

PLAIT_ABI_END

#endif
