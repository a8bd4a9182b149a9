"""What FORTRAN 77 codes do with callbacks, COMMON, Hollerith constants, addresses and files."""

import pickle

import numba
import numpy as np
import pytest

import fortlane

SOURCE = """
      SUBROUTINE ONE
      COMMON /WORK/ W(1)
      COMMON /ST/ T, DT, STEPS
      COMMON /CUT/ PAIR(2), TAIL
      END
      SUBROUTINE TWO(R)
      DOUBLE PRECISION BOTH
      COMMON /WORK/ W(100)
      COMMON /ST/ DT, T, STEPS
      COMMON /CUT/ BOTH, TAIL
      R = DT
      END
      SUBROUTINE NARROW
      COMMON /TY/ X, V
      DIMENSION V(2)
      END
      SUBROUTINE WIDE
      INTEGER X
      COMMON /TY/ X, V
      DIMENSION V(7)
      END
      SUBROUTINE OUTER(F, N, Y, YD)
      EXTERNAL F
      DIMENSION Y(1), YD(1)
      CALL F(N, Y, YD)
      END
      SUBROUTINE NESTED(F, N, Y, YD)
      EXTERNAL F
      DIMENSION Y(N), YD(N)
      CALL OUTER(F, N, Y, YD)
      END
      SUBROUTINE HALVES(F, N, WORK)
      EXTERNAL F
      DIMENSION WORK(2*N)
      CALL F(N, WORK(1), WORK(N+1))
      END
      FUNCTION SECND(F, X)
      DIMENSION X(2)
      SECND = F(X(2))
      END
      SUBROUTINE SCALE(W)
      DIMENSION W(1)
      END
      SUBROUTINE HOL(N, A)
      DIMENSION A(2)
      CALL FILL(4HOK !, N, A)
      END
      SUBROUTINE FILL(K, N, A)
      DIMENSION A(2)
      N = K
      A(1) = 7
      END
      SUBROUTINE CRAY(A, X)
      DIMENSION A(2), B(2)
      POINTER (IP, B), (IQ, Y)
      IP = LOC(A)
      IQ = LOC(X)
      B(1) = 7
      Y = 6
      END
      SUBROUTINE WAIT(N)
      IF (N .EQ. 1) PAUSE 12
      PAUSE
      END
      SUBROUTINE FATAL
      OPEN (41, FILE='log.txt')
      WRITE (41, *) 'negative density'
      STOP
      END
      PROGRAM MAIN
      COMMON /WORD/ KEY
      KEY = 4H'!;(; OPEN (42, FILE='result.txt')
      WRITE (42, 10) KEY
   10 FORMAT (6HIT'S !, A4)
      END
"""
NAMES = "two outer nested halves secnd hol cray wait fatal main"


@pytest.fixture(scope="module")
def k(project):
    entries = "".join(f"ROUTINE({name}, {name})" for name in NAMES.split())
    text = f'SOURCES("a.f") FFLAGS("-std=legacy -fcray-pointer") HOOK(scale, scale) {entries}'
    return fortlane.load(project(text, {"a.f": SOURCE}))


def singles(*values):
    return np.array(values, np.float32)


def test_a_name_with_two_places_in_a_common_block_is_refused(k):
    with pytest.raises(fortlane.UnsupportedError, match=r"(?s)a.f:10: .*a.f:4.*`dt__one` or `dt__two`"):
        k.common.st.dt = 0.5
    k.common.st.dt__two, k.common.st.steps, k.common.cut.tail = 0.5, 3, 4
    assert (k.two(0.0), k.common.st.t__one) == (0.5, 0.5)
    with pytest.raises(fortlane.UnsupportedError, match="x__narrow"):
        _ = k.common.ty.x


def test_a_common_array_has_its_largest_extent(k):
    assert (k.common.work.w.shape, k.common.ty.v.shape) == ((100,), (7,))


@pytest.mark.parametrize("name", ["outer", "nested"])
def test_an_extent_of_one_does_not_cut_a_callbacks_arrays(k, name):
    def negate(n, y, yd):
        yd[:] = -y

    yd = singles(0, 0, 0)
    getattr(k, name)(negate, 3, singles(1, 2, 3), yd)
    assert yd.tolist() == [-1, -2, -3]


def test_an_extent_of_one_does_not_cut_a_replacements_arrays(k):
    w = singles(1, 2, 3)
    k.scale.replace(lambda w: shapes.append(w.shape))
    shapes = []
    k.scale(w)
    assert shapes == [(3,)]
    with pytest.raises(ValueError, match="`w`"):
        k.scale(singles())


def test_an_element_leads_to_the_vector_that_it_starts(k):
    def negate(n, y, yd):
        yd.array(n)[:] = -y.array(n)
        kept.append(y)
        return n, y, yd

    work, kept = singles(1, 2, 0, 0), []
    k.halves(negate, 2, work)
    assert work.tolist() == [1, 2, -1, -2]
    assert type(pickle.loads(pickle.dumps(kept[0]))) is float
    with pytest.raises(ValueError, match="has returned"):
        kept[0].array(2)
    with pytest.raises(ValueError, match="the 2 elements"):
        k.halves(lambda n, y, yd: yd.array(3), 2, work)
    with pytest.raises(TypeError, match=r"\.array\(n\)"):
        k.halves(lambda n, y, yd: y[:n], 2, work)


def test_an_element_is_still_a_number(k):
    work = singles(1, 0)
    k.halves(lambda n, y, yd: (n, y, y + 1), 1, work)
    assert work.tolist() == [1, 2]
    assert k.secnd(np.square, work) == k.secnd(numba.njit(lambda x: x * x), work) == k.secnd(lambda x: x, [0, 4]) == 4


def test_a_hollerith_constant_hides_no_write(k):
    a = singles(0, 0)
    assert k.hol(0, a).to_bytes(4, "little") == b"OK !"
    assert a[0] == 7


def test_what_has_its_address_taken_may_be_written(k):
    a = singles(0, 0)
    assert (k.cray(a, 0.0), a[0]) == (6, 7)
    with pytest.raises(TypeError, match="in place"):
        k.cray(np.zeros(2), 0.0)


@pytest.mark.parametrize(("n", "message"), [(0, "PAUSE"), (1, "PAUSE 12")])
def test_pause_raises(k, n, message):
    with pytest.raises(fortlane.FortranError, match=message):
        k.wait(n)


def test_files_are_flushed_where_a_process_would_end(k, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fortlane.FortranError):
        k.fatal()
    assert "negative density" in (tmp_path / "log.txt").read_text()
    k.main()
    assert (tmp_path / "result.txt").read_text() == "IT'S !'!;(\n"
