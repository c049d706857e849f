#include "backend_npu/operators.hpp"

#include <algorithm>

#include "backend_npu/host_reducer.hpp"
#include "backend_npu/rank_graph.hpp"
#include "backend_npu/toolkit.hpp"
#include "core/base/log.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/strand.hpp"
#include "core/plugin/plugins.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"

namespace plait::npu {
namespace {

hccl::Caller caller_in(const Cluster& cluster, Rank rank) {
  std::vector<int> sizes(cluster.servers());
  for (Rank member = 0; member < cluster.ranks(); ++member) ++sizes[cluster.place(member).server];
  return {rank, cluster.ranks(), cluster.product().chip, cluster.servers(),
          std::ranges::count(sizes, sizes.front()) == std::ssize(sizes)};
}

Engine engine_for(const Product& product, std::optional<Engine> wanted) {
  if (wanted == Engine::host_ts && product.chip == Chip::ascend950) {
    throw InputError(
        "PLAIT_ENGINE is host_ts, but on the Ascend 950 the host cannot issue transfers");
  }
  return wanted.value_or(product.plait_engine == Engine::aicpu ? Engine::aicpu : Engine::host_ts);
}

bool overflows_to_infinity() {
  aclrtFloatOverflowMode mode{};
  check_acl(aclrtGetDeviceSatMode(&mode), "aclrtGetDeviceSatMode");
  return mode == ACL_RT_OVERFLOW_MODE_INFNAN;
}

/// Covers the figures too, wherever each rank's file lies.
std::string describe_hardware(const Cluster& cluster, const std::string& topology) {
  std::string text;
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const Place& place = cluster.place(rank);
    text += fmt::format("{} {} {} {},", place.pod, place.server, place.device, place.leaf);
  }
  if (std::error_code ignored; std::filesystem::is_regular_file(topology, ignored))
    text += text::read_bytes(topology);
  return fmt::format("{} {}", cluster.product().name, fingerprint(text));
}

/// A plugin may use any signal, so it gets what half of the device's notifies allow.
int signals_for(const Cluster& cluster, bool has_plugins) {
  if (!has_plugins) return Strand::channel_signals;
  const int affordable = cluster.product().limits.signals / 2 / cluster.ranks();
  return std::clamp<int>(affordable, Strand::channel_signals, signals_per_channel);
}

std::string describe_call(const PlaitCall& call, const Call& lowered, Rank rank) {
  const BufferSizes sizes = buffer_sizes(lowered, rank);
  Bytes bytes = std::max(sizes.input, sizes.output);
  if (is_point_to_point(lowered.op)) {
    bytes = 0;
    for (const Parcel& parcel : lowered.parcels) bytes += parcel.slice.length;
  }
  return fmt::format("rank {}: {} of {} bytes", rank, hccl::function_name(call), bytes);
}

}  // namespace

Operators::Operators(HcclComm comm, Lifeline& lifeline, Rank rank, int ranks, Settings settings)
    : lifeline_(lifeline),
      settings_(std::move(settings)),
      cluster_(cluster_for(discover_seats(comm, ranks), Toolkit::get().soc_name(), settings_)),
      caller_(caller_in(cluster_, rank)),
      engine_(engine_for(cluster_.product(), settings_.engine)),
      options_{.hccl_algo = settings_.hccl_algo, .tuning_file = settings_.tuning_file} {
  options_.preferred = settings_.algorithm;
  if (!settings_.tuning_file.empty()) {
    options_.tuning_table = text::read_file(settings_.tuning_file, text::largest_yaml);
  }
  Plugins plugins = load_plugins(plugin_paths(settings_.plugins.c_str()));
  options_.extra = std::move(plugins.algorithms);
  resources_.emplace(comm, rank, cluster_, engine_, signals_for(cluster_, !options_.extra.empty()));
  planner(numerics(true));  // It refuses a bad HCCL_ALGO, PLAIT_ALGO or tuning table.

  lasting_facts_ = {{"the hardware", describe_hardware(cluster_, settings_.topology)},
                    {"the engine", std::string(name(engine_))},
                    {"the HCCL buffer's size", std::to_string(resources_->scratch_bytes())},
                    {"PLAIT_TUNING_FILE's content", fingerprint(options_.tuning_table)},
                    {"PLAIT_PLUGINS' content", fmt::format("{}", plugins.digest)}};

  LaunchTarget target{comm, std::string(COMM_NAME_MAX_LENGTH, '\0'), caller_.chip,
                      settings_.timeout};
  check_hccl(HcclGetCommName(comm, target.name.data()), "HcclGetCommName");
  target.name.resize(std::min(target.name.find('\0'), target.name.size()));
  launcher_ = engine_ == Engine::aicpu ? make_aicpu_launcher(target) : make_host_launcher(target);
}

