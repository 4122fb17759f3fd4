"""What an operator's schema says."""

from typing import Any

from kettlecorn.private_torch.dispatch import Operator


def named_arguments(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments by name, in the schema's order, with the defaults that it left out."""
    function: Any = operator.run
    return {
        argument.name: args[place] if place < len(args) else kwargs.get(argument.name, argument.default_value)
        for place, argument in enumerate(function._schema.arguments)
    }
