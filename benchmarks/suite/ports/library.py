"""Kernels that spend their time in the maths library."""

from math import copysign, cos, erf, exp, log, pi, sin, sqrt

from numpy import rint

from suite.ports.compiling import compiled, dot, inlined, plus


@compiled
def gyro_wave(n, dt, x, y, z, vz, w):
    for j in range(n):
        total = 0.0
        for k in range(4):
            angle = z[j] + k * pi / 2
            total += exp(-(((x[j] + w[j] * cos(angle) - 16) / 8) ** 2)) * sin(0.4 * (y[j] + w[j] * sin(angle)))
        vz[j] += dt * total / 4


@compiled
def collisions(ions, npsi, nspec, dt, amass, bmass, zb, den, temp):
    for p in ions:
        if p.thermal:
            continue
        i = min(npsi - 1, int(sqrt(p.psi) * npsi))
        f = sqrt(p.psi) * npsi - i
        nud = drag = spread = tb = 0.0
        for s in range(nspec):
            dn, tb = (1 - f) * den[i, s] + f * den[i + 1, s], (1 - f) * temp[i, s] + f * temp[i + 1, s]
            x = sqrt(bmass[s] * p.ekin / (amass * tb))
            gauss, phi = 2 / sqrt(pi) * x * exp(-min(x * x, 50.0)), erf(x)
            psi = phi - gauss
            nu0 = 9e-8 * dn * zb[s] ** 2 * (24 - log(sqrt(dn) / tb)) / (sqrt(amass) * p.ekin**1.5)
            nud += nu0 * (phi - 0.5 * psi / x**2)
            drag += 2 * nu0 * (amass / bmass[s] * psi - gauss)
            spread += 4 * nu0 * p.ekin**2 * psi / x**2
        first = 16807 * p.seed % 2147483647
        p.seed = 16807 * first % 2147483647
        kick = copysign(sqrt((1 - p.pitch**2) * nud * dt), first / 2147483647 - 0.5)
        p.pitch = max(-1.0, min(1.0, p.pitch * (1 - nud * dt) + kick))
        p.ekin = p.ekin * (1 - drag * dt) + copysign(sqrt(spread * dt), p.seed / 2147483647 - 0.5)
        if p.ekin < 1.5 * tb:
            p.thermal = 1


@inlined
def _nearest(d, cell):
    return d - cell * rint(d / cell)


@compiled
def pair_forces(
    natms, cell, rcut, alpha, lj1, lj2, xxx, yyy, zzz, chge, fxx, fyy, fzz, ltype, lentry, list, engcpe, virial
):
    for i in range(natms):
        force = fxx[i], fyy[i], fzz[i]
        for m in range(lentry[i]):
            j = list[m, i] - 1
            d = _nearest(xxx[i] - xxx[j], cell), _nearest(yyy[i] - yyy[j], cell), _nearest(zzz[i] - zzz[j], cell)
            rsq = dot(d, d)
            if rsq >= rcut**2:
                continue
            r, r6, q, a, b = sqrt(rsq), 1 / rsq**3, chge[i] * chge[j], ltype[j] - 1, ltype[i] - 1
            t, gauss = 1 / (1 + 0.3275911 * alpha * r), exp(-(alpha**2) * rsq)
            series = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))
            erc = t * series * gauss / r
            gamma = (r6 * (lj1[a, b] * r6 - lj2[a, b]) + q * (erc + 2 / sqrt(pi) * alpha * gauss)) / rsq
            engcpe += 0.5 * q * erc
            virial -= 0.5 * gamma * rsq
            force = plus(force, gamma, d)
        fxx[i], fyy[i], fzz[i] = force
    return engcpe, virial
