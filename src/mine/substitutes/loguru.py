import logging

MODULES = ["loguru"]
__all__ = ["logger"]

logger = logging.getLogger("loguru")
