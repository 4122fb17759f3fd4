import logging
from typing import Any

import torch
from torch import nn

MODULES = ["lightning", "pytorch_lightning"]
__all__ = ["LightningModule", "rank_zero_only"]


# A task runs in one process, whose rank is 0.
def rank_zero_only(function: Any) -> Any:
    return function


class LightningModule(nn.Module):
    @property
    def device(self) -> torch.device:
        return next(self.parameters(), torch.empty(0)).device

    # They are saved for checkpoints. A class that reads them back as `self.hparams` fails.
    def save_hyperparameters(self, *args: Any, **kwargs: Any) -> None:
        pass

    def log(self, name: str, value: Any, *args: Any, **kwargs: Any) -> None:
        logging.getLogger("lightning").debug("%s: %s", name, value)

    def log_dict(self, dictionary: dict, *args: Any, **kwargs: Any) -> None:
        logging.getLogger("lightning").debug("%s", dictionary)
