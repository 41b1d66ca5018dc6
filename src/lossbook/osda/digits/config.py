"""The settings of one run of the open-set game on digits."""

from typing import Annotated, Literal

from pydantic import Field

from lossbook.core import fields
from lossbook.osda.method_config import MethodConfig

TASKS = ("U-M", "M-U")
DOMAINS = {"U": "USPS", "M": "MNIST"}
Digit = Annotated[int, Field(ge=0, le=9)]


class Config(MethodConfig):
    """One run. The source holds the `known` digits, and the target all ten.

    The network and its schedule were chosen with 5 to 9 as the known digits.
    With `replay`, the run also keeps moments of its training, which changes none of its numbers.
    """

    task: Literal["U-M", "M-U"] = "U-M"
    known: Annotated[fields.Items[Digit], Field(min_length=2, max_length=9)] = (0, 1, 2, 3, 4)
    width: fields.Width = 2
    steps: fields.Count = 1200
    seed: fields.Seed = 0
    device: fields.Device = "auto"
    replay: bool = Field(default=False, exclude=True)  # No table or record has it as a setting.
