#include "cli/op/package.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <sstream>

#include "cli/op/operator_sources.hpp"
#include "cli/op/tools.hpp"
#include "core/base/log.hpp"
#include "core/text/escape.hpp"
#include "core/text/file.hpp"

namespace plait::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// Splits at white space, as make would; no shell reads it.
Words words_of_variable(const char* variable, Words otherwise = {}) {
  const char* value = std::getenv(variable);
  std::istringstream stream(value != nullptr ? value : "");
  Words words(std::istream_iterator<std::string>(stream), {});
  if (words.empty()) return otherwise;
  return words;
}

void extend(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

fs::path find_toolkit(const std::string& given) {
  const char* home = std::getenv("ASCEND_HOME_PATH");
  fs::path toolkit = given;
  if (toolkit.empty() && home != nullptr) toolkit = home;
  if (toolkit.empty()) toolkit = own_prefix() / PLAIT_CANN_DIR;
  if (!fs::is_directory(toolkit / "include/hccl")) {
    text::fail_at(toolkit.string(), 0, "is no CANN toolkit: it has no include/hccl");
  }
  return fs::canonical(toolkit);
}

class PackageBuilder {
 public:
  explicit PackageBuilder(const PackageRequest& request)
      : name_(request.name),
        signer_(request.signer),
        sources_(request.sources),
        toolkit_(find_toolkit(request.toolkit)),
        staged_(work_.path() / "opp/vendors" / request.vendor) {}

  void build(const fs::path& package) {
    for (const ForeignSource& source : sources_.foreign) {
      log::warn("left out {}: {}",
                text::printable(source.path.lexically_relative(sources_.root).string()),
                source.reason);
    }
    for (const fs::path& header : sources_.public_headers) {
      fs::copy_file(header, staged("include") / header.filename());
    }
    build_host_library();
    if (!sources_.kernel.empty()) {
      for (const fs::path& file : sources_.descriptors) {
        // As UTF-8, whatever an editor saved it as.
        text::write_atomically(staged("aicpu/config") / file.filename(), text::read_file(file));
      }
      archive_kernel(build_kernel());
    }
    make_folders(package.parent_path());
    run_tool("packing", {op_resource("pack"), work_.path(), name_, fs::absolute(package)});
  }

 private:
  fs::path staged(const char* folder) const {
    make_folders(staged_ / folder);
    return staged_ / folder;
  }

  static Words host_compiler() {
    Words compiler = words_of_variable("CXX", {"c++"});
    extend(compiler, words_of_variable("CXXFLAGS"));
    return compiler;
  }

  Words compiling(const Words& compiler, const std::vector<fs::path>& files,
                  const Words& more) const {
    // Our options come first, so that the user's override them.
    Words words = compiler;
    const auto options = std::find_if(words.begin() + 1, words.end(),
                                      [](const auto& word) { return word[0] == '-'; });
    words.insert(options, {"-std=c++17", "-O2", "-Wall", "-fPIC", "-fstack-protector-strong"});
    for (const char* folder : {"inc", "op_host", "op_kernel_aicpu"}) {
      extend(words, {"-I", sources_.root / folder});
    }
    for (const char* folder : {"include", "include/hccl", "include/hcomm", "pkg_inc"}) {
      extend(words, {"-isystem", toolkit_ / folder});
    }
    words.insert(words.end(), files.begin(), files.end());
    extend(words, more);
    return words;
  }

  Words linking(const Words& compiler, const std::vector<fs::path>& files, const Words& more,
                const fs::path& library) const {
    Words words{"-shared", "-Wl,-z,relro,-z,now,-z,noexecstack", "-o", library};
    extend(words, more);
    return compiling(compiler, files, words);
  }

  // The linker options for those of `libraries` that the toolkit has in one of `folders`.
  Words links(std::initializer_list<const char*> folders, const Words& libraries) const {
    Words words;
    for (const char* folder : folders) {
      for (const std::string& library : libraries) {
        if (!fs::exists(toolkit_ / folder / ("lib" + library + ".so"))) continue;
        extend(words, {"-L", toolkit_ / folder, "-l" + library});
      }
    }
    return words;
  }

  void build_host_library() const {
    Words more{"-DHOST_COMPILE", "-pthread", "-Wl,--as-needed,--no-undefined"};
    extend(more, links({"lib64"}, {"hcomm", "hccl", "ascendcl", "c_sec", "unified_dlog"}));
    more.emplace_back("-ldl");
    const auto files = sources_.foreign.empty() ? sources_.host : host_with_refusals(more);
    run_tool("compiling op_host",
             linking(host_compiler(), files, more,
                     staged("lib64") / fmt::format("libhccl_custom_{}.so", name_)));
  }

  // The host's code may call functions of the sources that are left out, on a path that it seldom
  // takes. A trial link tells which those are, so that no library's function is replaced.
  std::vector<fs::path> host_with_refusals(Words link_options) const {
    const fs::path object = scratch_.path() / "host.o";
    const fs::path output = scratch_.path() / "link.txt";
    const fs::path refusals = scratch_.path() / "refusals.cc";
    run_tool("compiling op_host",
             compiling(host_compiler(), sources_.host,
                       {"-DHOST_COMPILE", "-pthread", "-r", "-nostdlib", "-o", object}));
    // Whatever else makes the trial fail also makes the real link fail, which reports it.
    Words trial{"sh", "-c", R"(LC_ALL=C "$@" >"$0" 2>&1 || true)", output};
    link_options.emplace_back("-Wl,--no-demangle");
    extend(trial, linking(host_compiler(), {object}, link_options, scratch_.path() / "trial.so"));
    run_tool("linking op_host", trial);
    text::write_atomically(refusals, refusing_definitions(output, sources_.foreign));
    return {object, refusals};
  }

  // Returns the folder that holds the kernel.
  fs::path build_kernel() const {
    const fs::path folder = work_.path() / "aicpu_kernels_device";
    make_folders(folder);
    const fs::path cross = toolkit_ / "toolkit/toolchain/hcc/bin/aarch64-target-linux-gnu-g++";
    Words more = is_virtual_ ? links({"lib64"}, {"hcomm"})
                             : links({"lib64/device/lib64", "devlib/device"}, {"ccl_kernel"});
    more.emplace_back("-DAICPU_COMPILE");
    if (is_virtual_) more.emplace_back("-Wl,--no-undefined");
    run_tool("compiling op_kernel_aicpu",
             linking(is_virtual_ ? host_compiler() : words_of_variable("AICPU_CXX", {cross}),
                     sources_.kernel, more, folder / sources_.kernel_library));
    return folder;
  }

  void archive_kernel(const fs::path& folder) const {
    run_tool(
        "hashing the kernel",
        {"sh", "-c", R"(sum=$(sha256sum <"./$0") && printf '%s=%.64s\n' "$0" "$sum" >bin_hash.cfg)",
         sources_.kernel_library},
        folder);
    // The vendor's sample allgather_aicpu names its archive aicpu_hccl_custom_allgather.tar.gz.
    std::string_view stem = name_;
    if (stem.ends_with("_aicpu")) stem = stem.substr(0, stem.rfind('_'));
    const fs::path archive =
        staged("aicpu/kernel") / fmt::format("aicpu_hccl_custom_{}.tar.gz", stem);
    run_tool("archiving the kernel",
             {"tar", "--owner=0", "--group=0", "--mtime=@0", "--sort=name", "-czf", archive,
              folder.filename()},
             work_.path());
    if (!signer_.empty()) {
      run_tool("signing the kernel", {signer_, archive});
    } else if (!is_virtual_) {
      log::warn(
          "the kernel's archive has neither a signature nor the vendor's image header, which "
          "a driver may require; --sign runs a program that adds them");
    }
  }

  std::string name_;
  std::string signer_;
  OperatorSources sources_;
  fs::path toolkit_;
  // The virtual CANN runs kernels on the host, against its own libhcomm.so.
  bool is_virtual_ = fs::exists(toolkit_ / "include/plait_cann");
  TemporaryFolder work_;
  TemporaryFolder scratch_;
  fs::path staged_;
};

}  // namespace

fs::path build_package(const PackageRequest& request) {
  require_file_name("the vendor", request.vendor);
  require_file_name("the package's name", request.name);
  utsname system{};
  uname(&system);
  fs::path package = fs::path(request.output) /
                     fmt::format("cann-hccl_custom_{}_linux-{}.run", request.name, system.machine);
  PackageBuilder(request).build(package);
  return package;
}

}  // namespace plait::cli
