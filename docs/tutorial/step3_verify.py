from tokamak import DT, MIGRATED, SUB_CYCLES, start

import fortlane

k, species, markers = start(MIGRATED)

report = fortlane.verify(k.push, markers, species, DT, SUB_CYCLES)
print(report)
assert report.ok, report
