"""The back end "cuda": a kernel is mapped to the threads of a GPU, and emitted at one lane as PTX."""
