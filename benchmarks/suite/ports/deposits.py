"""Kernels that add to a grid."""

from math import cos, floor, sin, sqrt, tau

import numpy as np

from suite.ports.compiling import boris_kick, compiled, dot, inlined, scaled, three


@compiled
def deposit(n, x, y, w, rho):
    for j in range(n):
        i, k = int(x[j]), int(y[j])
        fx, fy, q = x[j] - i, y[j] - k, w[j]
        rho[i, k] += q * (1 - fx) * (1 - fy)
        rho[i + 1, k] += q * fx * (1 - fy)
        rho[i, k + 1] += q * (1 - fx) * fy
        rho[i + 1, k + 1] += q * fx * fy


@inlined
def _triangle(r, ng):
    cell = floor(r + 0.5)
    f = cell - r
    return cell + ng, (0.5 * (0.25 + f * f + f), 0.75 - f * f, 0.5 * (0.25 + f * f - f))


@inlined
def _at(f, x, y):
    (i, wx), (j, wy) = x, y
    total = 0.0
    for b in range(3):
        total += wy[b] * (wx[0] * f[i - 1, j + b - 1] + wx[1] * f[i, j + b - 1] + wx[2] * f[i + 1, j + b - 1])
    return total


@inlined
def _change(old, new, g, h):
    """Fill in the old shape and its change on five cells, and give the range that is not zero."""
    moved = new[0] - old[0]
    for a in range(5):
        g[a] = h[a] = 0.0
    for a in range(3):
        g[a + 1] = old[1][a]
        h[a + 1] -= old[1][a]
        h[a + 1 + moved] += new[1][a]
    return 1 + min(moved, 0), 4 + max(moved, 0)


@compiled
def esirkepov(list, ng, dx, dy, dt, charge, mass, ex, ey, ez, bx, by, bz, jx, jy, jz):
    gx, gy, hx, hy, jyh = np.zeros(5), np.zeros(5), np.zeros(5), np.zeros(5), np.zeros(5)
    ratio = 0.5 * dt * charge / mass
    for p in list:
        px, py = p.part_pos[0], p.part_pos[1]
        x, y = _triangle(px / dx, ng), _triangle(py / dy, ng)
        x2, y2 = _triangle(px / dx - 0.5, ng), _triangle(py / dy - 0.5, ng)
        e, b = (_at(ex, x2, y), _at(ey, x, y2), _at(ez, x, y)), (_at(bx, x, y2), _at(by, x2, y), _at(bz, x2, y2))
        u = boris_kick(three(p.part_p), scaled(ratio, e), scaled(ratio, b))
        root = 1 / sqrt(1 + dot(u, u))
        px, py = px + u[0] * root * dt, py + u[1] * root * dt
        p.part_p[0], p.part_p[1], p.part_p[2] = u
        p.part_pos[0], p.part_pos[1] = px, py
        left, right = _change(x, _triangle(px / dx, ng), gx, hx)
        bottom, top = _change(y, _triangle(py / dy, ng), gy, hy)
        q = charge * p.weight
        fjx, fjy, fjz = q / (dy * dt), q / (dx * dt), q * u[2] * root / (dx * dy)
        jyh[:] = 0
        for iy in range(bottom, top):
            yfac1, yfac2, jxh = gy[iy] + 0.5 * hy[iy], hy[iy] / 3 + 0.5 * gy[iy], 0.0
            for ix in range(left, right):
                i, j = x[0] + ix - 2, y[0] + iy - 2
                jxh -= fjx * hx[ix] * yfac1
                jyh[ix] -= fjy * hy[iy] * (gx[ix] + 0.5 * hx[ix])
                jx[i, j] += jxh
                jy[i, j] += jyh[ix]
                jz[i, j] += fjz * (gx[ix] * yfac1 + hx[ix] * yfac2)


