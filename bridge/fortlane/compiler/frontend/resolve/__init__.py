"""The resolution of names, kinds and generics, by which syntax trees become typed IR."""
