"""Resolution: names, kinds and generics are worked out, and syntax trees become typed IR."""
