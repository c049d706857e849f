// One rank's Chakra execution trace: protobuf messages, each after its length. The first is
// metadata and the others are nodes. Field numbers and attribute names are those of MLCommons'
// et_def.proto and of its converters.
#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/types.hpp"

namespace plait::replay {

/// The parts of a node that bear on time. Its views are valid until the next node is read.
struct ChakraNode {
  enum class Type : std::uint8_t {
    invalid,
    metadata,
    load,
    store,
    compute,
    send,
    receive,
    collective
  };

  std::uint64_t id = 0;
  Type type = Type::invalid;
  std::string_view name{};
  /// Its data dependencies. Control dependencies only say which operator called it.
  std::vector<std::uint64_t> after{};
  std::uint64_t microseconds = 0;
  std::string_view input_values{};

  bool is_on_host = false;
  std::uint64_t stream = 0;
  std::uint64_t operations = 0;
  Bytes tensor_bytes = 0;

  std::string_view group{};
  std::optional<std::uint64_t> collective{};
  Bytes bytes = 0;
  std::optional<std::uint64_t> source{};
  std::optional<std::uint64_t> destination{};
  std::uint64_t tag = 0;
  /// It is confined to some dimensions of ASTRA-sim's network.
  bool skips_dimensions = false;
};

/// Holds one message at a time. Errors are InputErrors that name the file and the place.
class ChakraFile {
 public:
  ChakraFile(std::istream& input, std::string name);

  /// False at the end.
  bool next(ChakraNode& node);
  Bytes position() const { return position_; }
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  bool read_message();

  std::istream& input_;
  std::string name_;
  std::string message_;
  Bytes position_ = 0;
};

/// Whether a file that starts with these bytes may be one.
bool starts_like_chakra(std::string_view head);

}  // namespace plait::replay
