// Packages of a tiny operator, built for a toolkit that the test makes up.
#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;

class Package : public RunsPlait {
 protected:
  void SetUp() override {
    RunsPlait::SetUp();
    run("mkdir -p op/inc op/op_host op/op_kernel_aicpu toolkit/include/hccl "
        "toolkit/include/plait_cann cann/opp");
    write("op/inc/hccl_custom_tiny.h", "int Tiny();\n");
    write("op/inc/private.h", "\n");
    write("op/op_host/host.cc", "int Tiny() { return 1; }\n");
    write("op/op_kernel_aicpu/kernel.cc", "extern \"C\" unsigned Kernel(void*) { return 0; }\n");
    write("op/op_kernel_aicpu/tiny.json",
          R"({"Kernel": {"opInfo": {"kernelSo": "libtiny.so", "functionName": "Kernel"}}})");
  }

  Ran attempt(const std::string& line) const {
    return shell("unset ASCEND_OPP_PATH ASCEND_CUSTOM_OPP_PATH; " + line);
  }
  std::string run(const std::string& line) const {
    const Ran ran = attempt(line);
    EXPECT_EQ(ran.status, 0) << line << "\n" << ran.err;
    return ran.out;
  }
  static std::string building(const std::string& name, const std::string& vendor = "cust") {
    return "plait op build --cann toolkit --custom_ops_path=op --vendor=" + vendor +
           " --ops=" + name;
  }
  void build(const std::string& name, const std::string& as,
             const std::string& vendor = "cust") const {
    run("mv \"$(" + building(name, vendor) + ")\" " + as);
  }
  std::string files_in(const std::string& folder) const {
    return run("cd " + folder + " && find . -type f -printf '%P\\n' | LC_ALL=C sort");
  }
  std::string state_of_cann() const {
    return run("find cann -printf '%p %m\\n' -type f -exec sha256sum {} ';' | sort");
  }
  void expect_no_change(const std::string& line, int status, const char* cause) const {
    const std::string before = state_of_cann();
    const Ran ran = attempt(line);
    EXPECT_EQ(ran.status, status) << line;
    EXPECT_THAT(ran.err, HasSubstr(cause));
    EXPECT_EQ(state_of_cann(), before) << line;
  }
};

TEST_F(Package, InstallsTheVendorsLayoutWhereItIsTold) {
  EXPECT_THAT(
      run(building("tiny_aicpu")),
      testing::MatchesRegex("build_out/cann-hccl_custom_tiny_aicpu_linux-[a-z0-9_]+.run\n"));
  run("mv build_out/*.run p.run && ./p.run --install --install-path=cann");
  const std::string layout =
      "opp/vendors/cust/aicpu/config/tiny.json\n"
      "opp/vendors/cust/aicpu/kernel/aicpu_hccl_custom_tiny.tar.gz\n"
      "opp/vendors/cust/include/hccl_custom_tiny.h\n"
      "opp/vendors/cust/lib64/libhccl_custom_tiny_aicpu.so\n"
      "opp/vendors/cust/scripts/install.sh\n"
      "opp/vendors/cust/scripts/tiny_aicpu.manifest\n";
  EXPECT_EQ(files_in("cann"), layout);
  EXPECT_EQ(run("./p.run --list"), layout);
  EXPECT_THAT(run("tar -tzf cann/opp/vendors/cust/aicpu/kernel/*"),
              HasSubstr("aicpu_kernels_device/libtiny.so\n"));
  EXPECT_EQ(run("./p.run --whitelist-entry"),
            "name:aicpu_hccl_custom_tiny.tar.gz\ninstall_path:2\noptional:true\n"
            "package_path:opp/vendors/cust/aicpu/kernel\nload_as_per_soc:false\n");
  run("cann/opp/vendors/cust/scripts/install.sh --uninstall");
  EXPECT_EQ(run("find cann/opp/vendors -mindepth 1"), "");

  for (const char* setting :
       {"ASCEND_OPP_PATH=$PWD/cann/opp", "ASCEND_OPP_PATH=other ASCEND_CUSTOM_OPP_PATH=cann",
        "ASCEND_CUSTOM_OPP_PATH=$PWD/cann/opp/vendors/x/"}) {
    run(std::string(setting) + " ./p.run --install");
    EXPECT_EQ(files_in("cann"), layout) << setting;
    run(std::string(setting) + " ./p.run --uninstall");
    EXPECT_EQ(files_in("cann"), "") << setting;
  }
  expect_no_change("./p.run --install", 2, "give --install-path");
  expect_no_change("./p.run --install --instal-path=cann", 2, "--instal-path");
  expect_no_change("./p.run --uninstall --install-path=cann", 1, "is not installed");
}

