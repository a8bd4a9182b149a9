"""What a loaded library is to Python. Nothing here imports a compiler stage."""
