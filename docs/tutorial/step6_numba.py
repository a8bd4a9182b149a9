import numpy as np
from tokamak import DT, MIGRATED, STEPS, SUB_CYCLES, start

import fortlane


@fortlane.particle_op
def damp(particle, rate, removed):
    """Let each weight decay, and note how many particles that removes above and below the midplane."""
    if particle.gid > 0:
        loss = rate * particle.ph[4]
        particle.ph[4] -= loss
        removed[int(particle.ph[1] < 0)] += loss * particle.share


k, species, markers = start(MIGRATED)
electrons, removed = k.electron.from_numpy(markers), np.zeros(2)

for _ in range(STEPS):
    k.push(electrons, species, DT, SUB_CYCLES)
    damp(electrons, 0.01, removed)
    k.deposit(electrons)

report = fortlane.verify(damp.using(threads=2), electrons, 0.01, removed)
print(report)
assert report.ok, report
