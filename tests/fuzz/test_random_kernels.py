import pytest

from fuzz.trial import run


@pytest.mark.parametrize(("first", "options"), [(0, {}), (130, {"vec_len": 4, "debug": True, "binding": "f2py"})])
def test_a_random_kernel_is_refused_or_matches_the_original(tmp_path, first, options):
    counts, failures = run(range(first, first + 14), tmp_path, **options)
    assert not failures
    assert counts["matched"] >= 8
