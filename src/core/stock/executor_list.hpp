// The second grammar of HCCL_ALGO, which the Ascend 950 reads:
//
//   list     = entry {";" entry} [";"]
//   entry    = [operator ":"] (executor | "not(" executor ")")
//   executor = template | name "{" [item {"," item}] "}"
//   item     = ["level" digits "="] (template | "not(" template ")")
//
// Names match in any letter case, and white space may stand between the parts.
#pragma once

#include <string_view>

namespace plait {

/// Throws InputError, with the cause alone, unless the text follows the grammar.
void check_executor_list(std::string_view list);

}  // namespace plait
