#include "backend_npu/operators.hpp"

#include <algorithm>

#include "backend_npu/channel_agreement.hpp"
#include "backend_npu/host_reducer.hpp"
#include "backend_npu/rank_graph.hpp"
#include "backend_npu/toolkit.hpp"
#include "core/base/enums.hpp"
#include "core/base/log.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/lane_scope.hpp"
#include "core/planner/tuning_table.hpp"
#include "core/plugin/plugins.hpp"
#include "core/stock/variable_effects.hpp"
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

Engine engine_for(const Product& product, const Settings& settings) {
  const ChipTraits& chip = traits_of(product.chip);
  if (settings.engine && !traits_of(*settings.engine).issues_from_aicpu &&
      !chip.primitives.host_moves_data) {
    throw InputError(fmt::format("PLAIT_ENGINE is {}, but on {} the host cannot issue transfers",
                                 name(*settings.engine), chip.names.full));
  }
  const Engine engine = settings.engine.value_or(product.plait_engine);
  // HOST_TS turns graphs off in hcomm itself, and so for our operators too.
  const bool has_graphs =
      chip.primitives.host_launches_graphs && settings.expansion_mode != "HOST_TS";
  return traits_of(engine).launches_graphs && !has_graphs ? Engine::host_ts : engine;
}

// The mode of the vendor's library, or nothing if Plait does not know it. Where the communicator
// can be asked, its answer is best: it covers a configuration that we have not seen, and a fallback
// from the CCU.
std::optional<ExpansionMode> vendor_mode_of(HcclComm comm, Chip chip, const Settings& settings) {
  HcclOpExpansionMode asked = HCCL_OP_EXPANSION_MODE_INVALID;
  if (traits_of(chip).modes.can_be_queried && hcomm_symbol("HcclConfigGetInfo") != nullptr &&
      HcclConfigGetInfo(comm, HCCL_CONFIG_TYPE_OP_EXPANSION_MODE, sizeof asked, &asked) ==
          HCCL_SUCCESS) {
    switch (asked) {
      case HCCL_OP_EXPANSION_MODE_AI_CPU: return ExpansionMode::aicpu;
      case HCCL_OP_EXPANSION_MODE_AIV: return ExpansionMode::aiv;
      case HCCL_OP_EXPANSION_AIV_ONLY: return ExpansionMode::aiv_only;
      case HCCL_OP_EXPANSION_MODE_CCU_MS:
      case HCCL_OP_EXPANSION_MODE_CCU_SCHED: return ExpansionMode::ccu;
      default: return std::nullopt;
    }
  }
  const ExpansionMode configured =
      expansion_mode_numbered(settings.configured_expansion_mode, chip);
  if (configured != ExpansionMode::unset) return configured;
  return expansion_mode_named(settings.expansion_mode, chip);
}

// Whether the mode is the same as none at all. One rank may name the vendor's usual mode while
// another leaves it unset, and the two must count as agreeing.
bool is_usual(ExpansionMode mode, const Product& product) {
  return (mode == ExpansionMode::host || mode == ExpansionMode::aicpu) &&
         std::ranges::all_of(all_ops, [&](Op op) {
           return vendor_engine_for(product, mode, op) == product.vendor_engine;
         });
}

std::string name_of(HcclComm comm) {
  std::string name(COMM_NAME_MAX_LENGTH, '\0');
  check_hccl(HcclGetCommName(comm, name.data()), "HcclGetCommName");
  name.resize(std::min(name.find('\0'), name.size()));
  return name;
}

bool overflows_to_infinity() {
  aclrtFloatOverflowMode mode{};
  check_acl(aclrtGetDeviceSatMode(&mode), "aclrtGetDeviceSatMode");
  return mode == ACL_RT_OVERFLOW_MODE_INFNAN;
}

