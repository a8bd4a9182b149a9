"""Use the process and the machine: processor facts, signals, output streams and files."""
