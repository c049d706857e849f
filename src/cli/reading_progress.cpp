#include "cli/reading_progress.hpp"

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "cli/progress_line.hpp"
#include "core/text/escape.hpp"

namespace plait::cli {

ReadingProgress::ReadingProgress(const std::string& path, const char* doing)
    : painter_([this, doing, shown = text::printable(path)](const std::stop_token& stop) {
        constexpr std::chrono::milliseconds redraw{250};
        ProgressLine line;
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any timer;
        while (!timer.wait_for(lock, stop, redraw, [&] { return stop.stop_requested(); })) {
          line.show({.total = 1, .fraction = fraction_, .running = shown, .doing = doing});
        }
        line.clear();
      }) {}

}  // namespace plait::cli