@compiled
def gyro_charge(
    mi, mpsi, a0, a1, deltaz, mtheta, igrid, deltat, qtinv, zion, pgyro, tgyro, wpion, wtion, jtion, densityi
):
    delr = mpsi / (a1 - a0)
    for m in range(mi):
        r, theta, zeta, rho = sqrt(2 * zion[0, m]), zion[1, m], zion[2, m], zion[5, m]
        ip = max(0, min(mpsi, int((r - a0) * delr + 0.5)))
        node = igrid[ip] - 1 + max(0, min(mtheta[ip], int(theta / tau * mtheta[ip] + 0.5)))
        wz1 = zion[4, m] * zeta / deltaz
        wz0 = zion[4, m] - wz1
        for point in range(4):
            radial = delr * max(0.0, min(a1 - a0, r + rho * pgyro[point, node] - a0))
            ii = max(0, min(mpsi - 1, int(radial)))
            wpion[point, m] = radial - ii
            for side in range(2):
                im, wp = ii + side, radial - ii if side else 1 - radial + ii
                turns = (theta + rho * tgyro[point, node] - zeta * qtinv[im]) / tau + 10
                along = (turns - int(turns)) * tau / deltat[im]
                j = max(0, min(mtheta[im] - 1, int(along)))
                ij, wt = igrid[im] + j, along - j
                jtion[side, point, m], wtion[side, point, m] = ij, wt
                densityi[0, ij - 1] += wz0 * wp * (1 - wt)
                densityi[1, ij - 1] += wz1 * wp * (1 - wt)
                densityi[0, ij] += wz0 * wp * wt
                densityi[1, ij] += wz1 * wp * wt


@inlined
def _pendulum(gamma, theta, btper, field, xks, xkw):
    c = field * complex(cos(theta), -sin(theta))
    btpar = sqrt(1 - (btper - 2 * c.real / xks) / gamma**2)
    return c.imag / btpar / gamma, xks * (1 - 1 / btpar) + xkw


@compiled
def undulator(npart, ncar, dxy, delz, xks, xkw, aw0, fbess, xpart, ypart, px, py, gamma, theta, crfield, crsource):
    for j in range(npart):
        wx, wy = xpart[j] / dxy + 0.5 * (ncar - 1), ypart[j] / dxy + 0.5 * (ncar - 1)
        if not (0 <= wx < ncar - 1 and 0 <= wy < ncar - 1):
            continue
        first = int(wy) * ncar + int(wx)
        wx, wy = wx - int(wx), wy - int(wy)
        nodes = first, first + 1, first + ncar, first + ncar + 1
        weights = (1 - wx) * (1 - wy), wx * (1 - wy), (1 - wx) * wy, wx * wy
        field = 0j
        for k in range(4):
            field += weights[k] * crfield[nodes[k]]
        aw = aw0 * (1 + 0.5 * (xkw * ypart[j]) ** 2)
        btper, field = 1 + px[j] ** 2 + py[j] ** 2 + aw**2, aw * fbess * field.conjugate()
        g, t = gamma[j], theta[j]
        g1, t1 = _pendulum(g, t, btper, field, xks, xkw)
        g2, t2 = _pendulum(g + 0.5 * delz * g1, t + 0.5 * delz * t1, btper, field, xks, xkw)
        g3, t3 = _pendulum(g + 0.5 * delz * g2, t + 0.5 * delz * t2, btper, field, xks, xkw)
        g4, t4 = _pendulum(g + delz * g3, t + delz * t3, btper, field, xks, xkw)
        g, t = g + delz * (g1 + 2 * (g2 + g3) + g4) / 6, t + delz * (t1 + 2 * (t2 + t3) + t4) / 6
        gamma[j], theta[j] = g, t
        xpart[j] += delz * px[j] / g
        ypart[j] += delz * py[j] / g
        emitted = complex(sin(t), cos(t)) * (aw / g)
        for k in range(4):
            crsource[nodes[k]] += weights[k] * emitted
