"""Downloads a package or an archive for src/sources/download.cpp. It needs the network, so it is no sandboxed worker.
It saves one file, and neither unpacks nor runs it."""
