"""`verify`: run the original and a candidate from the same state, and compare all that they write."""
