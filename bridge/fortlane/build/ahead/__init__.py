"""Run the compiler while the analysis goes on: to find mistakes in the sources early, and to give the build a start."""
