#include "sources/spdx.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

using Phrases = std::vector<std::string_view>;

// Phrases and names are compared as `words()` spells them.
struct Licence {
  std::string_view id;
  bool permissive;
  Phrases names;          // besides the identifier
  Phrases any_of;         // its text has one of these,
  Phrases none_of;        // none of these,
  std::string_view also;  // and this
};

const std::vector<Licence>& licences() {
  constexpr std::string_view kBsd = "redistribution and use in source and binary forms";
  constexpr std::string_view kBsd3 = "endorse or promote products derived from";
  constexpr std::string_view kBsd4 = "all advertising materials mentioning features";
  constexpr std::string_view kIsc = "for any purpose with or without fee is hereby granted provided that";
  static const std::vector<Licence> table = {
      {"MIT",
       true,
       {"expat", "mit mit", "mit expat"},
       {"to deal in the software without restriction", "under the mit ", "under mit ", "terms of the mit "},
       {}},
      {"MIT-0", true, {"mit no attribution mit 0"}, {}, {}},
      {"Apache-2.0",
       true,
       {"apache", "apache 2", "apache2", "apache2 0", "apache v2", "apache v2 0"},
       {"apache license version 2 0", "apache 2 0 license", "apache license 2 0", "under apache 2",
        "under the apache 2"},
       {}},
      {"BSD-2-Clause", true, {"2 clause bsd", "simplified bsd", "bsd 2"}, {kBsd}, {kBsd3, kBsd4}},
      {"BSD-3-Clause", true, {"3 clause bsd", "new bsd", "modified bsd", "bsd 3", "bsd3"}, {kBsd3}, {kBsd4}, kBsd},
      {"BSD-3-Clause-Clear", true, {}, {}, {}},
      {"BSD-4-Clause", false, {}, {kBsd4}, {}},
      {"0BSD", true, {}, {"for any purpose with or without fee is hereby granted the software is provided"}, {}},
      {"ISC", true, {"isc iscl"}, {kIsc}, {}},
      {"Unlicense", true, {"unlicense unlicense"}, {"free and unencumbered software released into the public"}, {}},
      {"CC0-1.0", true, {"cc0", "cc0 1 0 universal cc0 1 0 public domain dedication"}, {"cc0 1 0 universal"}, {}},
      {"Zlib", true, {"zlib libpng"}, {"altered source versions must be plainly marked as such"}, {}},
      {"BSL-1.0", true, {"boost 1 0 bsl 1 0"}, {"boost software license version 1 0"}, {}},
      {"PSF-2.0", true, {"python foundation"}, {"python software foundation license version 2"}, {}},
      {"WTFPL", true, {}, {"do what the fuck you want to public license"}, {}},
      {"CC-BY-4.0", true, {}, {"attribution 4 0 international"}, {}},
      {"CC-BY-SA-4.0", false, {}, {"attribution sharealike 4 0"}, {}},
      {"CC-BY-NC-4.0", false, {}, {"attribution noncommercial 4 0", "cc by nc 4 0"}, {}},
      {"CC-BY-NC-SA-4.0", false, {}, {"attribution noncommercial sharealike 4 0", "cc by nc sa 4 0"}, {}},
      {"CC-BY-NC-ND-4.0", false, {}, {"attribution noncommercial noderivatives 4 0", "cc by nc nd 4 0"}, {}},
      {"MPL-2.0", false, {"mozilla public 2 0 mpl 2 0", "mpl 2"}, {"mozilla public license version 2 0"}, {}},
      {"EPL-2.0", false, {"eclipse public 2 0 epl 2 0"}, {"eclipse public license v 2 0"}, {}},
      {"GPL-2.0",
       false,
       {"gplv2", "gpl v2", "gpl 2", "gnu general public v2 gplv2"},
       {"gnu general public license version 2 june",
        "gnu general public license as published by the free software "
        "foundation either version 2"},
       {}},
      {"GPL-3.0",
       false,
       {"gplv3", "gpl v3", "gpl 3", "gpl3", "gnu general public v3 gplv3"},
       {"gnu general public license version 3",
        "gnu general public license as published by the free software "
        "foundation either version 3"},
       {}},
      {"LGPL-2.1", false, {"lgplv2 1"}, {"gnu lesser general public license version 2 1 february"}, {}},
      {"LGPL-3.0",
       false,
       {"lgplv3", "gnu lesser general public v3 lgplv3"},
       {"gnu lesser general public license version 3"},
       {}},
      {"AGPL-3.0",
       false,
       {"agplv3", "gnu affero general public v3"},
       {"gnu affero general public license version 3 19 november", "gnu affero general public license as published by"},
       {}},
  };
  return table;
}

