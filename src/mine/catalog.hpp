// The classes of a repository, how they inherit from one another, and where each class and function is mentioned.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "mine/repository.hpp"

namespace kettlecorn::mine {

struct ClassInfo {
  Definition definition;
  std::vector<Definition> mro;              // itself, then its bases in the repository, in the order of method lookup
  std::vector<std::string> external_bases;  // dotted names; "" for one whose import is broken
  bool is_module = false;
  // For a module with no `forward`, the methods that a task may call. The first stands for `forward` in methods().
  std::vector<std::string> entry_points{};

  const std::string& name() const { return definition.node->text(); }
  // Every definition of a method along the MRO, nearest first.
  std::vector<Definition> methods(std::string_view method) const;
};

// Immutable, and so safe to share between threads.
class Catalog {
 public:
  Catalog(RepositoryFiles files, const syntax::Vocabulary& vocabulary);

  const Repository& repository() const { return repository_; }
  const std::deque<ClassInfo>& classes() const { return classes_; }  // by file, then line
  const ClassInfo* find(const Node* class_def) const;
  const std::vector<Mention>& mentions(const Node* definition) const;

  // The module classes that construct this one, directly or through others; the easiest to run first.
  std::vector<const ClassInfo*> outer_models(const ClassInfo& inner) const;

 private:
  void link(ClassInfo& info, std::set<const ClassInfo*>& started);
  void index_mentions();

  Repository repository_;
  std::deque<ClassInfo> classes_;
  std::map<const Node*, ClassInfo*> by_node_;
  std::map<const Node*, std::vector<Mention>> mentions_;
};

}  // namespace kettlecorn::mine
