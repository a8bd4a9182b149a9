"""Kernels that take many steps for each particle."""

from math import exp, sin, sqrt

from suite.ports.compiling import compiled, inlined, plus, scaled, three


@compiled
def newton(n, vx, w):
    for j in range(n):
        u, change = 0.0, 1.0
        while abs(change) > 1e-12:
            change = (u + 40 * w[j] * u**3 - 3 * vx[j]) / (1 + 120 * w[j] * u**2)
            u -= change
        vx[j] = u


@compiled
def mirror(n, nx, nsub, dt, x, z, vz, w):
    for j in range(n):
        across, along, v = x[j], z[j], vz[j]
        for _ in range(nsub):
            s = (along - nx / 2) / nx
            if abs(s) > 0.48:
                break
            field = sqrt(1 + 9 * s**2 + 20 * s**4)
            v -= 10 * dt * w[j] * (9 * s + 40 * s**3) / field
            along += 10 * dt * v
            across += dt * (v**2 + w[j] * field) / (field * (2 + s))
        x[j], z[j], vz[j] = across, along, v


@compiled
def tracking(n, x, xp, y, yp, sigm, dpsv, lost, iu, kz, el, strack, nmu, bbiv, aaiv, hsyv, hsyk, phas, aperx, apery):
    for j in range(n):
        if lost[j]:
            continue
        u, up, v, vp, s, inverse = x[j], xp[j], y[j], yp[j], sigm[j], 1 / (1 + dpsv[j])
        for i in range(iu):
            if kz[i] == 1:
                u, v, s = u + el[i] * up, v + el[i] * vp, s - 0.5 * el[i] * (up**2 + vp**2)
            elif kz[i] == 2:
                up, vp = up - strack[i] * inverse * u, vp + strack[i] * inverse * v
            elif kz[i] == 3:
                kick, power = complex(bbiv[0, i], aaiv[0, i]), complex(u, -v)
                for k in range(1, nmu[i]):
                    kick += complex(bbiv[k, i], aaiv[k, i]) * power
                    power *= complex(u, -v)
                up, vp = up + kick.real * inverse, vp + kick.imag * inverse
            elif kz[i] == 4:
                dpsv[j] += hsyv * sin(hsyk * s + phas)
                inverse = 1 / (1 + dpsv[j])
            elif kz[i] == 5 and (u / aperx) ** 2 + (v / apery) ** 2 > 1:
                lost[j] = i + 1
                break
        x[j], xp[j], y[j], yp[j], sigm[j] = u, up, v, vp, s


@inlined
def _between(profile, k, f):
    return profile[k] + f * (profile[k + 1] - profile[k])


@compiled
def droplets(drops, nz, dt, dz, r_v, rho_l, l_v, sigma, temp, pres, qv, updraft, condensed):
    for d in drops:
        if d.multiplicity <= 0:
            continue
        k = min(int(d.z / dz), nz - 1)
        f = d.z / dz - k
        t, p = _between(temp, k, f), _between(pres, k, f)
        e_s = 611.2 * exp(17.62 * (t - 273.15) / (t - 30.03))
        s, diffusivity = _between(qv, k, f) * p / (0.622 * e_s), 0.211e-4 * (t / 273.15) ** 1.94 * (101325 / p)
        resistance = rho_l * r_v * t / (e_s * diffusivity)
        resistance += (l_v / (r_v * t) - 1) * rho_l * l_v / ((7.94e-5 * t + 2.27e-3) * t)
        kelvin, r, dry, time, count = 2 * sigma / (rho_l * r_v * t), d.radius, d.dry_radius**3, 0.0, 0
        while time < dt and count < 40:
            rate = (s - (r**3 - dry) / (r**3 - dry * (1 - d.kappa)) * exp(kelvin / r)) / (resistance * r)
            h = 0.02 * r / abs(rate) if abs(rate) * (dt - time) > 0.02 * r else dt - time
            r, time, count = max(r + h * rate, 1.01 * d.dry_radius), time + h, count + 1
        condensed += d.multiplicity * 4.18879 * rho_l * (r**3 - d.radius**3)
        fall = 1.19e8 * r**2 if r < 3.5e-5 else 8e3 * r * (1 - exp(-2.4e4 * r)) if r < 6e-4 else 201 * sqrt(r)
        d.radius, d.z = r, d.z + dt * (_between(updraft, k, f) - fall)
        if d.z < 0:
            d.multiplicity = 0.0
    return (condensed,)


@inlined
def _direction(y, c, grid):
    rmin, zmin, hr, hz, rbtor = grid
    i, j = max(0, min(c.shape[2] - 2, int((y[0] - rmin) / hr))), max(0, min(c.shape[3] - 2, int((y[1] - zmin) / hz)))
    dr, dz, psi, psi_r, psi_z = y[0] - rmin - i * hr, y[1] - zmin - j * hz, 0.0, 0.0, 0.0
    for k in range(3, -1, -1):
        psi_z = psi_z * dz + psi
        psi = psi * dz + c[0, k, i, j] + dr * (c[1, k, i, j] + dr * (c[2, k, i, j] + dr * c[3, k, i, j]))
        psi_r = psi_r * dz + c[1, k, i, j] + dr * (2 * c[2, k, i, j] + 3 * dr * c[3, k, i, j])
    radial, vertical = -y[0] * psi_z / rbtor, y[0] * psi_r / rbtor
    return radial, vertical, sqrt(y[0] ** 2 + radial**2 + vertical**2)


@compiled
def field_lines(lines, cspl, rmin, zmin, hr, hz, rbtor, dphi, tol, wall):
    grid = rmin, zmin, hr, hz, rbtor
    for line in lines:
        if line.iflag:
            continue
        y, left = three(line.y), dphi
        k1 = _direction(y, cspl, grid)
        for _ in range(100):
            h = min(line.h, left)
            k2 = _direction(plus(y, 0.5 * h, k1), cspl, grid)
            k3 = _direction(plus(y, 0.75 * h, k2), cspl, grid)
            new = plus(y, h / 9, plus(plus(scaled(2.0, k1), 3.0, k2), 4.0, k3))
            k4 = _direction(new, cspl, grid)
            e = plus(plus(plus(scaled(-5.0, k1), 6.0, k2), 8.0, k3), -9.0, k4)
            error = h * max(abs(e[0]), abs(e[1]), abs(e[2])) / (72 * tol)
            if error <= 1:
                y, k1, left, line.phi, line.nstep = new, k4, left - h, line.phi + h, line.nstep + 1
                line.iflag = (y[0] - 2) ** 2 + y[1] ** 2 > wall**2
                if left <= 0 or line.iflag:
                    break
            line.h = h * min(4.0, max(0.2, 0.9 * max(error, 1e-10) ** (-1 / 3)))
        else:
            line.iflag = -1
        line.y[0], line.y[1], line.y[2] = y