/// A text that is equal on ranks that see the same hardware. It covers the topology file's content
/// and not its path, which may differ between machines.
std::string describe_hardware(const Cluster& cluster, const std::string& topology) {
  std::string text = cluster.product().pcie ? "pcie," : "";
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
  if (!has_plugins) return LaneScope::channel_signals;
  const int affordable = cluster.product().limits.signals / 2 / cluster.ranks();
  return std::clamp<int>(affordable, LaneScope::channel_signals, signals_per_channel);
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

Operators::Operators(const Membership& membership, DestroyGuard& destroy_guard, Settings settings)
    : destroy_guard_(destroy_guard),
      settings_(std::move(settings)),
      cluster_(
          with_chosen_links(cluster_for(membership.seats, Toolkit::get().soc_name(), settings_),
                            settings_.variables)),
      caller_(caller_in(cluster_, membership.rank)),
      engine_(engine_for(cluster_.product(), settings_)),
      options_{.hccl_algo = settings_.hccl_algo, .tuning_file = settings_.tuning_file} {
  options_.preferred = settings_.algorithm;
  if (!settings_.tuning_file.empty()) {
    options_.tuning_table = text::read_file(settings_.tuning_file, TuningTable::largest_file);
  }
  Plugins plugins = load_plugins(plugin_paths(settings_.plugins.c_str()));
  options_.extra = std::move(plugins.algorithms);
  HcclComm comm = membership.comm;
  // PLAIT_TOPOLOGY may describe the product `ideal`, but hcomm's rules are those of the NPU that is
  // installed.
  const Chip chip = Toolkit::get().chip();
  vendor_mode_ = vendor_mode_of(comm, chip, settings_);
  if (vendor_mode_ && is_usual(*vendor_mode_, cluster_.product()))
    vendor_mode_ = ExpansionMode::unset;
  const bool mode_matters = vendor_mode_ && may_yield();
  resources_.emplace(
      comm, caller_.rank, cluster_, engine_,
      membership.shared_channel_notifies.value_or(signals_for(cluster_, !options_.extra.empty())),
      settings_.queue_pairs);
  planner(numerics(true));  // It refuses a bad HCCL_ALGO, PLAIT_ALGO or tuning table.

  lasting_facts_ = {{"the hardware", describe_hardware(cluster_, settings_.topology)},
                    {"the engine", std::string(name(engine_))},
                    {"the expansion mode", mode_matters ? std::string(name(*vendor_mode_)) : ""},
                    {"the HCCL buffer's size", std::to_string(resources_->scratch_bytes())},
                    {"PLAIT_TUNING_FILE's content", fingerprint(options_.tuning_table)},
                    {"PLAIT_PLUGINS' content", fmt::format("{}", plugins.digest)}};

  LaunchTarget target{comm, name_of(comm), chip, settings_.timeout, engine_, settings_.queue_pairs};
  target.dispatcher = &dispatcher_.emplace(chip, target.name);
  launcher_ = make_launcher(std::move(target));
}

std::vector<Fact> Operators::facts() {
  const Numerics now = numerics(true);
  std::vector<Fact> facts = lasting_facts_;
  facts.push_back({"HCCL_DETERMINISTIC", std::string(name(planner(now).team().determinism()))});
  facts.push_back({"the overflow mode", now.roce_reduces ? "INF/NaN" : "saturation"});
  return facts;
}

bool Operators::may_yield() const {
  return settings_.mode == Mode::automatic && Toolkit::get().has_vendor();
}

std::optional<std::string> Operators::reason_to_yield() const {
  if (!vendor_mode_) return "the vendor's expansion mode is unknown to Plait";
  if (enables_retry(settings_.retry, caller_.chip)) return only_vendor_retries;
  if (auto reason = reason_to_leave_to_vendor(cluster_, settings_.variables)) return reason;
  if (traits_of(engine_).launches_graphs && dispatcher_->is_shared()) {
    return "batches need a process for each NPU";
  }
  return std::nullopt;
}

std::string Operators::open_first_channels() {
  const Team& team = planner(numerics(true)).team();
  try {
    resources_->channels(peers_to_open_first(team, caller_.rank, resources_->channel_signals()));
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

Numerics Operators::numerics(bool reducing) const {
  const Determinism global = global_determinism();
  const bool changed = global != settings_.global_determinism;
  return {changed ? global : settings_.determinism.value_or(global),
          !reducing || overflows_to_infinity()};
}

const Planner& Operators::planner(Numerics numerics) {
  if (const auto known = planners_.find(numerics); known != planners_.end()) return known->second;
  TeamOptions options{engine_, resources_->scratch_bytes(), numerics.determinism,
                      numerics.roce_reduces};
  options.symmetric = numerics.symmetric && !symmetric_memory_obstacle(Team(cluster_));
  const Team team(cluster_, {}, options);
  return planners_.try_emplace(numerics, team, options_).first->second;
}

Operators::Decision Operators::decide(const Call& call, Numerics numerics) {
  // A reduction that the device lacks can be done on the host, but not from a kernel, and not if
  // the product claims that its links reduce it, since schedules would then rely on that.
  const bool reduces_on_host = !traits_of(engine_).issues_from_aicpu &&
                               !traits_of(caller_.chip).arithmetic.reduces_every_type;
  if (reduces(call.op) && !device_reduces(call.type, call.reduction) && !reduces_on_host) {
    return {.reason =
                fmt::format("no primitive offers {} of {}", name(call.reduction), name(call.type))};
  }
  try {
    Choice choice = planner(numerics).choose(call);
    if (may_yield()) {
      const auto reason =
          reason_to_forward(planner(numerics), call, choice,
                            vendor_mode_.value_or(ExpansionMode::unset), settings_.hccl_algo);
      if (reason) return {.reason = *reason};
    }
    return {std::move(choice.algorithm), std::move(choice.reason)};
  } catch (const Unsupported& obstacle) {
    return {.reason = obstacle.what()};
  }
}

Plan Operators::make_plan(const PlaitCall& call, Numerics numerics) {
  const Call lowered = hccl::to_call(call, caller_.ranks, caller_.rank);
  // No rank of an AlltoAllV knows all counts, so the choice cannot depend on them, and one decision
  // serves all its calls.
  if (lowered.op == Op::alltoallv && !alltoallv_decision_) {
    alltoallv_decision_ = decide(lowered, numerics);
  }
  const Decision decision =
      lowered.op == Op::alltoallv ? *alltoallv_decision_ : decide(lowered, numerics);
  const Team& team = planner(numerics).team();
  const std::string what = describe_call(call, lowered, caller_.rank) +
                           (team.has_symmetric_buffers() ? " in symmetric memory" : "");
  if (!decision.algorithm) {
    log::info("{} goes to the vendor: {}", what, decision.reason);
    return {.forward = true};
  }
  log::info("{} runs {} on {}: {}", what, decision.algorithm->name, name(engine_), decision.reason);
  Schedule schedule = record(*decision.algorithm, team, caller_.rank, lowered);
  return {.deterministic = schedule.deterministic, .schedule = std::move(schedule)};
}

void Operators::execute(Plan& plan, PlaitCall call, Numerics numerics, DestroyGuard::Hold& held) {
  call.unordered_reductions = !plan.deterministic;
  call.from_aicpu = traits_of(engine_).issues_from_aicpu;
  call.batched = traits_of(engine_).launches_graphs;
  const Toolkit::Announcement announcement(call);
  if (!plan.executable) {
    NpuFabric fabric(planner(numerics).team(), caller_.rank);
    fabric.play(*plan.schedule);
    const Call lowered = hccl::to_call(call, caller_.ranks, caller_.rank);
    held.unlock();
    Program program = fabric.finish(lowered, *resources_);
    held = destroy_guard_.hold();
    plan.executable = launcher_->load(std::move(program));
    plan.schedule.reset();
  }
  if (numerics.symmetric) plan.executable->place_output(output_place_.value());
  plan.executable->run(hccl::bases_of(call), call.stream);
}

bool Operators::run(const PlaitCall& call) {
  DestroyGuard::Hold held = destroy_guard_.hold();
  Numerics now = numerics(reduces(hccl::op_of(call)));
  if (has_windows_) output_place_ = symmetric_output(call, caller_.ranks);
  now.symmetric = output_place_.has_value();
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

HcclResult Operators::forward(const PlaitCall& call) const {
  // The vendor's Scatter may use the primitives, and this thread may have another communicator's
  // dispatcher because of us.
  std::optional<Dispatcher::Selection> selected;
  if (call.op == HCCL_CMD_SCATTER) selected.emplace(*dispatcher_);
  return Toolkit::get().forward(call);
}

void Operators::run_plainly(const PlaitCall& call) {
  DestroyGuard::Hold held = destroy_guard_.hold();
  const Call lowered = hccl::to_call(call, caller_.ranks, caller_.rank);
  const Planner& plain = planner({});
  const char* wanted = plain.goes_round_dead_parts() ? "auto" : "ring";
  Plan plan{.schedule = record(plain.choose(lowered, wanted).algorithm, plain.team(), caller_.rank,
                               lowered)};
  execute(plan, call, {}, held);
  launcher_->collect(call.stream);
}

}  // namespace plait::npu
