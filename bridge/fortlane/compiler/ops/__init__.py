"""The ops of a manifest: each kind becomes parallel loops, which all go through the same passes."""

from fortlane.compiler.ops.plan import Op, plan_ops

__all__ = ["Op", "plan_ops"]