// Lower-case words between single spaces, so that wrapping, comment marks and punctuation do not matter.
std::string words(std::string_view text) {
  std::string result = " ";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0) {
      result += static_cast<char>(std::tolower(byte));
    } else if (result.back() != ' ') {
      result += ' ';
    }
  }
  if (result.back() != ' ') result += ' ';
  return result;
}

bool has_any(const std::string& text, const Phrases& phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view p) { return text.find(p) != std::string::npos; });
}

// People add such terms to a permissive text, which then is no longer that licence.
bool has_restriction(const std::string& text) {
  static const Phrases restrictions = {
      " non commercial", " noncommercial",        "commons clause",         "research purposes",  "research only",
      "academic use",    "academic research",     "commercial use",         "commercial purpose", "commercial license",
      "good not evil",   "additional conditions", "general public license", "use restrictions",   "996 license"};
  static const Phrases public_domain = {"commercial or non commercial", "cc0 1 0 universal"};
  return has_any(text, restrictions) && !has_any(text, public_domain);
}

// Wording that limits who may use the software, or for what. Ordinary comments have some of it too, so it counts only
// beside a permissive text.
bool has_added_condition(const std::string& text) {
  static const Phrases conditions = {" may only be used ",
                                     " may not be used for ",
                                     " software cannot be used ",
                                     " software may not be used ",
                                     " may not use the software ",
                                     " may not use this software ",
                                     " must not use the software ",
                                     " do not use the software ",
                                     " may not install ",
                                     " may not use copy ",
                                     " limited solely to ",
                                     " solely and exclusively ",
                                     " only for use ",
                                     " not include the right to ",
                                     " but not the right to ",
                                     " not granted any other rights ",
                                     " nuclear facility ",
                                     " military "};
  return has_any(text, conditions);
}

const Licence* find_by_name(std::string_view name) {
  static const Phrases fillers = {"", "the", "license", "licence", "software", "version"};
  std::string plain = " ";
  for (const std::string all = words(name); const std::string_view word : split(all, ' ')) {
    if (std::ranges::count(fillers, word) == 0) plain.append(word).push_back(' ');
  }
  const auto found = std::ranges::find_if(licences(), [&](const Licence& licence) {
    return plain == words(licence.id) || std::ranges::count(licence.names, trim(plain)) > 0;
  });
  return found == licences().end() ? nullptr : &*found;
}

// What the words after "licensed under" name, if anything.
std::optional<std::string_view> granted_by(std::string_view rest, bool surely_grants) {
  constexpr size_t kLongestName = 8;
  // "Licensed under the license found in the LICENSE file" leaves the matter to that file.
  static const Phrases generic = {"the", "a", "terms", "of", "conditions", "and", "same", "following", "bsd", "style"};
  std::vector<std::string_view> name = split(rest.substr(0, 200), ' ');
  name.resize(std::min(name.size(), kLongestName));
  const auto is_generic = [](std::string_view word) { return std::ranges::count(generic, word) > 0; };
  name.erase(name.begin(), std::ranges::find_if_not(name, is_generic));
  std::string spelled;
  const Licence* known = nullptr;
  for (const std::string_view word : name) {
    if (const Licence* longer = find_by_name(spelled.append(word).append(" "))) known = longer;
  }
  if (known != nullptr) return known->id;
  static const Phrases pointing = {"license ", "licence ", "found ", "in ", "contained ", "specified ", "described "};
  const auto leads = [&](std::string_view word) { return spelled.starts_with(word); };
  if (std::ranges::any_of(pointing, leads) || contains(" " + spelled, " bsd ")) return {};
  if (surely_grants || has_any(spelled, {"licens", "licenc", "gpl", "cc by", "creative commons"}))
    return kUnknownLicence;
  return {};  // "available under this name"
}

