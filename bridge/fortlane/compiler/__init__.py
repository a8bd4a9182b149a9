"""Turn a manifest into generated sources. pipeline.py lists the passes that each parallel loop goes through."""
