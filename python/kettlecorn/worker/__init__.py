"""What the executable asks of Python. Each public function of a module here can be called in a sandboxed worker."""
