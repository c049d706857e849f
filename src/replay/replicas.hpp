// Stretches or shrinks a step to another number of data-parallel replicas.
#pragma once

#include <memory>

#include "replay/source.hpp"

namespace plait::replay {

/// The groups that average the gradients: the largest whose kind is `data`. Without any, it is the
/// ones of no kind whose members lie furthest apart, among those that reduce more than a few
/// numbers. Null if there are none.
std::shared_ptr<const Groups> data_groups_of(const Step& step);

/// Each replica keeps its work, and new ones copy the old in turn. Groups that span the replicas
/// grow with them and keep their whole buffer's size, and the others are copied. It adds a note on
/// what it did, and throws InputError if the groups do not fit so many replicas.
Source with_replicas(Source source, int replicas);

}  // namespace plait::replay
