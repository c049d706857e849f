// Finds an AICPU kernel as a device does: in a package that the whitelist names.
#pragma once

#include <filesystem>
#include <string>

#include "virtual_cann/protocol/socket.hpp"

namespace plait::cann {

/// The library, in a file that has no name. It comes from an archive that is listed in
/// conf/ascend_package_load.ini, of $ASCEND_HOME_PATH or of the tree that holds the descriptor.
File unpack_kernel(const std::filesystem::path& descriptor, const std::string& library);

}  // namespace plait::cann
