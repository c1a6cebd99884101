// As much of HTTP/1.1 as it takes to load a web server over connections that stay open.
#pragma once

#include <string>
#include <string_view>

namespace weft::testbed::http {

void appendGet(std::string_view path, std::string& text);

// Appends a successful reply that has no header fields.
void appendReply(std::string_view body, std::string& text);

// The length of the reply at the start of `input`, or 0 if it is incomplete. A reply that does not
// state its Content-Length ends with its header.
std::size_t replyLength(std::string_view input);

// Whether two whole replies have the same status line and the same body. The header fields are left
// out, because they hold the date.
bool isSameReply(std::string_view first, std::string_view second);

}  // namespace weft::testbed::http
