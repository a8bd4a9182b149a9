"""An axisymmetric equilibrium on an (R, Z) grid: its splines and the shape of its plasma."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline, RectBivariateSpline
from scipy.optimize import root

Floats = NDArray[np.float64]

RAYS = 720
RAY_POINTS = 400


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """The field is B = (psi_Z, F, -psi_R)/R. Points are rows of (R, Z)."""

    name: str
    r: Floats
    z: Floats
    psi: Floats  # [R, Z], in Wb/rad
    f: Floats  # R B_phi, at even steps from psi_axis to psi_edge
    psi_axis: float
    psi_edge: float
    axis: Floats
    wall: Floats | None = None

    @property
    def grid_box(self) -> Floats:
        """The grid's lower and upper corner."""
        return np.array([[self.r[0], self.z[0]], [self.r[-1], self.z[-1]]])

    @cached_property
    def core_box(self) -> Floats:
        """The corners of a box around the plasma. It ends at an X-point, to keep the private region out."""
        low, high = self.boundary.min(axis=0), self.boundary.max(axis=0)
        margin = 0.002 * (high - low)
        box = np.array([low - margin, high + margin])
        for _, z in self.x_points:
            box[int(z > self.axis[1]), 1] = z
        return box

    @cached_property
    def boundary(self) -> Floats:
        """The last closed flux surface."""
        return np.array(self.surfaces(np.ones(1))[0])

    @cached_property
    def x_points(self) -> Floats:
        """The zeros of the poloidal field at the bottom and the top of the boundary, where it has any."""
        heights = self.boundary[:, 1]
        found = []
        for tip in self.boundary[[heights.argmin(), heights.argmax()]]:
            null = root(lambda x: [self._spline.ev(*x, dx=1), self._spline.ev(*x, dy=1)], tip)
            if null.success and np.linalg.norm(null.x - tip) < 0.02 * np.ptp(heights):
                found.append(null.x)
        return np.reshape(found, (-1, 2))

    def normalised_flux(self, points: Floats) -> Floats:
        """0 on the axis and 1 on the boundary."""
        return np.asarray(self._spline.ev(points[..., 0], points[..., 1]))

    def covers(self, points: Floats) -> NDArray[np.bool_]:
        low, high = self.grid_box
        return np.asarray(((points >= low) & (points <= high)).all(axis=-1))

    def surfaces(self, rho: Floats) -> Floats:
        """The flux surfaces at these square roots of the normalised flux, as (surface, point, 2), anticlockwise."""
        directions, distances, ray_rho = self._rays
        radii = np.array([np.interp(rho, along, distances[: len(along)]) for along in ray_rho])
        return np.asarray(self.axis + radii.T[:, :, None] * directions)

    def poloidal_field(self, rho: float) -> tuple[Floats, Floats, Floats]:
        """Return the lengths of a flux surface's segments, and the poloidal field's size and R at their middles."""
        points = self.surfaces(np.array([rho]))[0]
        steps = np.roll(points, -1, axis=0) - points
        r, z = (points + steps / 2).T
        slope = np.hypot(self._spline.ev(r, z, dx=1), self._spline.ev(r, z, dy=1))
        return np.linalg.norm(steps, axis=1), slope * abs(self.psi_edge - self.psi_axis) / r, r

    def psi_coefficients(self) -> Floats:
        """(power of R, power of Z, cell in R, cell in Z) of the C2 bicubic spline, for cells of unit size."""
        along_r = _cubics(self.psi)
        return _cubics(np.moveaxis(along_r, 2, 0)).transpose(2, 0, 3, 1)

    def f_coefficients(self) -> Floats:
        return _cubics(self.f)

    @cached_property
    def _spline(self) -> RectBivariateSpline:
        return RectBivariateSpline(self.r, self.z, (self.psi - self.psi_axis) / (self.psi_edge - self.psi_axis))

    @cached_property
    def _rays(self) -> tuple[Floats, Floats, list[Floats]]:
        """Directions from the axis, distances along them, and each ray's rho for as long as it rises."""
        angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        distances = np.linspace(0, np.linalg.norm(np.abs(self.grid_box - self.axis).max(axis=0)), RAY_POINTS)
        points = self.axis + distances[:, None] * directions[:, None]
        rho = np.sqrt(np.maximum(self.normalised_flux(points), 0))
        rho[:, 0] = 0
        # Next to the axis, rounding in the file can hide the rise.
        rising = ((np.diff(rho) > 0) | (rho[:, 1:] < 0.1)) & self.covers(points[:, 1:])
        lengths = 1 + np.cumprod(rising, axis=1).sum(axis=1)
        return directions, distances, [along[:length] for along, length in zip(rho, lengths, strict=True)]


def _cubics(values: Floats) -> Floats:
    """The spline along the first axis, as (rising power, interval, other axes)."""
    return np.asarray(CubicSpline(np.arange(len(values)), values).c[::-1])
