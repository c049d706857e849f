// What the machine that runs the command can spare.
#pragma once

namespace plait {

int available_cores();
/// In bytes: the least that the kernel, the control group and `ulimit -v` allow.
double available_memory();

}  // namespace plait
