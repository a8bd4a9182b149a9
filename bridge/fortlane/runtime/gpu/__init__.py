"""The back end "cuda" at run time. Nothing here is imported until that back end is asked for."""
