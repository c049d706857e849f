// One step of a training job: compute and collectives, in the order in which ranks issue them.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/collective.hpp"

namespace plait::replay {

/// What a group is for. Results break the step's time down by it.
enum class Parallelism : std::uint8_t { tensor, context, expert, data, pipeline, other };

inline constexpr std::array all_parallelisms{Parallelism::tensor,   Parallelism::context,
                                             Parallelism::expert,   Parallelism::data,
                                             Parallelism::pipeline, Parallelism::other};

std::string_view name(Parallelism parallelism);
/// What a group's name says by its first word, as "tensor3", "tp" or "dp_cp" do.
Parallelism parallelism_named(std::string_view group);

/// Equally large groups that do the same thing side by side. No rank is in two of them.
struct Groups {
  std::string name;
  /// Any lists of ranks, each in the order of its communicator.
  std::vector<std::vector<Rank>> members;
  /// Without one, the name decides.
  std::optional<Parallelism> kind{};

  Parallelism parallelism() const { return kind ? *kind : parallelism_named(name); }
};

/// Makes one action of many equal calls, since a large model's step has millions. One call is
/// simulated, by all groups at once, and the action lasts `calls` times as long as its slowest
/// group takes. All its ranks start and end it together, and it contends with no other action.
struct Folded {
  int calls = 1;
  /// The groups that contend: the action's own, and maybe others of their size. Null stands for the
  /// action's own.
  std::shared_ptr<const Groups> at_once{};
};

struct Action {
  /// For `after`, and for traces. Several actions may have the same name.
  std::vector<std::string> names;
  /// A rank runs each stream's actions in order, and different streams at once.
  std::string stream;
  /// It also waits, on its own ranks, for the latest earlier action of each of these names. If the
  /// two share no rank, it waits for all of that action.
  std::vector<std::string> after;
  std::shared_ptr<const Groups> groups;

  /// Each group calls this as soon as all its ranks are ready. Without one, each rank computes.
  std::shared_ptr<const Collective> collective;
  Seconds compute = 0;
  /// Overrides the algorithm of the settings.
  std::string algorithm;
  /// Its line in the step's file, for errors.
  int line = 0;

  /// In place of `compute`: a time for each member of `groups`, one group after the other.
  std::vector<Seconds> compute_by_rank{};
  /// The time goes by without work, as when an NPU waits for its host. It counts as bubble, and a
  /// slow NPU does not lengthen it.
  bool idle = false;
  /// Overrides the engine of the settings, where the product and the algorithm have this one.
  std::optional<Engine> engine{};
  std::optional<Folded> folded{};
  /// The call takes so much less than on idle ranks, as when it was launched while they were busy.
  Seconds head_start = 0;
};

struct Step {
  /// The step runs on this many of the cluster's ranks, from rank 0.
  int ranks = 0;
  /// With every repeat written out. Repeated actions, and equal collectives, are one object.
  std::vector<std::shared_ptr<const Action>> actions;
  /// The name of the step's file, for errors.
  std::string file{};
};

/// The same step with an action for each folded call, or nothing if the groups would then make more
/// than `most_calls` calls in all.
std::optional<Step> unfolded(const Step& step, double most_calls);

/// The size of the whole buffer, as `bytes` means it. Where ranks send unequal amounts, it is their
/// mean.
Bytes whole_bytes(const Collective& collective, int ranks);

/// Makes equal collectives one object, so that a replay plans and simulates each only once.
class CollectivePool {
 public:
  /// Throws InputError if a group of so many ranks cannot call it.
  std::shared_ptr<const Collective> share(Collective collective, int ranks);

 private:
  std::map<std::vector<Count>, std::shared_ptr<const Collective>> known_;
};

}  // namespace plait::replay