std::vector<std::string> granted_in(const std::string& plain) {
  std::vector<std::string> ids;
  for (const std::string_view phrase : {" licensed under ", " licenced under ", " under the terms of ",
                                        " released under ", " distributed under ", " available under "}) {
    for (size_t at = plain.find(phrase); at != std::string::npos; at = plain.find(phrase, at + 1)) {
      const bool surely_grants = phrase.starts_with(" licen") || phrase.starts_with(" under");
      if (const auto id = granted_by(std::string_view(plain).substr(at + phrase.size()), surely_grants))
        ids.emplace_back(*id);
    }
  }
  return ids;
}

// The identifiers of `A OR (B AND C WITH exception)`; empty if the text is no such expression.
std::vector<std::string> expression_ids(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c == '(' || c == ')'; }, ' ');
  std::vector<std::string_view> parts = split(text, ' ');
  std::erase(parts, "");
  if (parts.size() % 2 == 0) return {};
  std::vector<std::string> ids;
  for (size_t i = 0; i < parts.size(); i += 2) {
    const std::string joint = i == 0 ? "and" : to_lower(parts[i - 1]);
    if (joint == "with" && to_lower(parts[i]).ends_with("exception")) continue;
    if (joint != "and" && joint != "or" && joint != "with") return {};
    const Licence* known = find_by_name(parts[i]);
    const bool well_formed = parts[i].find('-') != std::string_view::npos && parts[i].find('/') == std::string::npos;
    ids.emplace_back(known != nullptr ? known->id : well_formed ? parts[i] : kUnknownLicence);
  }
  return ids;
}

}  // namespace

std::vector<std::string> identify_licence_text(std::string_view text) {
  const std::string plain = words(text);
  std::vector<std::string> ids;
  for (const Licence& licence : licences()) {
    if (has_any(plain, licence.any_of) && !has_any(plain, licence.none_of) && contains(plain, licence.also)) {
      ids.emplace_back(licence.id);
    }
  }
  if (const Licence* named = ids.empty() ? find_by_name(text.substr(0, 100)) : nullptr) ids.emplace_back(named->id);
  if (ids.empty() || (is_permissive(ids) && (has_restriction(plain) || has_added_condition(plain)))) {
    ids.emplace_back(kUnknownLicence);
  }
  return ids;
}

std::vector<std::string> identify_licence_header(std::string_view text) {
  static const Phrases forbidding = {"strictly prohibited",      " proprietary and confidential",
                                     "proprietary rights",       "confidential and proprietary",
                                     "may not be copied",        "not be redistributed",
                                     "do not distribute",        "not for distribution",
                                     "without prior written",    "without the prior written",
                                     "express license agreement"};
  const std::string plain = words(text);
  std::vector<std::string> ids = identify_licence_text(text);
  const bool is_known = ids.front() != kUnknownLicence;
  if (!is_known) ids = granted_in(plain);
  // The BSD text itself forbids endorsing "without specific prior written permission", which is none of these.
  const bool restricts = has_any(plain, forbidding) || (!is_known && has_restriction(plain));
  if (restricts && (ids.empty() || is_permissive(ids))) ids.emplace_back(kUnknownLicence);
  return ids;
}

std::vector<std::string> identify_licence_name(std::string_view name) {
  if (const size_t last = name.rfind("::"); last != std::string_view::npos) name.remove_prefix(last + 2);
  name = trim(name);
  const std::string plain = words(name);
  // "BSD" alone names a family, and the rest point elsewhere: the licence file has to settle these.
  static const Phrases vague = {" ", " unknown ", " osi approved ", " bsd ", " bsd license ", " none "};
  if (std::ranges::count(vague, plain) > 0 || plain.starts_with(" see ") || plain == " license " ||
      plain == " license txt " || plain == " license md ") {
    return {};
  }
  if (const Licence* known = find_by_name(name)) return {std::string(known->id)};
  if (auto ids = expression_ids(std::string(name)); !ids.empty()) return ids;
  return identify_licence_text(name);
}

bool is_permissive(const std::vector<std::string>& ids) {
  return !ids.empty() && std::ranges::all_of(ids, [](const std::string& id) {
    const auto found = std::ranges::find(licences(), id, &Licence::id);
    return found != licences().end() && found->permissive;
  });
}

}  // namespace kettlecorn
