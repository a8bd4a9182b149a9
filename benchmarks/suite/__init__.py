"""Kernels in the styles of legacy codes, and the means to run each of them under every contender."""

from suite.catalogue import KERNELS, Kernel
from suite.contest import Contest, Runner, load

__all__ = ["KERNELS", "Contest", "Kernel", "Runner", "load"]
