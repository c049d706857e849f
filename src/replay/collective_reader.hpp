// Reads the collective of one entry of a step file.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/text/counts.hpp"
#include "core/text/document.hpp"
#include "core/text/words.hpp"
#include "replay/step.hpp"

namespace plait::replay {

/// The one of `values` that the node names. Errors call it a `what`.
template <class Values>
auto named_value(const text::Node& node, std::string_view what, const Values& values) {
  return node.as([&](std::string_view word) { return text::choose_value(what, word, values); });
}

class CollectiveReader {
 public:
  /// Files of counts are looked for beside `path`.
  explicit CollectiveReader(std::string path) : path_(std::move(path)) {}

  /// For a group of so many ranks. Equal collectives are one object.
  std::shared_ptr<const Collective> read(const text::Node& entry, int ranks);

 private:
  std::shared_ptr<const Collective> with_counts_of(const text::Node& counts, Collective made,
                                                   int ranks);

  std::string path_;
  CollectivePool pool_;
  /// By the collective without its counts, the file's name and the ranks. A file can be large.
  std::map<std::tuple<Op, DataType, ReduceOp, std::string, int>, std::shared_ptr<const Collective>>
      of_files_;
};

}  // namespace plait::replay
