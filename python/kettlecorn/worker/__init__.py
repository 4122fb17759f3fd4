"""What the executable asks of Python. It calls the functions marked `@worker_call`, in sandboxed workers."""