std::vector<Fact> Operators::facts() {
  const Numerics now = numerics(true);
  std::vector<Fact> facts = lasting_facts_;
  facts.push_back({"HCCL_DETERMINISTIC", std::string(name(planner(now).team().determinism()))});
  facts.push_back({"the overflow mode", now.roce_reduces ? "INF/NaN" : "saturation"});
  return facts;
}

Numerics Operators::numerics(bool reducing) const {
  const Determinism global = global_determinism();
  const bool changed = global != settings_.global_determinism;
  return {changed ? global : settings_.determinism.value_or(global),
          !reducing || overflows_to_infinity()};
}

const Planner& Operators::planner(Numerics numerics) {
  if (const auto known = planners_.find(numerics); known != planners_.end()) return known->second;
  const Team team(
      cluster_, {},
      {engine_, resources_->scratch_bytes(), numerics.determinism, numerics.roce_reduces});
  return planners_.try_emplace(numerics, team, options_).first->second;
}

Choice Operators::choose(const Call& call, Numerics numerics) {
  if (call.op != Op::alltoallv) return planner(numerics).choose(call);
  // Its ranks have no count in common, so one choice serves all its calls, whose counts often vary.
  if (!alltoallv_choice_) alltoallv_choice_ = planner(numerics).choose(call);
  return *alltoallv_choice_;
}

Plan Operators::make_plan(const PlaitCall& call, Numerics numerics) {
  const Call lowered = hccl::to_call(call, caller_.ranks, caller_.rank);
  const auto to_vendor = [&](std::string_view reason) {
    log::info("{} goes to the vendor: {}", describe_call(call, lowered, caller_.rank), reason);
    return Plan{.forward = true};
  };
  const bool may_yield = settings_.mode == Mode::automatic && Toolkit::get().has_vendor();
  // A kernel cannot reach the host, and on `ideal` a schedule would reduce anything in flight.
  const bool reduces_on_host = engine_ == Engine::host_ts && caller_.chip != Chip::ideal;
  if (reduces(lowered.op) && !device_reduces(lowered.type, lowered.reduction) &&
      (may_yield || !reduces_on_host)) {
    return to_vendor(
        fmt::format("no primitive offers {} of {}", name(lowered.reduction), name(lowered.type)));
  }
  std::optional<Choice> choice;
  try {
    choice = choose(lowered, numerics);
  } catch (const Unsupported& obstacle) {
    return to_vendor(obstacle.what());
  }
  if (may_yield && choice->prefer_vendor) return to_vendor("it is expected to be faster");

  log::info("{} runs {} on {}: {}", describe_call(call, lowered, caller_.rank),
            choice->algorithm.name, name(engine_), choice->reason);
  Schedule schedule = record(choice->algorithm, planner(numerics).team(), caller_.rank, lowered);
  return {.deterministic = schedule.deterministic, .schedule = std::move(schedule)};
}

void Operators::execute(Plan& plan, PlaitCall call, Numerics numerics, Lifeline::Hold& held) {
  call.unordered_reductions = !plan.deterministic;
  call.from_aicpu = engine_ == Engine::aicpu;
  const Toolkit::Announcement announcement(call);
  if (!plan.executable) {
    NpuFabric fabric(planner(numerics).team(), caller_.rank);
    fabric.play(*plan.schedule);
    const Call lowered = hccl::to_call(call, caller_.ranks, caller_.rank);
    held.unlock();
    Program program = fabric.finish(lowered, *resources_);
    held = lifeline_.hold();
    plan.executable = launcher_->load(std::move(program));
    plan.schedule.reset();
  }
  plan.executable->run(hccl::bases_of(call), call.stream);
}

bool Operators::run(const PlaitCall& call) {
  Lifeline::Hold held = lifeline_.hold();
  const Numerics now = numerics(reduces(hccl::op_of(call)));
  Plan* plan = plans_.find(call, caller_.ranks, now);
  if (plan == nullptr) {
    if (plans_.full()) {
      plans_.clear();
      launcher_->collect(call.stream);
    }
    plan = &plans_.add(make_plan(call, now));
  }
  if (!plan->forward) execute(*plan, call, now, held);
  return !plan->forward;
}

void Operators::run_plainly(const PlaitCall& call) {
  Lifeline::Hold held = lifeline_.hold();
  const Call lowered = hccl::to_call(call, caller_.ranks, caller_.rank);
  const Planner& plain = planner({});
  Plan plan{.schedule = record(plain.choose(lowered, "ring").algorithm, plain.team(), caller_.rank,
                               lowered)};
  execute(plan, call, {}, held);
  launcher_->collect(call.stream);
}

}  // namespace plait::npu
