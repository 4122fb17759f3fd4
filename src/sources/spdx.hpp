#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

// SPDX's word for terms that were found but not recognised.
inline constexpr std::string_view kUnknownLicence = "NOASSERTION";

// The SPDX identifiers of the licences whose text, or standard notice, is in a licence file. Never empty.
std::vector<std::string> identify_licence_text(std::string_view text);

// The same for the comments at the top of a source file. Empty if they set no terms, as with a bare copyright line.
std::vector<std::string> identify_licence_header(std::string_view text);

// The same for a declaration: an SPDX expression, a PyPI classifier, or a name as people write it ("Apache 2.0").
// Empty if it declares nothing.
std::vector<std::string> identify_licence_name(std::string_view name);

// Whether there is a licence, and every one of them allows reuse on no condition but credit.
bool is_permissive(const std::vector<std::string>& licences);

}  // namespace kettlecorn
