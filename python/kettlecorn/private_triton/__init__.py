"""Every use of a name that Triton does not promise to keep."""
