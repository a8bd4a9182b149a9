"""Counted loops that walk a linked list. The op runs on arrays that hold copies of the nodes' members."""
