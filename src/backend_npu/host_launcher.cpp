#include <fmt/core.h>

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "backend_npu/batches.hpp"
#include "backend_npu/host_reducer.hpp"
#include "backend_npu/kernel/interpreter.hpp"
#include "backend_npu/launcher.hpp"

namespace plait::npu {
namespace {

// A graph has at most 65,535 nodes. The source of its builder is not published, so half are left
// for any nodes that it may add.
constexpr std::size_t most_graph_tasks = 32'767;
// hcomm frees no cached graph before its communicator. At 128 bytes a node, this is 32 MiB.
constexpr std::size_t most_cached_tasks = std::size_t{1} << 18;

struct TaggedBatch {
  Batch batch;
  bool has_one_lane = false;
  /// The tag under which hcomm caches the graph, or empty if it is not to be cached.
  std::string tag;
};

/// A hash of the batch without its addresses and lengths. hcomm refreshes those in a cached
/// graph, so batches with one hash can share it.
std::string shape_of(const Batch& batch, const program::View& view) {
  std::vector<std::uint64_t> words{view.header->type, view.header->reduction};
  words.reserve(words.size() + 4 * batch.steps.size());
  for (const program::Instruction& step : batch.steps) {
    words.insert(words.end(),
                 {static_cast<std::uint64_t>(step.code), view.threads[step.thread].handle});
    if (step.code >= program::Code::thread_record) {
      words.push_back(view.threads[step.other].handle);
    } else if (step.code >= program::Code::write) {
      words.push_back(view.channels[step.other].handle);
    }
    if (step.code >= program::Code::channel_record) words.push_back(step.amount);
  }
  // The tag never leaves this process, so std::hash will do. It is much faster than `fingerprint`.
  const std::string_view bytes(reinterpret_cast<const char*>(words.data()),
                               std::span(words).size_bytes());
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

void issue_all(const program::Interpreter& interpreter,
               std::span<const program::Instruction> steps) {
  for (const program::Instruction& step : steps) {
    check_hccl(interpreter.issue(step), "submitting a task");
  }
}

// hcomm launches a graph on any one of the threads that had tasks under the tag that is ended. A
// null tag opens no new graph. So the last task, which is lane 0's, goes under a null tag by
// itself, and that makes the caller's stream the only choice.
void launch_graph(const program::Interpreter& interpreter, const TaggedBatch& tagged) {
  const std::span steps(tagged.batch.steps);
  const char* const tag = tagged.tag.c_str();
  check_hccl(HcommBatchModeStart(tag), "HcommBatchModeStart");
  if (tagged.has_one_lane) {
    issue_all(interpreter, steps);
    return check_hccl(HcommBatchModeEnd(tag), "HcommBatchModeEnd");
  }
  // An empty tag counts as the null one. Its end leaves an uncached graph open, with no tag at all.
  if (tagged.tag.empty()) check_hccl(HcommBatchModeEnd(tag), "HcommBatchModeEnd");
  issue_all(interpreter, steps.first(steps.size() - 1));
  check_hccl(HcommBatchModeStart(nullptr), "HcommBatchModeStart");
  issue_all(interpreter, steps.last(1));
  check_hccl(HcommBatchModeEnd(nullptr), "HcommBatchModeEnd");
}

bool reduces_on_host(const program::View& view) {
  return !device_reduces(static_cast<DataType>(view.header->type),
                         static_cast<ReduceOp>(view.header->reduction));
}

class HostLauncher final : public Launcher {
 public:
  explicit HostLauncher(LaunchTarget target) : target_(std::move(target)) {
    if (traits_of(target_.engine).launches_graphs) {
      target_.dispatcher->set_graph_timeout(target_.timeout);
    }
  }

  std::unique_ptr<Executable> load(Program program) override;

  std::vector<TaggedBatch> prepare(const program::View& view,
                                   std::vector<program::Instruction> steps) {
    std::vector<TaggedBatch> prepared;
    if (!traits_of(target_.engine).launches_graphs || target_.dispatcher->is_shared()) {
      prepared.push_back({{std::move(steps), false}});
      return prepared;
    }
    // Each queue pair repeats a RoCE task.
    const GraphLimits limits{most_graph_tasks / target_.queue_pairs, reduces_on_host(view)};
    for (Batch& batch : split_into_batches(steps, limits)) {
      std::string tag = batch.is_graph ? tag_for(batch, view) : "";
      const bool has_one_lane = batch.has_one_lane();
      prepared.push_back({std::move(batch), has_one_lane, std::move(tag)});
    }
    return prepared;
  }

  void run(const program::View& view, std::span<const TaggedBatch> batches, hccl::Bases bases,
           aclrtStream stream) {
    const Dispatcher::Selection selected(*target_.dispatcher);
    check_hccl(HcommAcquireComm(target_.name.c_str()), "HcommAcquireComm");
    const auto release = [this] {
      target_.dispatcher->stop_recording();
      return HcommReleaseComm(target_.name.c_str());
    };
    try {
      issue(view, batches, bases, stream);
    } catch (...) {
      release();
      throw;
    }
    check_hccl(release(), "HcommReleaseComm");
  }

 private:
  std::string tag_for(const Batch& batch, const program::View& view) {
    std::string tag = "plait_" + shape_of(batch, view);
    if (cached_tags_.contains(tag)) return tag;
    if (cached_tasks_ + batch.steps.size() > most_cached_tasks) return "";
    cached_tasks_ += batch.steps.size();
    cached_tags_.insert(tag);
    return tag;
  }

  void issue(const program::View& view, std::span<const TaggedBatch> batches, hccl::Bases bases,
             aclrtStream stream) {
    program::Frame frame{0, reinterpret_cast<std::uintptr_t>(bases.input),
                         reinterpret_cast<std::uintptr_t>(bases.output), target_.timeout};
    check_hccl(HcclThreadAcquireWithStream(target_.comm, COMM_ENGINE_CPU_TS, stream,
                                           view.threads[0].notifies, &frame.main),
               "HcclThreadAcquireWithStream");
    const program::Interpreter interpreter(view, frame);
    for (const TaggedBatch& tagged : batches) {
      if (tagged.batch.is_graph) {
        launch_graph(interpreter, tagged);
      } else {
        submit_one_by_one(view, interpreter, tagged.batch);
      }
    }
  }

  void submit_one_by_one(const program::View& view, const program::Interpreter& interpreter,
                         const Batch& batch) {
    target_.dispatcher->stop_recording();
    const auto type = static_cast<DataType>(view.header->type);
    const auto reduction = static_cast<ReduceOp>(view.header->reduction);
    const bool through_host = reduces_on_host(view);
    for (const program::Instruction& step : batch.steps) {
      if (through_host && step.code == program::Code::reduce) {
        HostReducer& reducer = reducers_.try_emplace(step.thread, target_.comm).first->second;
        reducer.enqueue(
            interpreter.thread(step.thread),
            {type, reduction, interpreter.to(step), interpreter.from(step), step.amount},
            target_.timeout);
      } else {
        check_hccl(interpreter.issue(step), "submitting a task");
      }
    }
  }

  LaunchTarget target_;
  std::map<int, HostReducer> reducers_;
  std::set<std::string> cached_tags_;
  std::size_t cached_tasks_ = 0;
};

/// A call in place skips its copies from the input to the output, and so has graphs of its own.
class HostExecutable final : public Executable {
 public:
  HostExecutable(HostLauncher& launcher, Program program)
      : launcher_(launcher), program_(std::move(program)) {
    for (const program::Instruction& step : steps()) {
      if (copies_input_to_output(step)) in_place_distances_.insert(step.to - step.from);
    }
  }

  void run(hccl::Bases bases, aclrtStream stream) override {
    Distance distance = reinterpret_cast<std::uintptr_t>(bases.input) -
                        reinterpret_cast<std::uintptr_t>(bases.output);
    if (!in_place_distances_.contains(*distance)) distance.reset();
    auto variant = batches_.find(distance);
    if (variant == batches_.end()) {
      variant =
          batches_.emplace(distance, launcher_.prepare(program_.view(), issued(distance))).first;
    }
    launcher_.run(program_.view(), variant->second, bases, stream);
  }

 private:
  /// The input's address less the output's, if at that distance some copy has the same source and
  /// destination. Empty for all other calls.
  using Distance = std::optional<std::uint64_t>;

  static bool copies_input_to_output(const program::Instruction& step) {
    return step.code == program::Code::copy && step.from_space == program::Space::input &&
           step.to_space == program::Space::output;
  }

  std::span<const program::Instruction> steps() const {
    return {program_.view().instructions, program_.view().header->instructions};
  }

  std::vector<program::Instruction> issued(Distance distance) const {
    std::vector<program::Instruction> kept(steps().begin(), steps().end());
    std::erase_if(kept, [&](const program::Instruction& step) {
      if (copies_input_to_output(step)) return distance == step.to - step.from;
      return step.code == program::Code::copy && step.to_space == step.from_space &&
             step.to == step.from;
    });
    return kept;
  }

  HostLauncher& launcher_;
  Program program_;
  std::set<std::uint64_t> in_place_distances_;
  std::map<Distance, std::vector<TaggedBatch>> batches_;
};

std::unique_ptr<Executable> HostLauncher::load(Program program) {
  return std::make_unique<HostExecutable>(*this, std::move(program));
}

}  // namespace

std::unique_ptr<Launcher> make_host_launcher(LaunchTarget target) {
  return std::make_unique<HostLauncher>(std::move(target));
}

}  // namespace plait::npu