TEST_F(Package, UpgradesAndRemovesOnlyItsOwnFiles) {
  build("one", "one.run");
  run("mv op/inc/hccl_custom_tiny.h op/inc/hccl_custom_new.h && rm -r op/op_kernel_aicpu");
  build("one", "newer.run");
  build("two", "two.run");
  run("export ASCEND_OPP_PATH=cann/opp; ./one.run --install && ./two.run --install && "
      "echo mine >cann/opp/vendors/cust/lib64/notes && ./newer.run --install");
  EXPECT_EQ(files_in("cann/opp/vendors/cust"),
            "include/hccl_custom_new.h\nlib64/libhccl_custom_one.so\nlib64/libhccl_custom_two.so\n"
            "lib64/notes\nscripts/install.sh\nscripts/one.manifest\nscripts/two.manifest\n");
  run("echo mine >cann/opp/vendors/cust/lib64/libhccl_custom_one.so && "
      "./one.run --uninstall --install-path=cann");
  EXPECT_EQ(files_in("cann/opp/vendors/cust"),
            "include/hccl_custom_new.h\nlib64/libhccl_custom_one.so\nlib64/libhccl_custom_two.so\n"
            "lib64/notes\nscripts/install.sh\nscripts/two.manifest\n");
  expect_no_change("./one.run --install --install-path=cann", 1, "is not this package's");
}

TEST_F(Package, ChangesNothingIfDamagedOrIfItFails) {
  build("tiny", "p.run");
  expect_no_change("head -c -9 p.run >cut.run; bash cut.run --install --install-path=cann", 1,
                   "damaged");
  expect_no_change(
      "(cat cut.run; printf 123456789) >bad.run; bash bad.run --install --install-path=cann", 1,
      "damaged");

  // An mv that fails once, as on a full disk.
  run("mkdir bin && ln -s \"$(command -v mv)\" real-mv");
  write("bin/mv", "#!/bin/sh\necho >>moves\n[ $(wc -l <moves) != $FAIL_AT ] && ./real-mv \"$@\"\n");
  const auto failing_at = [](int move, const std::string& action) {
    return "chmod +x bin/mv; rm -f moves; PATH=$PWD/bin:$PATH FAIL_AT=" + std::to_string(move) +
           " ./p.run --install-path=cann/new " + action;
  };
  for (const int move : {1, 6})
    expect_no_change(failing_at(move, "--install"), 1, "nothing was changed");
  run("./p.run --install --install-path=cann/new");
  for (const int move : {3, 9})
    expect_no_change(failing_at(move, "--install"), 1, "nothing was changed");
  expect_no_change(failing_at(4, "--uninstall"), 1, "nothing was changed");
}

TEST_F(Package, KeepsNamesAndPathsAsText) {
  const std::string odd = R"('-a b,$(touch x)`touch x`;"*\n]')";
  run("export TMPDIR=$PWD/t" + odd + "; mkdir \"$TMPDIR\"; mv op ./" + odd +
      "; package=$(plait op build --cann toolkit --custom_ops_path=" + odd + " --vendor=" + odd +
      " --ops=" + odd + " --output=o" + odd + ") && mv \"$package\" ./p" + odd + " && ./p" + odd +
      " --install --install-path=cann/" + odd + " && test -f cann/" + odd + "/opp/vendors/" + odd +
      "/lib64/libhccl_custom_" + odd + ".so && ./p" + odd + " --uninstall --install-path=cann/" +
      odd + " && rmdir \"$TMPDIR\"");
  EXPECT_EQ(files_in("cann"), "");
  EXPECT_EQ(run("find . -name x"), "");
}

TEST_F(Package, UsesARealToolkitsCrossCompiler) {
  const std::string compiler = "toolkit/toolkit/toolchain/hcc/bin/aarch64-target-linux-gnu-g++";
  run("rmdir toolkit/include/plait_cann");
  expect_no_change(building("tiny"), 2, "aarch64-target-linux-gnu-g++");
  run("mkdir -p $(dirname " + compiler + ") && ln -s $(command -v aarch64-linux-gnu-g++) " +
      compiler);
  write("sign", "#!/bin/sh\n(echo header; cat \"$1\") >signed && mv signed \"$1\"\n");
  run("chmod +x sign");
  build("tiny --sign ./sign", "p.run");
  run("./p.run --install --install-path=cann && "
      "tail -n +2 cann/opp/vendors/cust/aicpu/kernel/* | tar -xz");
  EXPECT_EQ(read("aicpu_kernels_device/bin_hash.cfg"),
            "libtiny.so=" + run("sha256sum aicpu_kernels_device/libtiny.so | cut -c -64"));
  EXPECT_THAT(run("readelf -h aicpu_kernels_device/libtiny.so"), HasSubstr("AArch64"));
}

