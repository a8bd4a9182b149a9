"""Kernels that search tables."""

from math import cos, log, pi, sqrt, tau

import numpy as np
from numpy import float32

from suite.ports.compiling import compiled, inlined, plus, scaled


@compiled
def table_search(n, nedge, dt, vx, vy, vz, edges, sigma):
    for j in range(n):
        v = vx[j], vy[j], vz[j]
        for _ in range(4):
            kinetic, k = v[0] ** 2 + v[1] ** 2 + v[2] ** 2, 1
            while k < nedge - 1 and kinetic >= edges[k]:
                k += 1
            rate = sigma[k - 1] + (sigma[k] - sigma[k - 1]) * (kinetic - edges[k - 1]) / (edges[k] - edges[k - 1])
            v = scaled(1 / (1 + dt * rate * sqrt(kinetic)), v)
        vx[j], vy[j], vz[j] = v


@inlined
def _wind(later, at, level, height, uu, vv, ww):
    one, i, j = float32(1), int(at[0]), int(at[1])
    while level < len(height) - 2 and height[level + 1] <= at[2]:
        level += 1
    while level > 0 and height[level] > at[2]:
        level -= 1
    fx, fy, fz = at[0] - float32(i), at[1] - float32(j), (at[2] - height[level]) / (height[level + 1] - height[level])
    wind = float32(0), float32(0), float32(0)
    for m in range(2):
        for c in range(2):
            for b in range(2):
                outer = (later if m else one - later) * (fz if c else one - fz) * (fy if b else one - fy)
                for a in range(2):
                    node = i + a, j + b, level + c, m
                    wind = plus(wind, outer * (fx if a else one - fx), (uu[node], vv[node], ww[node]))
    return wind, level


@inlined
def _move(at, wind, dt, dx, dy, ylat0, around):
    degree = float32(pi / 180)
    step = dt / (float32(6.371e6) * degree)
    x = at[0] + wind[0] * step / (dx * cos((at[1] * dy + ylat0) * degree))
    x = x + around if x < 0 else x - around if x >= around else x
    return x, at[1] + wind[1] * step / dy, abs(at[2] + wind[2] * dt)


@compiled
def parcels(numpart, itime, lsynctime, memtime, dx, dy, ylat0, height, uu, vv, ww, xtra, ytra, ztra, level, itra):
    dt, sx, sy, south, around = float32(lsynctime), float32(dx), float32(dy), float32(ylat0), float32(len(uu) - 1)
    span = memtime[1] - memtime[0]
    now, then = float32((itime - memtime[0]) / span), float32((itime + lsynctime - memtime[0]) / span)
    for j in range(numpart):
        if itra[j] != itime:
            continue
        at, k, old = (xtra[j], ytra[j], ztra[j]), level[j] - 1, (dt, dt, dt)
        itra[j] = itime + lsynctime
        for stage in range(2):
            wind, k = _wind(then if stage else now, at, k, height, uu, vv, ww)
            old = scaled(float32(0.5), plus(wind, float32(-1), old)) if stage else wind
            at = _move(at, old, dt, sx, sy, south, around)
            if at[1] < 2 or at[1] > uu.shape[1] - 3 or at[2] >= height[-1]:
                itra[j] = -999999999
                break
        xtra[j], ytra[j], ztra[j] = at
        level[j] = k + 1


@inlined
def _draw(p):
    p.seed = 16807 * p.seed % 2147483647
    return p.seed * 4.656612875245797e-10


@compiled
def neutrons(bank, max_events, nnuc, nes, awr, density, width, energy, total, absorption, flux):
    sigt, siga = np.zeros(nnuc), np.zeros(nnuc)
    for p in bank:
        for _ in range(0 if p.fate else max_events):
            macro = 0.0
            for i in range(nnuc):
                low, high = 0, nes[i] - 1
                while high - low > 1:
                    middle = (low + high) >> 1
                    low, high = (middle, high) if p.erg >= energy[middle, i] else (low, middle)
                f = (p.erg - energy[low, i]) / (energy[low + 1, i] - energy[low, i])
                sigt[i] = density[i] * ((1 - f) * total[low, i] + f * total[low + 1, i])
                siga[i] = density[i] * ((1 - f) * absorption[low, i] + f * absorption[low + 1, i])
                macro += sigt[i]
            p.x -= p.mu * log(_draw(p)) / macro
            if not 0 <= p.x < width:
                p.fate = 1
                break
            flux[int(p.x / width * len(flux))] += p.wgt / macro
            p.ncoll += 1
            cutoff, i = _draw(p) * macro - sigt[0], 0
            while i < nnuc - 1 and cutoff >= 0:
                i += 1
                cutoff -= sigt[i]
            p.wgt *= 1 - siga[i] / sigt[i]
            if p.wgt < 0.25:
                if _draw(p) > p.wgt:
                    p.fate = 2
                    break
                p.wgt = 1.0
            a, centre = awr[i], 2 * _draw(p) - 1
            ratio = 1 + a * a + 2 * a * centre
            p.erg = max(p.erg * ratio / (1 + a) ** 2, 1e-9)
            lab = (1 + a * centre) / sqrt(ratio)
            p.mu = p.mu * lab + sqrt(max(0.0, (1 - p.mu**2) * (1 - lab**2))) * cos(tau * _draw(p))
