#include "plait/algorithm.hpp"

namespace plait {

const char* PluginEntry::linked_release() { return PLAIT_RELEASE; }

}  // namespace plait
