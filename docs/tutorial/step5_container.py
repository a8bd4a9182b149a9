from tokamak import DT, MIGRATED, STEPS, SUB_CYCLES, start

import fortlane

k, species, markers = start(MIGRATED)
electrons = k.electron.from_numpy(markers)

with k.profile() as times:
    for _ in range(STEPS):
        k.push(electrons, species, DT, SUB_CYCLES)
        k.deposit(electrons)

print(times)
report = fortlane.verify(k.deposit.using(backend="threads", threads=2), electrons)
print(report)
assert report.ok, report
