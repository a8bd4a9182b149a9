"""Kinds as libraries spell them, and allocatable strings of assumed length."""


def test_kinds_from_the_lists_of_iso_fortran_env(k):
    x, is_many, found = k.words(2, 1.0)
    assert (x, is_many, found.tolist()) == (1 / 3, True, [b"word"] * 2)
