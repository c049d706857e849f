// The figures are those of CANN 9.2's own headers on LP64.
#include <acl/acl_prof.h>
#include <gtest/gtest.h>
#include <hccl/hccl.h>
#include <hccl/hccl_rank_graph.h>
#include <hccl/hccl_res_expt.h>
#include <hccl/hcomm_primitives.h>

#include <cstddef>
#include <vector>

namespace {

using Figures = std::vector<std::size_t>;

TEST(Abi, StructuresHaveTheVendorsSizes) {
  EXPECT_EQ((Figures{sizeof(HcclRootInfo), sizeof(HcclCommConfig), sizeof(HcclSendRecvItem),
                     sizeof(CommAbiHeader), sizeof(EndpointDesc), sizeof(HcclChannelDesc),
                     sizeof(CommLink), sizeof(aclrtPhysicalMemProp), sizeof(aclrtBinaryLoadOption),
                     sizeof(aclrtLaunchKernelAttr)}),
            (Figures{4108, 2248, 32, 16, 160, 496, 464, 32, 20, 20}));
}

TEST(Abi, ConfigFieldsLieWhereOlderBinariesPutThem) {
#define AT(field) offsetof(HcclCommConfig, field)
  EXPECT_EQ(
      (Figures{AT(hcclBufferSize), AT(hcclDeterministic), AT(hcclCommName), AT(hcclUdi),
               AT(hcclOpExpansionMode), AT(hcclRdmaTrafficClass), AT(hcclRdmaServiceLevel),
               AT(hcclWorldRankID), AT(hcclJobID), AT(aclGraphZeroCopyEnable), AT(hcclExecTimeOut),
               AT(hcclAlgo), AT(hcclRetryEnable), AT(hcclRetryParams), AT(hcclBufferName),
               AT(hcclQos), AT(hcclSymWinMaxMemSizePerRank), AT(hcclChannelSqDepth)}),
      (Figures{24, 28, 32, 160, 288, 292, 296, 300, 304, 312, 316, 320, 1920, 1970, 2098, 2228,
               2232, 2240}));
#undef AT
}

TEST(Abi, DescriptorFieldsLieAtTheVendorsOffsets) {
#define AT(field) offsetof(HcclChannelDesc, field)
  EXPECT_EQ((Figures{AT(remoteRank), AT(channelProtocol), AT(localEndpoint), AT(remoteEndpoint),
                     AT(notifyNum), AT(memHandles), AT(memHandleNum), AT(raws)}),
            (Figures{16, 20, 24, 184, 344, 352, 360, 364}));
#undef AT
  EXPECT_EQ((Figures{offsetof(EndpointDesc, commAddr), offsetof(EndpointDesc, loc),
                     offsetof(CommLink, srcEndpointDesc), offsetof(CommLink, dstEndpointDesc),
                     offsetof(CommLink, linkAttr.linkProtocol)}),
            (Figures{4, 44, 16, 176, 336}));
  EXPECT_EQ((Figures{offsetof(HcclSendRecvItem, buf), offsetof(HcclSendRecvItem, count),
                     offsetof(HcclSendRecvItem, dataType), offsetof(HcclSendRecvItem, remoteRank)}),
            (Figures{8, 16, 24, 28}));
}

TEST(Abi, EnumerationsCountAsTheVendorsDo) {
  EXPECT_EQ((Figures{HCCL_E_NOT_SUPPORT, HCCL_E_AGAIN, HCCL_E_OOM, HCCL_E_RESERVED,
                     HCCL_DATA_TYPE_BFP16, HCCL_DATA_TYPE_FP8E8M0, HCOMM_DATA_TYPE_FP8E8M0,
                     HCCL_CMD_ALLGATHER, HCCL_CMD_REDUCE_SCATTER_V, HCCL_COMM_CONFIG_RESERVED,
                     COMM_ENGINE_AICPU_TS, COMM_PROTOCOL_UB_RTP, COMM_TOPO_CUSTOM,
                     ACL_MEMCPY_DEVICE_TO_HOST, ACL_HBM_MEM_HUGE}),
            (Figures{5, 20, 24, 1042, 11, 17, 17, 6, 17, 12, 3, 9, 5, 2, 4}));
}

TEST(Abi, InitialisersStampTheirStructures) {
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  std::vector<std::uint32_t> words(8);
  memcpy(words.data(), &config, 32);
  EXPECT_EQ(words,
            (std::vector<std::uint32_t>{2248, 0, 0xf0f0f0f0, 11, 0, 0, 0xffffffff, 0xffffffff}));

  std::vector<HcclChannelDesc> channels(2);
  ASSERT_EQ(HcclChannelDescInit(channels.data(), 2), HCCL_SUCCESS);
  memcpy(words.data(), &channels[1], 32);
  EXPECT_EQ(words, (std::vector<std::uint32_t>{1, 0x0f0f0f0f, 496, 0, ~0U, ~0U, ~0U, ~0U}));
  EXPECT_EQ(channels[1].notifyNum, 0U);
  EXPECT_EQ(HcclChannelDescInit(nullptr, 1), HCCL_E_PTR);
}

TEST(Abi, SecureFunctionsStayWithinTheirRoom) {
  char text[] = "....!";
  EXPECT_EQ(sprintf_s(text, 4, "%d", 123), 3);
  EXPECT_EQ(sprintf_s(text, 4, "%d", 1234), -1);
  EXPECT_NE(strcpy_s(text, 4, "abcd"), EOK);
  EXPECT_NE(memcpy_s(text, 4, "abcde", 5), EOK);
  EXPECT_EQ(snprintf_s(text, 4, 2, "%s", "abc"), -1);
  EXPECT_STREQ(text, "ab");
  EXPECT_NE(memset_s(text, 4, 0, 5), EOK);
  EXPECT_EQ(text[4], '!');
}

}  // namespace
