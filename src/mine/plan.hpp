// A plan is one guess at a class's arguments and inputs. A trial is the result of running it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mine/slice_text.hpp"
#include "mine/value.hpp"
#include "spec/drop.hpp"
#include "util/fields.hpp"

namespace kettlecorn::mine {

struct Plan {
  Value model;                   // the call of the constructor
  std::optional<Values> inputs;  // left open until the built model's layers are known

  bool operator==(const Plan&) const = default;
};

// A layer of the built model, or a bare parameter.
struct Layer {
  std::string kind;  // torch's class, or "Parameter"
  Shape shape;       // what the layer expects of its input; a parameter's own shape
  KC_FIELDS(kind, shape)
};

// A bit for each of tensors_in(inputs) that something was computed from.
using Sources = std::uint64_t;

struct Operand {
  Shape shape;
  Sources sources = 0;
  KC_FIELDS(shape, sources)
};

// The first layer that these inputs reach. A recurrent layer's state is the kind "State", or "States" for a pair.
struct Use {
  Sources sources = 0;
  Layer layer;
  bool is_direct = false;  // it gets the input itself
  KC_FIELDS(sources, layer, is_direct)
};

// A part of the condition that failed, with the integers on its two sides.
struct Comparison {
  std::string text;
  std::string relation;  // "<", ">", "in", "%", or "==" for any other
  Shape left;
  Shape right;
  KC_FIELDS(text, relation, left, right)

  bool operator==(const Comparison&) const = default;
};

// A variable, attribute or item that the failing line reads.
struct Seen {
  std::string name;
  std::string type;
  std::string text;  // of a number or string, or the name of a class
  Shape shape;       // or a container's length
  bool is_operand = false;
  // Values that would have passed the line's condition, or that its table has. A string starts with a quotation mark.
  std::vector<std::string> options;
  KC_FIELDS(name, type, text, shape, is_operand, options)
};

// The innermost line of the slice at which a trial failed.
struct FailingLine {
  Sources sources = 0;
  std::vector<Comparison> comparisons;
  std::string code;  // the expression that raised the error
  std::vector<Seen> seen;
  std::vector<std::string> targets;  // the names that something could not be unpacked into
  std::string key;                   // the string that something could not be indexed by
  std::string member_of;             // the built-in or array type that has the missing attribute
  std::string unset;                 // a global, or a setting in one, that is missing or None
  KC_FIELDS(sources, comparisons, code, seen, targets, key, member_of, unset)
};

struct Cost {
  double flops = 0;
  double weights = 0;
  double elements = 0;  // of all intermediate tensors
  double operations = 0;
};

struct Trial {
  // Where it failed, or else Built for a plan without inputs and Done for one with them.
  enum class Stage : std::uint8_t { Load, Build, Built, Call, Output, Done };

  Stage stage = Stage::Load;
  std::string type;  // of the exception
  std::string message;
  std::string name;               // the missing module, name or attribute
  std::vector<int> lines;         // of the slice, outermost call first
  std::optional<DropReason> end;  // set when the trial ended its worker
  bool accident = false;          // see Failure::accident
  std::int64_t steps = 0;         // torch calls that succeeded in the last stage
  std::int64_t places = 0;        // the same, without the repeats of a loop
  std::string operation;          // the torch call that failed, if one did
  std::vector<Operand> operands;  // of the last torch call
  bool is_width_fixed = false;    // a layer refused a width that other layers made, and that no input can change
  FailingLine line;
  std::vector<Use> uses;
  std::vector<Layer> layers;
  Cost cost;
  std::shared_ptr<const SliceText> slice;

  // By stage, then by the torch calls that succeeded, then by line.
  bool got_further_than(const Trial& other) const;
  // Those that reach the call or line that failed; all, if that is not known.
  Sources failing_tensors() const;
};

// What a slice must hold for this plan: the class, and whatever its arguments name.
SliceRequest slice_request_for(const Plan& plan);
// The statements that give the slice's globals the values under kGlobalsKey.
std::string globals_text(const Plan& plan, const SliceText& slice);
// Without those fields of its config objects that the slice never names.
Plan without_unread_fields(Plan plan, const SliceText& slice);

}  // namespace kettlecorn::mine
