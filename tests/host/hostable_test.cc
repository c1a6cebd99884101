// Obstacles to hosting that lie in how a program was built, and the limits that a profile reads.
#include "host/profiles/hostable.h"

#include <dlfcn.h>
#include <elf.h>
#include <gtest/gtest.h>
#include <sys/auxv.h>

#include <filesystem>
#include <fstream>
#include <limits>

#include "cli/run_program.h"
#include "host/profiles/process_limits.h"
#include "testbed/temporary_directory.h"

namespace weft::host {
namespace {

using test::contains;

// The least of an ELF program that shows its loader and the name of one section.
struct Program {
  explicit Program(const std::string& loaderPath, const std::string& sectionName = ".text") {
    std::ifstream("/proc/self/exe").read(reinterpret_cast<char*>(&header), sizeof header);
    header.e_phoff = offsetof(Program, segment);
    header.e_shoff = offsetof(Program, section);
    header.e_phnum = header.e_shnum = 1;
    header.e_shstrndx = 0;
    segment.p_type = loaderPath.empty() ? PT_LOAD : PT_INTERP;
    segment.p_offset = offsetof(Program, loader);
    section.sh_offset = offsetof(Program, name);
    loaderPath.copy(loader.data(), loader.size() - 1);
    sectionName.copy(name.data(), name.size() - 1);
  }

  std::string bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }

  Elf64_Ehdr header{};
  Elf64_Phdr segment{};
  Elf64_Shdr section{};
  std::array<char, 64> loader{};
  std::array<char, 64> name{};
};

const std::string kGlibc = "/lib64/ld-linux-x86-64.so.2";

class Hostable : public testing::Test {
 protected:
  std::string write(const std::string& name, const std::string& contents) {
    const std::filesystem::path path = directory.file(name);
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << contents;
    return path;
  }

  std::string obstacleIn(const Program& program) {
    return obstacleToHosting(write("program", program.bytes()));
  }

  testbed::TemporaryDirectory directory;
};

TEST_F(Hostable, FindsNothingInAGlibcProgramOrItsLoader) {
  EXPECT_EQ(obstacleIn(Program(kGlibc)), "");
  EXPECT_EQ(obstacleToHosting("/proc/self/exe"), "");
  Dl_info loader{};
  ASSERT_NE(::dladdr(reinterpret_cast<void*>(::getauxval(AT_BASE)), &loader), 0);
  EXPECT_EQ(obstacleToHosting(loader.dli_fname), "");
}

TEST_F(Hostable, NamesWhatIsWrongWithABuild) {
  EXPECT_TRUE(contains(obstacleIn(Program("")), "statically linked"));
  EXPECT_TRUE(contains(obstacleIn(Program("/lib/ld-musl-x86_64.so.1")), "musl"));
  EXPECT_TRUE(contains(obstacleIn(Program("/system/bin/linker64")), "not glibc's"));
  EXPECT_TRUE(contains(obstacleIn(Program(kGlibc, ".go.buildinfo")), "Go program"));
  EXPECT_TRUE(contains(obstacleIn(Program("", ".note.go.buildid")), "Go program"));
  Program other(kGlibc);
  other.header.e_machine = EM_RISCV;
  EXPECT_TRUE(contains(obstacleIn(other), "another architecture"));
  other.header.e_ident[EI_CLASS] = ELFCLASS32;
  EXPECT_TRUE(contains(obstacleIn(other), "32-bit"));
}

TEST_F(Hostable, FollowsScriptsToTheirInterpreter) {
  const auto inner = write("inner", "#! " + write("static", Program("").bytes()) + " -x\n");
  EXPECT_TRUE(contains(obstacleToHosting(write("outer", "#!" + inner)), "statically linked"));
  EXPECT_EQ(obstacleToHosting(write("loop", "#!" + directory.file("loop"))), "");
}

TEST_F(Hostable, LeavesWhatIsNoProgramForExecToReport) {
  EXPECT_EQ(obstacleToHosting(directory.file("missing")), "");
  EXPECT_EQ(obstacleToHosting(directory.path()), "");
  EXPECT_EQ(obstacleToHosting(write("cut", Program("").bytes().substr(0, 70))), "");
  Program damaged("");
  damaged.header.e_phoff = damaged.header.e_shoff = std::numeric_limits<Elf64_Off>::max();
  EXPECT_EQ(obstacleIn(damaged), "");
}

using ProcessLimits = Hostable;

TEST_F(ProcessLimits, TheTightestCgroupBoundsTheThreads) {
  EXPECT_EQ(threadsLeftByCgroups(directory.path()), std::numeric_limits<long>::max());
  write("proc/self/cgroup", "3:cpuset:/other\n0::/a.slice/b:c.service\n");
  write("sys/fs/cgroup/a.slice/b:c.service/pids.max", "max\n");
  write("sys/fs/cgroup/a.slice/pids.max", "100\n");
  write("sys/fs/cgroup/a.slice/pids.current", "60\n");
  write("sys/fs/cgroup/pids.max", "500\n");
  EXPECT_EQ(threadsLeftByCgroups(directory.path()), 40);

  write("proc/self/cgroup", "5:pids:/job\n0::/\n");
  write("sys/fs/cgroup/pids/job/pids.max", "20\n");
  write("sys/fs/cgroup/pids/job/pids.current", "1\n");
  EXPECT_EQ(threadsLeftByCgroups(directory.path()), 19);
}

}  // namespace
}  // namespace weft::host
