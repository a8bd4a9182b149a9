"""Pushes that gather from a grid."""

from math import floor, sqrt

from numpy import float32, rint

from suite.ports.compiling import boris_kick, compiled, cross, dot, inlined, plus, scaled, three


@inlined
def _bilinear(f, c, i, k, fx, fy):
    below = (1 - fx) * f[c, i, k] + fx * f[c, i + 1, k]
    return (1 - fy) * below + fy * ((1 - fx) * f[c, i, k + 1] + fx * f[c, i + 1, k + 1])


@compiled
def light_push(n, nx, dt, part, fxy, energy):
    for j in range(n):
        i, k = int(part[0, j]), int(part[1, j])
        fx, fy = part[0, j] - i, part[1, j] - k
        for c in range(2):
            part[2 + c, j] += dt * _bilinear(fxy, c, i, k, fx, fy)
            energy += part[2 + c, j] ** 2
            x = part[c, j] + dt * part[2 + c, j]
            part[c, j] = x + nx if x < 0 else x - nx if x >= nx else x
    return (energy,)


@inlined
def _quadratic(d):
    half = float32(0.5)
    return half * (half - d) * (half - d), float32(0.75) - d * d, half * (half + d) * (half + d)


@compiled
def single_push(n, xs, ys, us, vs, fs):
    dt, one = float32(0.05), float32(1)
    for j in range(n):
        x, y = rint(xs[j]), rint(ys[j])
        i, k, sx, sy = int(x), int(y), _quadratic(xs[j] - x), _quadratic(ys[j] - y)
        ax = ay = float32(0)
        for m in range(3):
            for a in range(3):
                ax += sx[a] * sy[m] * fs[i + a, k + m, 0]
                ay += sx[a] * sy[m] * fs[i + a, k + m, 1]
        u, v = us[j] + dt * ax, vs[j] + dt * ay
        step = dt / sqrt(one + u * u + v * v)
        us[j], vs[j], xs[j], ys[j] = u, v, xs[j] + step * u, ys[j] + step * v


@inlined
def _trilinear(f, x):
    i, j, k = int(x[0]), int(x[1]), int(x[2])
    value = (0.0, 0.0, 0.0)
    for c in range(2):
        for b in range(2):
            outer = (x[2] - k if c else 1 - x[2] + k) * (x[1] - j if b else 1 - x[1] + j)
            for a in range(2):
                corner = f[0, i + a, j + b, k + c], f[1, i + a, j + b, k + c], f[2, i + a, j + b, k + c]
                value = plus(value, outer * (x[0] - i if a else 1 - x[0] + i), corner)
    return value


@compiled
def boris(dt, markers, e, b):
    for p in markers:
        if p.alive:
            x = three(p.x)
            u = boris_kick(three(p.v), scaled(0.5 * dt, _trilinear(e, x)), scaled(0.5 * dt, _trilinear(b, x)))
            p.v[0], p.v[1], p.v[2] = u
            p.x[0], p.x[1], p.x[2] = plus(x, dt / sqrt(1 + dot(u, u)), u)


@inlined
def _cubic(x, shift):
    """The first of four indices, and their weights."""
    i = floor(x)
    s = x - i
    o = 1 - s
    return i + shift, (o**3 / 6, 2 / 3 - s * s * (1 - s / 2), 2 / 3 - o * o * (1 - o / 2), s**3 / 6)


@inlined
def _tricubic(f, x, y, z):
    (i, sx), (j, sy), (k, sz) = x, y, z
    total = 0.0
    for c in range(4):
        for b in range(4):
            row = 0.0
            for a in range(4):
                row += sx[a] * f[i + a, j + b, k + c]
            total += sy[b] * sz[c] * row
    return total


@compiled
def cubic_gather(n, dt, x, y, z, w, phi):
    for j in range(n):
        w[j] += dt * _tricubic(phi, _cubic(x[j], 0), _cubic(y[j], 0), _cubic(z[j], 0))


@compiled
def wakefield(n, nguard, dx, dt, qm, xp, yp, zp, uxp, uyp, uzp, exg, eyg, ezg, bxg, byg, bzg):
    shift = nguard - 1
    for j in range(n):
        at, u = (xp[j], yp[j], zp[j]), (uxp[j], uyp[j], uzp[j])
        x, y, z = _cubic(at[0] / dx, shift), _cubic(at[1] / dx, shift), _cubic(at[2] / dx, shift)
        x0, y0, z0 = _cubic(at[0] / dx - 0.5, shift), _cubic(at[1] / dx - 0.5, shift), _cubic(at[2] / dx - 0.5, shift)
        e = _tricubic(exg, x0, y, z), _tricubic(eyg, x, y0, z), _tricubic(ezg, x, y, z0)
        tau = scaled(0.5 * qm * dt, (_tricubic(bxg, x, y0, z0), _tricubic(byg, x0, y, z0), _tricubic(bzg, x0, y0, z)))
        u = plus(plus(u, qm * dt, e), 1 / sqrt(1 + dot(u, u)), cross(u, tau))
        tausq, ust = dot(tau, tau), dot(u, tau)
        sigma = 1 + dot(u, u) - tausq
        gi = sqrt(2 / (sigma + sqrt(sigma**2 + 4 * (tausq + ust**2))))
        u = scaled(1 / (1 + tausq * gi**2), plus(plus(u, ust * gi**2, tau), gi, cross(u, tau)))
        uxp[j], uyp[j], uzp[j] = u
        xp[j], yp[j], zp[j] = plus(at, gi * dt, u)
