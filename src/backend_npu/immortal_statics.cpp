// A program may call operators while it exits: from another thread, or from a destructor. So no
// static object of libhccl.so is ever destroyed, be it the planner's or a product's. The linker
// sends their registrations here.

extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
