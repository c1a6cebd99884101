// How the load generator frames and judges a web server's replies.

#include <gtest/gtest.h>

#include "load/protocol.h"

namespace weft::testbed {
namespace {

const KeyOperation kGet{.key = 7, .version = 3, .size = {.valueBytes = 6}};
const std::string kReply = "HTTP/1.1 200 OK\r\nDate: today\r\nContent-Length: 7\r\n\r\n/3@7;3@";

bool isRight(const std::string& reply) {
  std::string right;
  appendRightReply(Protocol::kHttp, kGet, right);
  return isSameReply(Protocol::kHttp, reply, right);
}

TEST(Http, AsksForThePathThatItExpectsBack) {
  std::string request;
  appendRequest(Protocol::kHttp, kGet, request);
  EXPECT_EQ(request, "GET /3@7;3@ HTTP/1.1\r\nHost: localhost\r\n\r\n");
  EXPECT_TRUE(isRight(kReply));
}

TEST(Http, NoticesAnotherStatusOrBody) {
  EXPECT_FALSE(isRight("HTTP/1.1 503 Busy\r\nContent-Length: 7\r\n\r\n/3@7;3@"));
  EXPECT_FALSE(isRight("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n/3@8;3@"));
  EXPECT_FALSE(isRight("HTTP/1.1 200 OK\r\n\r\n"));
}

TEST(Http, FindsTheEndOfAReplyOnlyOnceItIsWhole) {
  for (std::size_t length = 0; length < kReply.size(); ++length) {
    EXPECT_EQ(replyLength(Protocol::kHttp, kReply.substr(0, length)), 0) << length;
  }
  EXPECT_EQ(replyLength(Protocol::kHttp, kReply + kReply), kReply.size());
}

TEST(Http, ReadsTheLengthInAnyCaseAndOnlyFromTheHeader) {
  const std::string lowerCase = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\nx: y\r\n\r\nab";
  EXPECT_EQ(replyLength(Protocol::kHttp, lowerCase + kReply), lowerCase.size());
  const std::string noLength = "HTTP/1.1 204 No Content\r\n\r\n";
  EXPECT_EQ(replyLength(Protocol::kHttp, noLength + kReply), noLength.size());
}

}  // namespace
}  // namespace weft::testbed
