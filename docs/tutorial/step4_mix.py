from tokamak import DT, MIGRATED, STEPS, SUB_CYCLES, start

import fortlane

k, species, markers = start(MIGRATED)

with k.profile() as times:
    for _ in range(STEPS):
        k.push(markers, species, DT, SUB_CYCLES)  # migrated
        k.legacy_deposit(len(markers), markers)  # legacy

print(times)
report = fortlane.verify(k.push, markers, species, DT, SUB_CYCLES)
assert report.ok, report
