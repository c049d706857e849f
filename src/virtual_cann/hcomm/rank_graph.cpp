// The rank graph. Layer 0 is a server, and the top layer is the whole cluster; some chips have a
// layer of super-pods between them. ChipTraits::RankGraphView says what each chip leaves out.
#include <algorithm>
#include <cstring>

#include "virtual_cann/hcomm/comm.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

// The simulator is asked once for each way in which two NPUs can lie. Every rank locates all the
// others by their links, so asking each time would take messages in the square of the ranks.
LinkKind link_kind(Runtime& runtime, const MemberPlace& from, const MemberPlace& to) {
  const bool same_server = from.server == to.server;
  const std::tuple way(from.pod == to.pod, same_server ? from.physical_id : -1,
                       same_server ? to.physical_id : -1);
  auto& known = communication(runtime).link_kinds;
  if (!known.contains(way))
    known[way] = runtime.ask(nullptr, QueryLink{from.device, to.device}).kind;
  return known[way];
}

class RankGraph {
 public:
  RankGraph(Runtime& runtime, HcclComm handle)
      : runtime_(runtime),
        comm_(comm_of(runtime, handle)),
        places_(places_of(runtime, *comm_)),
        has_pods_(runtime.traits().rank_graph.has_pod_layer) {}

  std::vector<uint32_t> layers() const {
    // The two halves of a Box16 meet over the network too.
    constexpr int npus_per_module = 8;
    const auto is_apart = [this](const MemberPlace& place) {
      return place.server != places_[0].server ||
             (!has_pods_ &&
              place.physical_id / npus_per_module != places_[0].physical_id / npus_per_module);
    };
    std::vector<uint32_t> layers{0};
    if (std::ranges::any_of(places_, is_apart)) layers.push_back(1);
    if (has_pods_ && instance_sizes(1).size() > 1) layers.push_back(2);
    return layers;
  }

  const RankGraph& check(uint32_t layer) const {
    if (layer >= layers().size()) refuse(Status::bad_argument, "there is no layer {}", layer);
    return *this;
  }

  std::vector<uint32_t> own_instance(uint32_t layer) const {
    std::vector<uint32_t> ranks;
    for (Rank rank = 0; rank < comm_->size; ++rank) {
      if (instance(layer, rank) == instance(layer, comm_->rank)) ranks.push_back(rank);
    }
    return ranks;
  }

  std::vector<uint32_t> instance_sizes(uint32_t layer) const {
    std::map<int, std::size_t> positions;
    std::vector<uint32_t> sizes;
    for (Rank rank = 0; rank < comm_->size; ++rank) {
      const auto [entry, is_new] = positions.try_emplace(instance(layer, rank), sizes.size());
      if (is_new) sizes.push_back(0);
      ++sizes[entry->second];
    }
    if (is_local_view()) std::ranges::reverse(sizes);
    return sizes;
  }

  // The links as 32-bit words, since Comm::answers keeps every array in that form.
  std::vector<uint32_t> links(uint32_t layer, uint32_t from, uint32_t to) const {
    if (layer > top_layer() || std::max(from, to) >= places_.size()) {
      refuse(Status::bad_argument, "there is no layer {}, rank {} or rank {}", layer, from, to);
    }
    const auto is_local = [this](uint32_t rank) {
      return places_[rank].server == places_[comm_->rank].server;
    };
    if (from == to || (is_local_view() && !is_local(from) && !is_local(to))) return {};
    const LinkKind kind = link_kind(runtime_, places_[from], places_[to]);
    const bool inside =
        instance(layer, static_cast<Rank>(from)) == instance(layer, static_cast<Rank>(to));
    if (kind == LinkKind::pcie || !inside || (kind == LinkKind::roce) != (layer == top_layer()))
      return {};
    CommLink link;
    CommLinkInit(&link, 1);
    link.linkAttr.linkProtocol = protocol_of(kind);
    describe_endpoint(link.srcEndpointDesc, places_[from], kind);
    describe_endpoint(link.dstEndpointDesc, places_[to], kind);
    std::vector<uint32_t> words(sizeof link / sizeof(uint32_t));
    std::memcpy(words.data(), &link, sizeof link);
    return words;
  }

