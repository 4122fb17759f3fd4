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

struct Operand {
  Shape shape;
  std::uint32_t sources = 0;  // a bit for each input that it was computed from
  KC_FIELDS(shape, sources)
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
  std::string operation;          // the torch call that failed, if one did
  std::vector<Operand> operands;  // of the last torch call
  std::vector<Layer> layers;
  Cost cost;
  std::shared_ptr<const SliceText> slice;

  // By stage, then by the torch calls that succeeded, then by line.
  bool got_further_than(const Trial& other) const;
};

// What a slice must hold for this plan: the class, and whatever its arguments name.
SliceRequest slice_request_for(const Plan& plan);
// Without those fields of its config objects that the slice never names.
Plan without_unread_fields(Plan plan, const SliceText& slice);

}  // namespace kettlecorn::mine
