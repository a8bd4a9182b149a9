"""The domain-wall operator in numba, on the scalar layout and in complex arithmetic."""

import numba

jit = numba.njit(fastmath=True, cache=True)
inline = numba.njit(fastmath=True, inline="always")


@inline
def turned(z, turns):
    """i^turns z, in z's precision."""
    if turns % 4 == 0:
        return z
    if turns % 4 == 2:
        return -z
    return complex(-z.imag, z.real) if turns % 4 == 1 else complex(z.imag, -z.real)


@inline
def add_half(links, f, out, site, s, leg, there, upper, lower, turns):
    a = f[there, s, upper, 0] + turned(f[there, s, lower, 0], turns)
    b = f[there, s, upper, 1] + turned(f[there, s, lower, 1], turns)
    c = f[there, s, upper, 2] + turned(f[there, s, lower, 2], turns)
    for colour in range(3):
        moved = links[site, leg, 0, colour] * a + links[site, leg, 1, colour] * b + links[site, leg, 2, colour] * c
        out[site, s, upper, colour] += moved
        out[site, s, lower, colour] += turned(moved, 8 - turns)


@inline
def add_direction(neighbours, links, f, out, site, s, mu, columns, turns):
    ahead, behind = numba.uint32(neighbours[site, 2 * mu] - 1), numba.uint32(neighbours[site, 2 * mu + 1] - 1)
    add_half(links, f, out, site, s, 2 * mu, ahead, 0, columns[0], turns[0] + 2)
    add_half(links, f, out, site, s, 2 * mu, ahead, 1, columns[1], turns[1] + 2)
    add_half(links, f, out, site, s, 2 * mu + 1, behind, 0, columns[0], turns[0])
    add_half(links, f, out, site, s, 2 * mu + 1, behind, 1, columns[1], turns[1])


@jit
def domain_wall(diagonal, wall, neighbours, links, f, out):
    """The arrays are those of domain_wall.F90, in C order. The fields are only reshaped, to fix their inner strides."""
    sites, ls = f.shape[:2]
    f, out, links = f.reshape(sites, ls, 4, 3), out.reshape(sites, ls, 4, 3), links.reshape(sites, 8, 3, 3)
    for site in range(sites):
        for s in range(ls):
            for spin in range(4):
                beside = s - 1 if spin < 2 else s + 1
                coupling, t = (type(wall)(-1), beside) if 0 <= beside < ls else (wall, beside % ls)
                for colour in range(3):
                    out[site, s, spin, colour] = (
                        diagonal * f[site, s, spin, colour] + coupling * f[site, t, spin, colour]
                    )
            add_direction(neighbours, links, f, out, site, s, 0, (3, 2), (3, 3))
            add_direction(neighbours, links, f, out, site, s, 1, (3, 2), (2, 0))
            add_direction(neighbours, links, f, out, site, s, 2, (2, 3), (3, 1))
            add_direction(neighbours, links, f, out, site, s, 3, (2, 3), (0, 0))
