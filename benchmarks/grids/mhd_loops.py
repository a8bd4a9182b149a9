"""The loops of fortran/mhd in numba, with the same names and arguments. A cell has one flat index."""

from math import sqrt

import numba
import numpy as np

jit = numba.njit(fastmath=True, error_model="numpy", cache=True)
inline = numba.njit(fastmath=True, error_model="numpy", inline="always")
RHO, P = 3, 4


@inline
def at(array, n):
    """An unsigned index spares the test for a negative one, which would stop numba from using SIMD."""
    return array[np.uint64(n)]


@inline
def put(array, n, value):
    array[np.uint64(n)] = value


@inline
def part(array, size, n):
    return array.T.reshape(-1)[n * size : (n + 1) * size]


@inline
def parts(array, size):
    return part(array, size, 0), part(array, size, 1), part(array, size, 2)


@inline
def rows(mx, my, mz, below, above):
    """Where each row of the interior starts and ends, with that many more cells below and above."""
    starts = [
        mx * (j + my * k)
        for k in range(2 - below[2], mz - 2 + above[2])
        for j in range(2 - below[1], my - 2 + above[1])
    ]
    return [(start + 2 - below[0], start + mx - 2 + above[0]) for start in starts]


@inline
def interior(mx, my, mz):
    return rows(mx, my, mz, (0, 0, 0), (0, 0, 0))


@inline
def cyclic(mx, my, c):
    """Fortran's direction c and the next two, from 0, and then their strides."""
    strides = (1, mx, mx * my)
    return c - 1, c % 3, (c + 1) % 3, strides[c - 1], strides[c % 3], strides[(c + 1) % 3]


@inline
def divergence(v, n, y, z):
    return at(v[0], n + 1) - at(v[0], n) + at(v[1], n + y) - at(v[1], n) + at(v[2], n + z) - at(v[2], n)


@jit
def fill_ghosts(mx, my, mz, fields, periodic_x, periodic_y, periodic_z, f):
    """Only for a periodic grid."""
    for n in range(fields):
        for k in range(2, mz - 2):
            for j in range(2, my - 2):
                for g in range(2):
                    f[g, j, k, n], f[mx - 2 + g, j, k, n] = f[mx - 4 + g, j, k, n], f[2 + g, j, k, n]
            for g in range(2):
                for i in range(mx):
                    f[i, g, k, n], f[i, my - 2 + g, k, n] = f[i, my - 4 + g, k, n], f[i, 2 + g, k, n]
        for g in range(2):
            for j in range(my):
                for i in range(mx):
                    f[i, j, g, n], f[i, j, mz - 2 + g, n] = f[i, j, mz - 4 + g, n], f[i, j, 2 + g, n]


@jit
def find_stress(mx, my, mz, gamma, f, b, q, stress):
    size, y, z = mx * my * mz, mx, mx * my
    v, rho, p, (bx, by, bz) = parts(f, size), part(f, size, RHO), part(f, size, P), parts(b, size)
    viscous, (sx, sy, sz) = part(q, size, 0), parts(stress, size)
    for start, end in rows(mx, my, mz, (1, 1, 1), (0, 0, 0)):
        for n in range(start, end):
            bx2, by2 = (at(bx, n) + at(bx, n + 1)) ** 2 / 4, (at(by, n) + at(by, n + y)) ** 2 / 4
            bz2, dv = (at(bz, n) + at(bz, n + z)) ** 2 / 4, min(divergence(v, n, y, z), 0.0)
            extra = at(rho, n) * (3 * dv - sqrt((gamma * at(p, n) + bx2 + by2 + bz2) / at(rho, n))) * dv
            pressure = at(p, n) + extra
            put(viscous, n, extra)
            put(sx, n, pressure + (by2 + bz2) / 2)
            put(sy, n, pressure + (bz2 + bx2) / 2)
            put(sz, n, pressure + (bx2 + by2) / 2)