  // An array is valid until the next query. Then it is overwritten but kept for a while, so that a
  // late read gets plainly wrong values and not freed memory.
  template <class T>
  void answer(std::vector<uint32_t> words, T** array, uint32_t* length) const {
    constexpr std::size_t kept = 64;
    required(length, "the pointer for the length") = words.size() * sizeof(uint32_t) / sizeof(T);
    auto& answers = comm_->answers;
    if (!answers.empty()) std::ranges::fill(answers.back(), ~uint32_t{0});
    if (answers.size() == kept) answers.pop_front();
    answers.push_back(std::move(words));
    required(array, "the pointer for the array") = reinterpret_cast<T*>(answers.back().data());
  }

 private:
  bool is_local_view() const { return !runtime_.traits().rank_graph.locates_all_ranks; }
  uint32_t top_layer() const { return has_pods_ ? 2 : 1; }

  int instance(uint32_t layer, Rank rank) const {
    if (layer == top_layer()) return 0;
    return layer == 0 ? places_[rank].server : places_[rank].pod;
  }

  void describe_endpoint(EndpointDesc& endpoint, const MemberPlace& place, LinkKind kind) const {
    endpoint.protocol = protocol_of(kind);
    endpoint.commAddr.type = COMM_ADDR_TYPE_ID;
    endpoint.commAddr.id = place.device;
    endpoint.loc.locType = ENDPOINT_LOC_TYPE_DEVICE;
    if (is_local_view()) {
      endpoint.loc.device.devPhyId = place.physical_id;
      return;
    }
    endpoint.loc.device = {static_cast<uint32_t>(place.physical_id),
                           static_cast<uint32_t>(place.device), static_cast<uint32_t>(place.server),
                           static_cast<uint32_t>(has_pods_ ? place.pod : 0)};
  }

  Runtime& runtime_;
  std::shared_ptr<Comm> comm_;
  const std::vector<MemberPlace>& places_;
  bool has_pods_;
};

}  // namespace

CommProtocol plait::cann::protocol_of(LinkKind kind) {
  switch (kind) {
    case LinkKind::sio: return COMM_PROTOCOL_SIO;
    case LinkKind::ub: return COMM_PROTOCOL_UB_CTP;
    case LinkKind::roce: return COMM_PROTOCOL_ROCE;
    case LinkKind::pcie: return COMM_PROTOCOL_PCIE;
    case LinkKind::hccs: break;
  }
  return COMM_PROTOCOL_HCCS;
}

HcclResult HcclRankGraphGetLayers(HcclComm comm, uint32_t** netLayers, uint32_t* netLayerNum) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const RankGraph graph(runtime, comm);
    graph.answer(graph.layers(), netLayers, netLayerNum);
  });
}

HcclResult HcclRankGraphGetTopoTypeByLayer(HcclComm comm, uint32_t netLayer, CommTopo* topoType) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    RankGraph(runtime, comm).check(netLayer);
    const CommTopo server =
        runtime.traits().rank_graph.reports_switched_server ? COMM_TOPO_910_93 : COMM_TOPO_1DMESH;
    required(topoType, "topoType") = netLayer == 0 ? server : COMM_TOPO_CLOS;
  });
}

HcclResult HcclRankGraphGetRanksByLayer(HcclComm comm, uint32_t netLayer, uint32_t** ranks,
                                        uint32_t* rankNum) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const RankGraph graph(runtime, comm);
    graph.answer(graph.check(netLayer).own_instance(netLayer), ranks, rankNum);
  });
}

HcclResult HcclRankGraphGetRankSizeByLayer(HcclComm comm, uint32_t netLayer, uint32_t* rankNum) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const RankGraph graph(runtime, comm);
    required(rankNum, "rankNum") = graph.check(netLayer).own_instance(netLayer).size();
  });
}

HcclResult HcclRankGraphGetInstSizeListByLayer(HcclComm comm, uint32_t netLayer,
                                               uint32_t** instSizeList, uint32_t* listSize) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const RankGraph graph(runtime, comm);
    graph.answer(graph.check(netLayer).instance_sizes(netLayer), instSizeList, listSize);
  });
}

HcclResult HcclRankGraphGetLinks(HcclComm comm, uint32_t netLayer, uint32_t srcRank,
                                 uint32_t dstRank, CommLink** links, uint32_t* linkNum) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const RankGraph graph(runtime, comm);
    graph.answer(graph.links(netLayer, srcRank, dstRank), links, linkNum);
  });
}
