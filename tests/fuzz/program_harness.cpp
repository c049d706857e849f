#include <algorithm>
#include <span>
#include <vector>

#include "backend_npu/kernel/program.hpp"
#include "harnesses.hpp"

bool plait::fuzz::program(std::string_view bytes) {
  using namespace plait::program;
  // A copy on the heap is aligned, and a sanitizer sees any read past its end.
  const std::vector<char> copy(bytes.begin(), bytes.end());
  View view{};
  if (decode(copy.data(), copy.size(), view) != nullptr) return false;

  const Header& header = *view.header;
  for (const Instruction& task : std::span(view.instructions, header.instructions)) {
    promise(task.thread < header.threads, "a task's thread exists");
    if (task.code >= Code::write) {
      promise(task.other < (task.code >= Code::thread_record ? header.threads : header.channels),
              "a task's channel or other thread exists");
    }
    if (task.code >= Code::channel_record) continue;
    for (const auto& [space, offset] :
         {std::pair{task.to_space, task.to}, {task.from_space, task.from}}) {
      promise(space <= Space::peer_output, "an operand's buffer exists");
      const std::uint64_t room = space == Space::input     ? header.input_bytes
                                 : space == Space::scratch ? header.scratch_bytes
                                 : space == Space::remote  ? view.channels[task.other].remote_bytes
                                                           : header.output_bytes;
      promise(task.amount <= room - std::min(offset, room), "an operand lies in its buffer");
    }
  }
  return true;
}