TEST_F(Package, LeavesOutAnOptionalLaunchInAscAndSaysSoIfItIsCalled) {
  write("op/op_host/host.cc", R"(
    #include <cstdlib>
    #include <string>
    namespace tiny { std::string Launch(int (*)(int), const std::string&); }
    extern "C" int LaunchFromC();
    int Tiny(const char* way) {
      if (*way == 'n') return tiny::Launch(nullptr, way).size();
      return *way == 'c' ? LaunchFromC() : std::getenv(way) == nullptr ? 7 : 8;
    })");
  // Its getenv must not take the place of the C library's.
  write("op/op_host/launch \"1\".asc", R"(
    struct Settings { int getenv(int key) { return key; } };
    std::string tiny::Launch(int (*f)(int), const std::string& way)  // Not; a call.
    { Kernel<<<1, nullptr, nullptr>>>("//"); }
    extern "C" int LaunchFromC() noexcept { return 0; })");
  write("op/op_kernel_aicpu/kernel.aicpu", "__global__ __aicpu__ unsigned Kernel(void*) {}\n");
  write("main.cc", "int Tiny(const char*); int main(int, char** words) { return Tiny(words[1]); }");

  const Ran built = attempt(building("tiny"));
  ASSERT_EQ(built.status, 0) << built.err;
  EXPECT_THAT(built.err, HasSubstr("left out op_host/launch \"1\".asc: ASC sources"));
  EXPECT_THAT(built.err, HasSubstr("left out op_kernel_aicpu/kernel.aicpu"));
  run("build_out/*.run --install --install-path=cann && "
      "c++ main.cc \"$PWD\"/cann/opp/vendors/cust/lib64/*.so -o main");
  EXPECT_EQ(attempt("./main PATH").status, 8);
  expect_no_change("./main namespace", 1,
                   "Launch was called, but `plait op build` left out launch \"1\".asc");
  expect_no_change("./main c", 1, "LaunchFromC was called");
}

TEST_F(Package, StillReportsAMissingFunctionThatAscOnlyMentions) {
  write("op/op_host/host.cc", "int Lost();\nint Tiny() { return Lost(); }\n");
  write("op/op_host/launch.asc", R"(
    int Lost();
    // int Lost() {}
    /* int Lost() {} */
    int NotLost() { if (Lost()) { puts("Lost() {"); } return Lost(); })");
  expect_no_change(building("tiny"), 1, "Lost()");
}

TEST_F(Package, NamesTheEngineOfAKernelThatItCannotCompile) {
  run("rm op/op_kernel_aicpu/* && mkdir op/op_kernel op/op_kernel_ccu");
  const std::pair<std::string, const char*> kernels[] = {
      {"op_kernel/gather.asc", "gather.asc: it is a kernel for the AI Cores (AIV)"},
      {"op_kernel_ccu/gather.cc", "gather.cc: it is a kernel for the CCU"},
      {"op_kernel_aicpu/gather.aicpu", "gather.aicpu: ASC sources need the vendor's compiler"},
      {"op_host/launch.asc", "launch.asc: ASC sources need the vendor's compiler"}};
  for (const auto& [file, cause] : kernels) {
    run("touch op/" + file);
    expect_no_change(building("tiny"), 2, cause);
    run("rm op/" + file);
  }
  EXPECT_EQ(run("find . -name '*.run'"), "");
}

TEST_F(Package, RefusesWhatItCannotBuild) {
  expect_no_change(building("../up"), 2, "must be a file name");
  expect_no_change(building("tiny", ".."), 2, "must be a file name");
  expect_no_change("echo '#error mine' >op/op_host/bad.cc; " + building("tiny"), 1,
                   "compiling op_host failed");
  expect_no_change("sed -i s,libtiny,../up, op/*/tiny.json; " + building("tiny"), 2, "tiny.json:1");
  expect_no_change("rm op/*/tiny.json; " + building("tiny"), 2, "JSON descriptor");
  expect_no_change("rm -r op; " + building("tiny"), 2, "op: is not a folder");
  EXPECT_EQ(run("find . -name '*.run'"), "");
}

}  // namespace
}  // namespace plait::cli
