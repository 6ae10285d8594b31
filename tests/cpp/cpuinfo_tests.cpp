#include <doctest/doctest.h>

#include "probe/platform/cpuinfo.h"

namespace {

std::string arm_core(const std::string& maker, const std::string& part) {
  return "processor\t: 0\nFeatures\t: fp asimd fphp asimdhp svebf16\n"
         "CPU implementer\t: " +
         maker + "\nCPU architecture: 8\nCPU part\t: " + part + "\n\n";
}

}  // namespace

TEST_CASE("processors are named from /proc/cpuinfo") {
  using uncuda::probe::platform::processor_name;
  CHECK(
      processor_name("model\t\t: 17\nmodel name\t: AMD EPYC\n") == "AMD EPYC");
  const std::string kunpeng = arm_core("0x48", "0xd01");
  CHECK(processor_name(kunpeng + kunpeng) == "HiSilicon Kunpeng-920");
  CHECK(
      processor_name(arm_core("0x41", "0xd0b") + arm_core("0x41", "0xfff")) ==
      "Arm Cortex-A76 + Arm part 0xfff");
  CHECK(
      processor_name(arm_core("0x99", "0xd0b")) ==
      "Arm implementer 0x99 part 0xd0b");
  CHECK(processor_name("").empty());
}

TEST_CASE("half-precision instructions are whole words of /proc/cpuinfo") {
  const uncuda::probe::Names expected{"fphp", "asimdhp", "svebf16"};
  CHECK(
      uncuda::probe::platform::half_instructions(arm_core("0x41", "0xd4f")) ==
      expected);
}