@jit
def accelerate(mx, my, mz, dt_h, f, stress, u):
    size = mx * my * mz
    rho = part(f, size, RHO)
    for start, end in interior(mx, my, mz):
        for d, step in enumerate((1, mx, mx * my)):
            old, new, s = part(f, size, d), part(u, size, d), part(stress, size, d)
            for n in range(start, end):
                put(new, n, at(old, n) - 2 * dt_h * (at(s, n) - at(s, n - step)) / (at(rho, n) + at(rho, n - step)))


@inline
def half_slope(left, right):
    return left * right / (left + right) if left * right > 0 else 0.0


@inline
def cells_at_edge(values, n, step):
    a, b, c, d = at(values, n - 2 * step), at(values, n - step), at(values, n), at(values, n + step)
    return b, c, half_slope(b - a, c - b), half_slope(c - b, d - c)


@inline
def foot(cells, courant):
    return cells[0] + (1 - courant) * cells[2] if courant > 0 else cells[1] - (1 + courant) * cells[3]


@inline
def trace(v, b, flow, alfven, s):
    still = (foot(b, alfven) + foot(b, -alfven) + s * (foot(v, -alfven) - foot(v, alfven))) / 2
    v_plus, b_plus = foot(v, flow + alfven), foot(b, flow + alfven)
    v_minus, b_minus = foot(v, flow - alfven), foot(b, flow - alfven)
    return still, (v_plus + v_minus + (b_minus - b_plus) / s) / 2, (b_plus + b_minus + s * (v_minus - v_plus)) / 2


@jit
def trace_edges(mx, my, mz, direction, dt_h, eta_h, f, u, b, b_star, electric):
    size, (c, d, e, _, sd, se) = mx * my * mz, cyclic(mx, my, direction)
    rho, all_vd, all_ve, all_bd, all_be = (
        part(f, size, RHO),
        part(u, size, d),
        part(u, size, e),
        part(b, size, d),
        part(b, size, e),
    )
    along_d, along_e, field = part(b_star, size, 2 * c), part(b_star, size, 2 * c + 1), part(electric, size, c)
    for start, end in rows(mx, my, mz, (0, 0, 0), (int(c != 0), int(c != 1), int(c != 2))):
        for n in range(start, end):
            ve, be = cells_at_edge(all_ve, n, sd), cells_at_edge(all_be, n, sd)
            vd, bd = cells_at_edge(all_vd, n, se), cells_at_edge(all_bd, n, se)
            s = sqrt((at(rho, n) + at(rho, n - sd - se) + at(rho, n - sd) + at(rho, n - se)) / 4)
            be_still, ve_star, be_star = trace(ve, be, dt_h * (vd[0] + vd[1]) / 2, dt_h * (bd[0] + bd[1]) / 2 / s, s)
            bd_still, vd_star, bd_star = trace(vd, bd, dt_h * (ve[0] + ve[1]) / 2, dt_h * (be[0] + be[1]) / 2 / s, s)
            put(along_d, n, be_still)
            put(along_e, n, bd_still)
            put(field, n, ve_star * bd_star - vd_star * be_star + eta_h * (be[1] - be[0] - bd[1] + bd[0]))


@inline
def mean_of_four(values, n, ahead, behind):
    return (at(values, n) + at(values, n - behind) + at(values, n + ahead) + at(values, n + ahead - behind)) / 4


@jit
def add_tension(mx, my, mz, direction, dt_h, f, b, b_star, u):
    size, (c, d, e, sc, sd, se) = mx * my * mz, cyclic(mx, my, direction)
    rho, v, bd, be = part(f, size, RHO), part(u, size, c), part(b, size, d), part(b, size, e)
    along_d, along_e = part(b_star, size, 2 * e + 1), part(b_star, size, 2 * d)
    for start, end in interior(mx, my, mz):
        for n in range(start, end):
            force = mean_of_four(bd, n, sd, sc) * (at(along_d, n + sd) - at(along_d, n))
            force += mean_of_four(be, n, se, sc) * (at(along_e, n + se) - at(along_e, n))
            put(v, n, at(v, n) + 2 * dt_h * force / (at(rho, n) + at(rho, n - sc)))


