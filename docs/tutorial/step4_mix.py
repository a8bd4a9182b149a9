from tokamak import DT, MIGRATED, STEPS, SUB_CYCLES, start

import fortlane

k, species, markers = start(MIGRATED)
k.allocate_markers(len(markers))
ptl = k.modules.ptl_module.ptl
ptl[:] = markers

with k.profile() as times:
    for _ in range(STEPS):
        k.push(ptl, species, DT, SUB_CYCLES)  # migrated
        k.legacy_deposit()  # legacy

print(times)
report = fortlane.verify(k.push, ptl, species, DT, SUB_CYCLES)
assert report.ok, report
