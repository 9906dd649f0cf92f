#include "reports/redaction.hpp"

#include <gtest/gtest.h>

namespace fabric_probe {
namespace {

using HostNames = std::vector<std::string>;

TEST(Redaction, ReplacesHostsAsWholeWordsInEveryForm) {
  Redactor redactor(HostNames{"n1", "n2.lab.example"});
  EXPECT_EQ(redactor.redact("n1:mlx5_0:1 N1 n10 xn1 /logs/n1.log -H n1,n2"),
            "anonhost1:mlx5_0:1 anonhost1 n10 xn1 /logs/anonhost1.log -H anonhost1,anonhost2");
  EXPECT_EQ(redactor.redact(R"({"a":"n2.lab.example\nn1.site.example.com"})"), R"({"a":"anonhost2\nanonhost1"})");
}

TEST(Redaction, GivesOneAddressOneAliasHoweverItIsWritten) {
  Redactor redactor(HostNames{});
  EXPECT_EQ(redactor.redact("eth0:192.0.2.1<0> 192.0.2.10, 192.0.2.1."), "eth0:anonip1<0> anonip2, anonip1.");
  EXPECT_EQ(redactor.redact("fe80::1%ib0 fe80:0000:0000:0000:0000:0000:0000:0001 remoteGidsfe80::1"),
            "100::1%ib0 100::1 remoteGids 100::1");
  EXPECT_EQ(redactor.redact("remoteGids::ffff:198.51.100.2"), "remoteGids 100::2");
  EXPECT_EQ(redactor.redact("0x0002c903000e0b72 0002:c903:000e:0b72"), "0xffffff0000000001 ffff:ff00:0000:0001");
  EXPECT_EQ(redactor.redact("0c:42:a1:00:0b:72 0C-42-A1-00-0B-72"), "anonmac1 anonmac1");
}

TEST(Redaction, LeavesWhatOnlyLooksLikeAnAddress) {
  const std::string text =
      "0000:3b:00.0 06:24:44.903881913 28.39.1002 OFED-5.8-1.0.1.1 version: 2.1.0.3 c10d::add 0.1234567890123456";
  EXPECT_EQ(Redactor(HostNames{"3"}).redact(text), text);
}

TEST(Redaction, ReplacesDomainsWithNoHostBeforeThem) {
  Redactor redactor(HostNames{"n1.hpc.uni-example.de"});
  EXPECT_EQ(redactor.redact("search hpc.uni-example.de uni-example.de; ops@Example.org, /x/uni-example.de.log"),
            "search anondomain1 anondomain2; ops@anondomain3, /x/anondomain2.log");
  EXPECT_EQ(redactor.redact("login.uni-example.de ox.ac.uk."), "anondomain4 anondomain5.");
  const std::string code = "torch.distributed.elastic net_ib.cc libnccl.so.2 job.local.log nccl.conf e.g. mlx5_0";
  EXPECT_EQ(redactor.redact(code), code);
}

TEST(Redaction, ReplacesAMacAddressInAnInterfacesNameOrWithDots) {
  Redactor redactor(HostNames{});
  EXPECT_EQ(redactor.redact("0c:42:a1:00:0b:72 enx0c42a1000b72: 0C42.A100.0B72 rocex0c42a10300000b72 enx enp65s0"),
            "anonmac1 enx-anonmac1: anonmac1 rocex-anonmac2 enx enp65s0");
}

TEST(Redaction, KnowsASwitchByItsShortName) {
  Redactor redactor(HostNames{"MF0;ib-leaf12:MQM9700/U1", "spine2 [0x0002c903007b78b0]", "tor7.dc1.example"});
  EXPECT_EQ(redactor.redact("MF0;ib-leaf12:MQM9700/U1:p3 IB-LEAF12 spine2:p1 tor7"),
            "anonhost1:p3 anonhost1 anonhost2:p1 anonhost3");
}

TEST(Redaction, NoAliasIsAHostsName) {
  EXPECT_EQ(Redactor(HostNames{"a", "anonhost1"}).redact("a anonhost1"), "anonxhost1 anonxhost2");
}

}  // namespace
}  // namespace fabric_probe
