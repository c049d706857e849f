// Usage: time_platform PLATFORM BYTES FROM TO [FROM TO...]
// Prints the microseconds that SimGrid takes for messages between those hosts, all sent at once.
#include <cstdio>
#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  namespace s4u = simgrid::s4u;
  const std::vector<std::string> words(argv, argv + argc);
  s4u::Engine engine("time_platform");
  engine.load_platform(words.at(1));
  for (std::size_t at = 3; at + 1 < words.size(); at += 2) {
    s4u::Host* from = engine.host_by_name(words[at]);
    s4u::Host* to = engine.host_by_name(words[at + 1]);
    s4u::Actor::create("sender", from,
                       [=, bytes = std::stoull(words[2])] { s4u::Comm::sendto(from, to, bytes); });
  }
  engine.run();
  std::printf("%.6f\n", s4u::Engine::get_clock() * 1e6);
}
