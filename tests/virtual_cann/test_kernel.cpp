// A kernel whose one argument is the function that it is to run, so that tests can write that
// inline.
#include <functional>

extern "C" unsigned int RunFunction(const std::function<unsigned int()>* const* function) {
  return (**function)();
}