@jit
def compress(mx, my, mz, dt_h, gamma, f, q, u):
    size = mx * my * mz
    v, viscous, rho, p = parts(u, size), part(q, size, 0), part(f, size, RHO), part(f, size, P)
    new_rho, new_p = part(u, size, RHO), part(u, size, P)
    for start, end in interior(mx, my, mz):
        for n in range(start, end):
            a = dt_h / 2 * divergence(v, n, mx, mx * my)
            put(new_rho, n, at(rho, n) * (1 - a) / (1 + a))
            put(new_p, n, (at(p, n) * (1 - gamma * a) - 2 * (gamma - 1) * at(viscous, n) * a) / (1 + gamma * a))


@jit
def induce(mx, my, mz, dt_h, electric, b):
    size = mx * my * mz
    for start, end in interior(mx, my, mz):
        for direction in range(1, 4):
            c, d, e, _, sd, se = cyclic(mx, my, direction)
            bc, ed, ee = part(b, size, c), part(electric, size, d), part(electric, size, e)
            for n in range(start, end):
                put(bc, n, at(bc, n) - dt_h * (at(ee, n + sd) - at(ee, n) - at(ed, n + se) + at(ed, n)))


@jit
def find_courant(mx, my, mz, c, dt_h, u, courant):
    size, strides = mx * my * mz, (0, 1, mx, mx * my)
    for d in range(1, 4):
        v, out = part(u, size, d - 1), part(courant, size, d - 1)
        ahead, behind = (0, 0) if d == c else (strides[d], strides[c])
        for start, end in rows(mx, my, mz, (1, 1, 1), (1, 1, 1)):
            for n in range(start, end):
                put(out, n, dt_h * mean_of_four(v, n, ahead, behind))


@inline
def across(values, n, step):
    return at(values, n + step) - at(values, n - step)


@jit
def update_derivatives(mx, my, mz, courant, f, f_new, g, g_new):
    size = mx * my * mz
    (wx, wy, wz), (gx, gy, gz), old, new = parts(courant, size), parts(g, size), part(f, size, 0), part(f_new, size, 0)
    for start, end in interior(mx, my, mz):
        for d, step in enumerate((1, mx, mx * my)):
            gd, out = part(g, size, d), part(g_new, size, d)
            for n in range(start, end):
                stretch = at(gx, n) * across(wx, n, step) + at(gy, n) * across(wy, n, step)
                stretch += at(gz, n) * across(wz, n, step)
                put(out, n, at(gd, n) + (across(new, n, step) - across(old, n, step) - stretch) / 2)


@inline
def upwind(values, n, step, x):
    behind, ahead = at(values, n - step), at(values, n + step)
    return behind if x < 0 else ahead


@jit
def advect(mx, my, mz, direction, positive, courant, f, g, f_new, g_new):
    size, (d, e, c, step, _, _) = mx * my * mz, cyclic(mx, my, direction)
    w, old, new = part(courant, size, d), part(f, size, 0), part(f_new, size, 0)
    gd, ge, gc = part(g, size, d), part(g, size, e), part(g, size, c)
    new_gd, new_ge, new_gc = part(g_new, size, d), part(g_new, size, e), part(g_new, size, c)
    more = (0, int(d < 1), int(d < 2))
    for start, end in rows(mx, my, mz, more, more):
        for n in range(start, end):
            x = -at(w, n)
            side, slope, g_up = -1.0 if x < 0 else 1.0, at(gd, n), upwind(gd, n, step, x)
            rise = upwind(old, n, step, x) - at(old, n)
            cubic, square = slope + g_up - 2 * rise * side, 3 * rise - (2 * slope + g_up) * side
            moved = at(old, n) + ((cubic * x + square) * x + slope) * x
            straight = positive & (moved < 0.99 * min(at(old, n), at(old, n) + rise))
            put(new, n, at(old, n) + abs(x) * rise if straight else moved)
            put(new_gd, n, side * rise if straight else slope + (3 * cubic * x + 2 * square) * x)
            put(new_ge, n, at(ge, n) + abs(x) * (upwind(ge, n, step, x) - at(ge, n)))
            put(new_gc, n, at(gc, n) + abs(x) * (upwind(gc, n, step, x) - at(gc, n)))
