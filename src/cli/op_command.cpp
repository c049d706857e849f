#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/op/package.hpp"
#include "cli/op/project.hpp"
#include "core/text/escape.hpp"
#include "plait/error.hpp"

namespace plait::cli {
namespace {

class OpNewCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("DIR", folder_, "A folder that is new or empty").required();
  }

  Exit run() override {
    write_plugin_project(folder_);
    fmt::print(stderr,
               "Wrote {}. In it, run:\n"
               "  cmake -B build && cmake --build build\n"
               "  plait verify -t atlas-800t-a2 --op allgather --bytes 1MiB --algo custom "
               "--plugin build/custom.so\n",
               text::printable(folder_));
    return Exit::success;
  }

 private:
  std::string folder_;
};

class OpBuildCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("--vendor", request_.vendor, "It installs under opp/vendors/VENDOR")
        .takes("VENDOR")
        .required();
    options.add("--ops", request_.name, "The package's name").takes("NAME").required();
    options.add("--custom_ops_path", request_.sources, "Holds op_host, op_kernel_aicpu and inc")
        .takes("DIR")
        .required();
    options.add("-o,--output", request_.output, "Where to put the package").takes("DIR");
    options
        .add("--cann", request_.toolkit,
             "The toolkit to build for; by default $ASCEND_HOME_PATH, or else the virtual CANN")
        .takes("DIR");
    options.add("--sign", request_.signer, "Run PROGRAM ARCHIVE to sign the kernel in place")
        .takes("PROGRAM");
    options.footer("CXX and CXXFLAGS apply to the host's code, and AICPU_CXX to a real kernel.");
  }

  Exit run() override {
    fmt::print("{}\n", build_package(request_).string());
    return Exit::success;
  }

 private:
  PackageRequest request_;
};

class OpCommand : public Command {
 public:
  void declare(Options& options) override {
    options.subcommand("new", "Start an algorithm of your own, as a plugin", new_);
    options.subcommand("build", "Build an independent operator into a .run package", build_);
  }

  Exit run() override { throw InputError("op needs `new` or `build`; see 'plait op --help'"); }

 private:
  OpNewCommand new_;
  OpBuildCommand build_;
};

}  // namespace

std::unique_ptr<Command> make_op_command() { return std::make_unique<OpCommand>(); }

}  // namespace plait::cli
