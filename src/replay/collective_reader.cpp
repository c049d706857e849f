#include "replay/collective_reader.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <limits>

#include "core/base/enums.hpp"
#include "core/text/units.hpp"
#include "service/sizes.hpp"

namespace plait::replay {
namespace {

Count parse_count(std::string_view word) {
  return text::parse_whole(word, 0, std::numeric_limits<Count>::max());
}

/// Each row is a list, or numbers with spaces between them. A list of single numbers is one row.
text::Counts listed_counts(const text::Node& list) {
  text::Counts counts;
  for (const text::Node& row : list.items()) {
    for (const text::Node& cell :
         row.kind() == text::Node::Kind::list ? row.items() : std::vector{row}) {
      for (const std::string_view word : text::split(cell.scalar(), ' ')) {
        if (!word.empty()) counts.values.push_back(cell.blame([&] { return parse_count(word); }));
      }
    }
    if (++counts.rows == 1) counts.columns = counts.values.size();
    if (counts.values.size() != counts.rows * counts.columns)
      row.fail("the rows of counts must be equally long");
  }
  if (counts.columns == 1) std::swap(counts.rows, counts.columns);
  return counts;
}

std::vector<Message> listed_messages(const text::Node& list, int ranks) {
  std::vector<Message> messages;
  for (const text::Node& item : list.items()) {
    const std::vector<text::Node> parts = item.items();
    if (parts.size() != 3)
      item.fail("a message is [from, to, elements], with ranks counted within the group");
    messages.push_back(
        {parts[0].whole(0, ranks - 1), parts[1].whole(0, ranks - 1), parts[2].as(parse_count)});
  }
  return messages;
}

}  // namespace

std::shared_ptr<const Collective> CollectiveReader::read(const text::Node& entry, int ranks) {
  Collective made{.op = named_value(entry.require("op"), "operator", all_ops)};
  if (const auto type = entry.find("dtype")) made.type = type->as(text::parse_data_type);
  if (const auto reduce = entry.find("reduce"))
    made.reduction = named_value(*reduce, "reduction", all_reductions);
  if (const auto root = entry.find("root")) made.root = root->whole(0, ranks - 1);

  const bool sends = made.op == Op::sendrecv || made.op == Op::batch_sendrecv;
  std::string_view key = reads_counts(made.op) ? "counts" : "bytes";
  if (sends && entry.find("messages")) key = "messages";
  for (const std::string_view other : {"bytes", "counts", "messages"}) {
    if (other != key && entry.find(other))
      entry.require(other).fail(fmt::format("{} takes `{}`", name(made.op), key));
  }
  if (key == "counts") return with_counts_of(entry.require(key), std::move(made), ranks);
  if (key == "messages") {
    made.messages = listed_messages(entry.require(key), ranks);
  } else if (made.op != Op::barrier) {
    made = with_size(made, entry.require(key).as(text::parse_size), ranks);
  }
  return entry.blame([&] { return pool_.share(std::move(made), ranks); });
}

std::shared_ptr<const Collective> CollectiveReader::with_counts_of(const text::Node& counts,
                                                                   Collective made, int ranks) {
  if (counts.kind() == text::Node::Kind::list) {
    const text::Counts listed = listed_counts(counts);
    return counts.blame(
        [&] { return pool_.share(with_counts(made, listed, "counts", ranks), ranks); });
  }
  const std::string file = std::filesystem::path(path_).parent_path() / counts.scalar();
  auto& known = of_files_[{made.op, made.type, made.reduction, file, ranks}];
  if (!known)
    known = counts.blame([&] { return pool_.share(with_counts_from(made, file, ranks), ranks); });
  return known;
}

}  // namespace plait::replay
